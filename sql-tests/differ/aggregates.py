"""Random aggregates and window functions."""

from differ.expressions import Expressions
from differ.nested import ARRAY, NESTED_VALUES, least
from differ.syntax import NOTHING, Node, Scope, joined, node
from differ.tables import NUMBERS


class Aggregates(Expressions):
    def aggregate(self, kind: str, rows: Scope, over: Node = NOTHING) -> Node:
        # An aggregate of outer columns alone would belong to the outer query.
        scope = Scope(rows.own, has_subqueries=rows.has_subqueries and self.chance(0.2))
        distinct = "DISTINCT " * self.chance(0.25 if over is NOTHING else 0.05)
        if kind == ARRAY and not self.is_big and self.chance(0.7):
            hive = f"sort_array(collect_{'set' if distinct else 'list'}(CAST({{0}} AS INT)){{1}})"
            values = f"list({distinct}CAST({{0}} AS INT)){{1}}"
            other = f"coalesce(list_sort(list_filter({values}, lambda item: item IS NOT NULL)), [])"
            return node(kind, hive, self.expr("INT", scope, 1), over, other=other)
        if kind == "INT" and distinct and over is NOTHING and self.chance(0.3):
            other = "count(DISTINCT CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN row({0}, {1}) END)"
            pair = [self.expr(self.type_in(scope), scope, 1) for _ in range(2)]
            return node(kind, "count(DISTINCT {}, {})", *pair, other=other)
        choices = [(f"{name}({distinct}{{}}){{}}", kind) for name in ("min", "max")]
        if kind in NUMBERS or kind == "FLOAT":
            choices += [(f"sum({distinct}{{}}){{}}", kind)] * 2
        if kind == "DOUBLE":
            choices += [(f"CAST(floor(avg({distinct}{{}}){{}} * 4) AS DOUBLE)", self.pick("INT", "DOUBLE"))] * 2
        if kind == "INT":
            if self.chance(0.25):
                return node(kind, "count(*){}", over)
            choices += [(f"count({distinct}{{}}){{}}", self.type_in(scope))] * 2
        template, operand = self.pick(*choices)
        for_oracle = least(kind) + "{1}" if template.startswith("min") else None
        return node(kind, template, self.expr(operand, scope, 1), over, other=for_oracle)

    def sort_key(self, value: Node, kind: str = "") -> Node:
        # It is not certain whether NULLS FIRST and NULLS LAST reach inside a nested value.
        nulls = "" if (kind or value.kind) in NESTED_VALUES else self.pick("", "", " NULLS FIRST", " NULLS LAST")
        return node("", "{}" + self.pick("", "", " DESC") + nulls, value)

    def window(self, kind: str, scope: Scope, key: list[Node]) -> Node:
        """With a `key` to break ties, the function may depend on the order of rows."""
        own = Scope(scope.own, has_subqueries=False)
        partition = self.maybe(0.6, "PARTITION BY {} ", lambda: joined(self.some(scope.own, 1, 2)))
        order = [self.sort_key(column) for column in self.some(scope.own, 1, 2)]
        numbers = [column for column in scope.own if column.kind in NUMBERS]

        def over(keys: list[Node], unit: str = "") -> Node:
            bounds = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "3 FOLLOWING"]
            start = self.rng.randrange(len(bounds))
            end = self.pick(*bounds[max(start, 1) :], "UNBOUNDED FOLLOWING")
            frame = f" {unit} BETWEEN {bounds[start]} AND {end}" if unit else ""
            return node("", f" OVER ({{}}ORDER BY {{}}{frame})", partition, joined(keys))

        if key and self.chance(0.6):
            order = key if self.chance(0.3) else order + key
            value = self.expr(kind, own, 1)
            if kind == "INT" and self.chance(0.4):
                return node(kind, self.pick("row_number(){}", "row_number(){}", "ntile(3){}"), over(order))
            if self.chance(0.3):
                with_default = f"(CAST({{0}} AS {kind}), 1, {{1}})"  # Hive gives the default the value's type.
                call = self.pick("lag", "lead") + self.pick("({0})", "({0}, 2)", with_default)
                parts = value, self.column(kind, scope.own), over(order)
                if self.chance(0.3):
                    return node(kind, call + " IGNORE NULLS{2}", *parts, other=call[:-1] + " IGNORE NULLS){2}")
                return node(kind, call + "{2}", *parts)
            if self.chance(0.4):
                name, frame = self.pick("first_value", "last_value"), over(order, self.pick("", "ROWS"))
                if self.chance(0.3):
                    return node(kind, name + "({}, true){}", value, frame, other=name + "({} IGNORE NULLS){}")
                return node(kind, name + "({}){}", value, frame)
            return self.aggregate(kind, own, over(order, "ROWS"))
        if kind == "INT" and self.chance(0.4):
            return node(kind, self.pick("rank(){}", "dense_rank(){}"), over(order))
        if numbers and self.chance(0.4):
            return self.aggregate(kind, own, over([self.sort_key(self.pick(*numbers))], "RANGE"))
        return self.aggregate(kind, own, self.pick(over(order), node("", " OVER ({})", partition)))
