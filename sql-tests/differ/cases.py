"""Random cases of each sort, and how often each sort comes up."""

import random
from collections.abc import Callable
from dataclasses import replace

from differ.nested import least
from differ.operators import Operators
from differ.self_checks import SelfChecks
from differ.syntax import NOTHING, Case, Node, Scope, aliased, joined, node, optional, outputs
from differ.tables import Table
from differ.writes import Writes


class Reads(Operators):
    def any_types(self) -> list[str]:
        return [self.any_type() for _ in range(self.rng.randint(1, 4))]

    def finished(self, query: Node, kinds: list[str], prefix: Node = NOTHING) -> Case:
        """Gives the query an order, a limit, both or neither."""
        is_ordered, limit = self.chance(0.3), None
        if is_ordered:
            rows = self.limit() if self.is_big else self.pick(NOTHING, self.limit())
            query = replace(self.ordered(query, kinds, rows), kind="")
        elif self.chance(0.1):
            query = node("", "SELECT count(*) FROM ({}{}) q", query, self.limit())
        elif self.is_big:
            query = summary(query, kinds)
        elif self.chance(0.08):
            limit = self.pick(1, 2, 3, 5)
            query = node("", f"{{}} LIMIT {limit}", query, other="{}")
        return Case(node("", "{}{}", prefix, query), self.tables, is_ordered, limit=limit)

    def query_case(self) -> Case:
        kinds = self.any_types()
        return self.finished(self.unordered(kinds, []), kinds)

    def big_case(self) -> Case:
        self.budget, self.may_read_big, self.is_big = self.pick(1, 1, 2, 2, 2), True, True
        return self.query_case()

    def chain(self, prefix: str) -> dict[str, Node]:
        """Named queries, most of which read the one before, as will the query that follows."""
        queries = {}
        length = self.pick(1, 1, 1, 2, 2, 3, 6)
        for at in range(length):
            name, kinds = f"{prefix}{at}", ["INT", self.any_type(), self.any_type()]
            self.budget = 1 if length > 3 else self.pick(1, 1, 2)
            queries[name] = self.query(kinds, [])
            self.named_queries[name], self.next_source = kinds, name if self.chance(0.81) else None
        self.budget = self.pick(1, 2, 2, 3)
        return queries

    def cte_case(self) -> Case:
        ctes = [node("", f"{name} AS ({{}})", query) for name, query in self.chain("cte").items()]
        kinds = self.any_types()
        prefix = optional("WITH {}{} ", ctes[0], joined([optional(", {}", cte) for cte in ctes[1:]], ""))
        return self.finished(self.unordered(kinds, []), kinds, prefix)

    def view_case(self) -> Case:
        views = self.chain("view")
        kinds = self.any_types()
        prefix = joined([optional(f"CREATE VIEW {name} AS {{}}; ", query) for name, query in views.items()], "")
        cleanup = "; ".join(f"DROP VIEW IF EXISTS {name}" for name in reversed(views))
        return replace(self.finished(self.unordered(kinds, []), kinds, prefix), cleanup=cleanup)

    def extremes_case(self) -> Case:
        """A scan may skip rows by the bounds that min and max have reached so far."""
        self.is_big = True
        relation = self.stored(self.pick(*(table for table in self.tables if table.copies > 1)))
        rows = Scope(relation.columns, has_subqueries=False)
        values = [self.expr(kind, rows, self.pick(0, 1, 2)) for kind in ("INT", *self.any_types())]
        extremes = [
            self.pick(node(it.kind, "min({})", it, other=least(it.kind)), node(it.kind, "max({})", it)) for it in values
        ]
        where = self.maybe(0.3, " WHERE {}", lambda: self.condition(rows, 1))
        group_by = self.maybe(0.2, " GROUP BY {}", lambda: self.pick(*rows.own[1:]))
        return Case(node("", "SELECT {} FROM {}{}{}", aliased(extremes), relation.source, where, group_by), self.tables)

    def some_kinds(self) -> list[str]:
        return ["INT", *self.any_types()]

    def often_big(self) -> None:
        self.may_read_big = self.is_big = self.chance(0.2)

    def range_join_case(self) -> Case:
        self.often_big()
        kinds = self.any_types()
        return self.finished(self.range_join(kinds), kinds)

    def top_join_case(self) -> Case:
        self.often_big()
        kinds = self.any_types()
        return Case(self.ordered(self.equal_joins(kinds), kinds, self.limit()), self.tables, is_ordered=True)

    def top_ranks_case(self) -> Case:
        self.often_big()
        kinds = self.some_kinds()
        return self.finished(self.top_ranks(kinds), kinds)

    def distinct_case(self) -> Case:
        self.often_big()
        kinds = ["INT", *self.some_kinds()]
        return self.finished(self.distinct_aggregates(kinds), kinds)

    def shared_case(self) -> Case:
        """Rows that are grouped or ranked are computed once, whether they have a name or are spelt out each time."""
        self.often_big()
        kinds = self.some_kinds()
        rows = self.pick(self.grouped_rows, self.grouped_rows, self.stacked_windows, self.top_ranks)(kinds)
        if self.chance(0.3):
            return self.finished(self.readers(node("", "({})", rows), kinds), kinds)
        return self.finished(self.readers(node("", "cte"), kinds), kinds, node("", "WITH cte AS ({}) ", rows))

    def windows_case(self) -> Case:
        kinds = ["INT", self.any_type(), *self.any_types()[:2]]
        query, limit = self.stacked_windows(kinds), self.pick(1, 2, 3, 5)
        if self.chance(0.5):
            return Case(node("", f"{{}} LIMIT {limit}", query, other="{}"), self.tables, limit=limit)
        key = self.sort_key(node("", "c0"))
        return Case(node("", "{} ORDER BY {}{}", query, key, self.limit()), self.tables, is_ordered=True)


def summary(query: Node, kinds: list[str]) -> Node:
    """A few rows that nearly any wrong row of `query` would change. Thousands would take too long to compare."""
    columns = outputs(kinds)
    keys = [f"{name} % 7" if kind == "INT" else name for name, kind in columns.items()]
    sums = [f"sum({name})" for name, kind in columns.items() if kind == "INT"]
    items = ", ".join([*keys, *sums, "count(*)"])
    return node("", f"SELECT {items} FROM ({{}}) q GROUP BY {', '.join(keys)}", query)


class Cases(Reads, Writes, SelfChecks):
    pass


# Writes and big tables take the most time.
WEIGHTS: dict[Callable[[Cases], Case], int] = {
    Cases.query_case: 59,
    Cases.cte_case: 9,
    Cases.view_case: 3,
    Cases.windows_case: 3,
    Cases.range_join_case: 4,
    Cases.top_join_case: 3,
    Cases.top_ranks_case: 4,
    Cases.distinct_case: 3,
    Cases.shared_case: 5,
    Cases.big_case: 8,
    Cases.extremes_case: 2,
    Cases.self_case: 12,
    Cases.change_case: 1,
    Cases.insert_case: 1,
    Cases.multi_insert_case: 1,
    Cases.create_case: 1,
}


def random_case(rng: random.Random, shared: list[Table], hive: list[Table]) -> Case:
    [make] = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
    return make(Cases(rng, hive if make is Cases.self_case else shared))
