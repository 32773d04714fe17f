"""Queries of the shapes that have an operator or a rewrite of their own, which chance alone would seldom produce."""

from differ.queries import Queries
from differ.syntax import Node, Relation, Scope, aliased, joined, node, optional, outputs


class Operators(Queries):
    def plain_rows(self) -> tuple[Relation, Scope]:
        relation = self.stored(self.any_table())
        return relation, Scope(relation.columns, has_subqueries=False)

    def values(self, kinds: list[str], rows: Scope) -> list[Node]:
        return [self.expr(kind, rows, self.pick(0, 0, 1)) for kind in kinds]

    def range_join(self, kinds: list[str]) -> Node:
        """A point in an interval, or two intervals that overlap."""
        (left, lefts), (right, rights) = self.plain_rows(), self.plain_rows()
        kind = self.any_type()

        def interval(rows: Scope) -> list[Node]:
            start, end = self.values([kind, kind], rows)
            is_short = kind == "INT" and self.chance(0.5)
            return [start, node(kind, f"({{}} + {self.pick(0, 1, 3)})", start) if is_short else end]

        first, second = self.pick("<", "<="), self.pick(">", ">=")
        templates = [
            "{0} BETWEEN {2} AND {3}",
            "{2} BETWEEN {0} AND {1}",
            f"{{0}} {first} {{3}} AND {{1}} {second} {{2}}",
        ]
        both = Scope([*lefts.own, *rights.own], has_subqueries=False)
        ranges = node("BOOLEAN", f"({self.pick(*templates)})", *interval(lefts), *interval(rights))
        on = node("", "{}{}", ranges, self.maybe(0.3, " AND {}", lambda: self.condition(both, 1)))
        join = self.pick("INNER", "INNER", "LEFT", "RIGHT", "FULL", "EXISTS", "NOT EXISTS")
        if "EXISTS" in join:
            template, rows = f"SELECT {{}} FROM {{}} WHERE {join} (SELECT 1 FROM {{}} WHERE {{}})", lefts
        else:
            template, rows = f"SELECT {{}} FROM {{}} {join} JOIN {{}} ON {{}}", both
        return node("", template, aliased(self.values(kinds, rows)), left.source, right.source, on)

    def equal_joins(self, kinds: list[str]) -> Node:
        """Below a top-k sort, whose bound may pass through some joins but not others."""
        relation = self.stored(self.any_table())
        source, columns = relation.source, relation.columns
        for _ in range(self.pick(1, 1, 2)):
            other, kind = self.stored(self.any_table()), self.pick("INT", self.any_type())
            template = f"{{}} {self.pick('INNER', 'INNER', 'LEFT', 'RIGHT', 'FULL')} JOIN {{}} ON {{}} = {{}}"
            source = node(
                "", template, source, other.source, self.column(kind, columns), self.column(kind, other.columns)
            )
            columns = columns + other.columns
        rows = Scope(columns, has_subqueries=False)
        return node("", "SELECT {} FROM {}{}", aliased(self.values(kinds, rows)), source, self.where(rows))

    def top_ranks(self, kinds: list[str]) -> Node:
        """The first column is a rank. Other windows beside it must still see the rows that its bound rules out."""
        relation, rows = self.plain_rows()
        name = self.pick("row_number", "rank", "dense_rank")
        order = [self.sort_key(it) for it in self.some(rows.own, 1, 2)] + relation.key * (name == "row_number")
        partition = self.maybe(0.8, "PARTITION BY {} ", lambda: joined(self.some(rows.own, 1, 2)))
        over = node("", " OVER ({}ORDER BY {})", partition, joined(order))
        values = [node("INT", f"{name}(){{}}", over)]
        for kind in kinds[1:]:
            beside = self.pick(self.aggregate(kind, rows, over), self.window(kind, rows, relation.key))
            values.append(beside if self.chance(0.15) else self.column(kind, rows.own))
        ranked = node("", "(SELECT {} FROM {}{})", aliased(values), relation.source, self.where(rows))
        above = self.named(ranked, outputs(kinds))
        bound = self.pick(
            "{0} <= {1}", "{0} < {1}", "{0} = {1}", "{1} >= {0}", "{0} BETWEEN 2 AND {1}", "{0} IN (1, {1})"
        )
        count = node("", str(self.pick(0, 1, 1, 2, 2, 3, 5, 128, 1000)))
        scope = Scope(above.columns, has_subqueries=False)
        more = self.maybe(0.3, self.pick(" AND {}", " AND {}", " OR {}"), lambda: self.condition(scope, 1))
        test = node("", bound, above.columns[0], count)
        return node("", "SELECT {} FROM {} WHERE {}{}", aliased(above.columns), above.source, test, more)

    def distinct_aggregates(self, kinds: list[str]) -> Node:
        relation, rows = self.plain_rows()
        group_by, keys = self.group_by(rows, has_sets=self.chance(0.5))
        values = [node("INT", "count(DISTINCT {})", self.expr(self.any_type(), rows, 1))]
        for kind in kinds[1:]:
            choices = [self.aggregate(kind, rows), *(key for key in keys if key.kind == kind)]
            if kind == "INT":
                choices.append(node(kind, "count(DISTINCT {})", self.expr(self.any_type(), rows, 1)))
                choices.append(node(kind, "sum(DISTINCT {})", self.expr(kind, rows, 1)))
            values.append(self.pick(*choices))
        return node("", "SELECT {} FROM {}{}{}", aliased(values), relation.source, self.where(rows), group_by)

    def grouped_rows(self, kinds: list[str]) -> Node:
        relation, rows = self.plain_rows()
        group_by, keys = self.group_by(rows, has_sets=self.chance(0.25))
        values = [
            self.pick(self.aggregate(kind, rows), *[key for key in keys if key.kind == kind] * 2) for kind in kinds
        ]
        values[-1] = self.aggregate(kinds[-1], rows)
        return node("", "SELECT {} FROM {}{}{}", aliased(values), relation.source, self.where(rows), group_by)

    def readers(self, rows: Node, kinds: list[str]) -> Node:
        """Reads a name or a subquery several times, each time for other rows and columns."""

        def reader() -> Node:
            relation = self.named(rows, outputs(kinds))
            source, columns = relation.source, relation.columns
            if not self.is_big and self.chance(0.3):
                other = self.named(rows, outputs(kinds))
                template = f"{{}} {self.pick('INNER', 'LEFT', 'FULL')} JOIN {{}} ON {{}}"
                source = node("", template, source, other.source, self.link(columns, other.columns))
                columns = columns + other.columns
            scope = Scope(columns, has_subqueries=False)
            tests = [self.condition(Scope([it], has_subqueries=False), 1) for it in self.some(columns[:2], 1, 2)]
            where = self.maybe(0.85, " WHERE {}", lambda: joined(tests, " AND "))
            return node("", "SELECT {} FROM {}{}", aliased(self.values(kinds, scope)), source, where)

        more = [optional(" UNION ALL {}", reader()) for _ in range(self.pick(1, 1, 2))]
        return joined([reader(), *more], "")
