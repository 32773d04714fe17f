"""Random statements that write, each followed by a query that reads what they wrote."""

from differ.queries import Queries
from differ.syntax import Case, Node, Scope, joined, literal, node, optional, outputs
from differ.tables import (
    ACID,
    ALL_COLUMNS,
    ALL_VALUES,
    BUCKETS,
    COLUMNS,
    ORC,
    PARQUET,
    VALUES,
    Table,
    iceberg,
    random_rows,
)

FORMATS = ["", "", ORC, PARQUET, ACID, "STORED AS SEQUENCEFILE", "STORED AS RCFILE"]


class Writes(Queries):
    def change(self) -> Node:
        self.budget = self.rng.randint(0, 2)
        target = Scope([node(kind, f"target.{name}") for name, kind in COLUMNS.items()])

        def assignments(scope: Scope) -> Node:
            names = self.some(["b", "s", "p", "t"], 1, 2)
            return joined([node("", f"{name} = {{}}", self.expr(COLUMNS[name], scope, 2)) for name in names])

        if self.chance(0.3):
            return optional("DELETE FROM target{}; ", self.where(target))
        if self.chance(0.5):
            return optional("UPDATE target SET {}{}; ", assignments(target), self.where(target))
        source = self.named(node("", self.pick(*(t.name for t in self.tables if t.copies == 1))), COLUMNS)
        both, new = Scope([*target.own, *source.columns], has_subqueries=False), Scope(source.columns, (), None, False)
        # No row of the target matches two of the source.
        on = node("", f"target.{self.pick('id', 'a', 'b')} = {{}}", source.columns[0])
        on = joined([on, self.maybe(0.3, " AND {}", lambda: self.condition(both, 1))], "")
        first, second = self.some([node("", "DELETE"), node("", "UPDATE SET {}", assignments(both))], 2, 2)
        if_matched = self.maybe(0.5, " AND {}", lambda: self.condition(both, 1))
        if_new = self.maybe(0.5, " AND {}", lambda: self.condition(new, 1))
        clauses = [
            optional(" WHEN MATCHED AND {} THEN {}", self.condition(both, 1), first),
            optional(" WHEN MATCHED{} THEN {}", if_matched, second),
            optional(" WHEN NOT MATCHED{} THEN INSERT VALUES ({})", if_new, joined(source.columns)),
        ]
        return optional("MERGE INTO target USING {} ON {}{}; ", source.source, on, joined(clauses, ""))

    def change_case(self) -> Case:
        rows, storage = random_rows(self.rng, 10, COLUMNS, VALUES), self.pick("", BUCKETS) + ACID
        is_partitioned = self.chance(0.3)
        if self.chance(0.5):
            storage, is_partitioned = iceberg(self.rng), False
        target = Table("target", COLUMNS, rows, storage, is_partitioned=is_partitioned)
        changes = joined([self.change() for _ in range(self.rng.randint(1, 3))], "")
        return Case(node("", "{}SELECT * FROM target", changes), self.tables, writes=[target])

    def target(self, name: str, kinds: list[str], is_partitioned: bool) -> Table:
        columns, buckets = outputs(kinds), "CLUSTERED BY (c0) INTO 2 BUCKETS " * self.chance(0.17)
        rows = random_rows(self.rng, self.pick(0, 0, 4), columns, ALL_VALUES)
        table = Table(name, columns, rows, buckets + self.pick(*FORMATS))
        return table.partitioned_by(list(columns)[-1]) if is_partitioned else table

    def insert(self, target: Table, query: Node) -> tuple[str, Node]:
        """The clause that names the target, and the oracle's statements that write the rows of `query` to it."""
        name, (last, kind) = target.name, list(target.columns.items())[-1]
        overwrites, partition, replaced, rows = self.chance(0.6), "", "true", "SELECT * FROM ({}) q"
        if target.is_partitioned:
            # Only the partitions that get rows are overwritten, and an empty string goes to that of NULL.
            partition = f" PARTITION ({last})"
            replaced = f"EXISTS (SELECT 1 FROM fresh WHERE fresh.{last} IS NOT DISTINCT FROM {name}.{last})"
            rows = f"SELECT * REPLACE (nullif({last}, '') AS {last}) FROM ({{}}) q" if kind == "STRING" else rows
        other = f"CREATE OR REPLACE TABLE fresh AS {rows}; "
        other += f"DELETE FROM {name} WHERE {replaced}; " * overwrites + f"INSERT INTO {name} SELECT * FROM fresh; "
        return f"INSERT {'OVERWRITE' if overwrites else 'INTO'} TABLE {name}{partition}", node("", other, query)

    def target_kinds(self) -> list[str]:
        """The last can be that of a partition column."""
        return ["INT", *(self.any_type() for _ in range(self.rng.randrange(3))), self.pick("INT", "STRING", "DATE")]

    def insert_case(self) -> Case:
        kinds = self.target_kinds()
        self.columns |= {name: kind for name, kind in COLUMNS.items() if kind == kinds[-1]}
        target = self.target("target", kinds, self.chance(0.7))
        self.named_queries[target.name] = kinds
        statements = []
        for _ in range(self.pick(1, 1, 2)):
            self.budget = self.pick(1, 2)
            if target.is_partitioned and self.chance(0.27):
                statements.append(self.static_overwrite(target, kinds))
            else:
                query = self.query(kinds, [])
                clause, oracle = self.insert(target, query)
                statements.append(optional(f"{clause} {{0}}; ", query, oracle, other="{1}"))
        rows = Scope([node(kind, name) for name, kind in target.columns.items()], has_subqueries=False)
        read = node("", "{}SELECT * FROM target{}", joined(statements, ""), self.where(rows))
        return Case(read, self.tables, writes=[target])

    def static_overwrite(self, target: Table, kinds: list[str]) -> Node:
        last, text = list(target.columns)[-1], self.pick(*filter(None, VALUES[kinds[-1]]))
        value = literal(kinds[-1], text).sql()
        hive = f"INSERT OVERWRITE TABLE target PARTITION ({last}='{text}') {{}}; "
        other = f"CREATE OR REPLACE TABLE fresh AS {{}}; DELETE FROM target WHERE {last} = {value}; "
        other += f"INSERT INTO target SELECT *, {value} FROM fresh; "
        return optional(hive, self.query(kinds[:-1], []), other=other)

    def multi_insert_case(self) -> Case:
        kinds, self.budget = self.target_kinds(), min(self.budget, 3)
        self.columns |= {name: kind for name, kind in COLUMNS.items() if kind == kinds[-1]}
        relation = self.relation([])
        targets = [self.target(f"target{at}", kinds, self.chance(0.28)) for at in range(self.pick(2, 2, 3))]
        branches = []
        for target in targets:
            is_grouped = self.chance(0.3)
            head, tail = self.clauses(kinds, relation, [], is_grouped, is_grouped and self.chance(0.25))
            clause, oracle = self.insert(target, node("", "SELECT {} FROM {}{}", head, relation.source, tail))
            branches.append(optional(f" {clause} SELECT {{0}}{{1}}", head, tail, oracle, other="{2}"))
        read = " UNION ALL ".join(f"SELECT {at} AS branch, * FROM {it.name}" for at, it in enumerate(targets))
        statements = node("", f"FROM {{0}}{{1}}; {read}", relation.source, joined(branches, ""), other=f"{{1}}{read}")
        return Case(statements, self.tables, writes=targets)

    def create_case(self) -> Case:
        if self.chance(0.23):
            # Only this reads whole maps and arrays of structs.
            source = self.named(node("", self.any_table().name), self.columns)
            query = node(
                "", f"SELECT {', '.join(ALL_COLUMNS)} FROM {{}}{{}}", source.source, self.where(Scope(source.columns))
            )
        else:
            query = self.query([self.any_type() for _ in range(self.rng.randint(1, 4))], [])
        hive = f"CREATE TABLE created {self.pick(*FORMATS)} AS {{}}; SELECT * FROM created"
        return Case(node("", f"DROP TABLE IF EXISTS created PURGE; {hive}", query, other="{}"), self.tables)
