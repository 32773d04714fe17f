"""The source's rows at each run, and the rows that each model must then hold, worked out without SQL."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal

Row = tuple[object, ...]

CUSTOMERS: list[Row] = [
    (1, "Ann", str(date(2020, 1, 31)), True, Decimal("10.50"), 0.25, datetime(2024, 1, 1, 10)),
    (2, "O'Neil", str(date(2021, 2, 28)), False, Decimal("0.00"), 1.5, datetime(2024, 1, 2, 11, 30, 15)),
    (3, "花子, 100%", str(date(2022, 3, 1)), True, None, None, None),
]


@dataclass(frozen=True)
class Order:
    id: int
    customer: int
    amount: int
    placed: datetime
    # The run before which it was added or last changed.
    batch: int

    @property
    def day(self) -> str:
        return str(self.placed.date())


def orders(run: int) -> list[Order]:
    """Each run brings a day of three orders, and raises the first order of the day before."""
    rows = []
    for day in range(1, run + 1):
        for place in range(3):
            order = Order(10 * day + place, place + 1, 7 * day + 9 * place, datetime(2024, 1, day, 11 * place), day)
            rows.append(replace(order, amount=order.amount + 100, batch=day + 1) if place == 0 and day < run else order)
    return rows


def totals(rows: list[Order]) -> list[Row]:
    large = {name: [o.amount for o in rows if o.customer == id and o.amount >= 20] for id, name, *_ in CUSTOMERS}
    return [(name, len(amounts), sum(amounts)) for name, amounts in large.items() if amounts]


def history(run: int) -> list[Row]:
    """Each amount that an order has had, and whether it still has it."""
    amounts = sorted({(o.id, o.amount) for earlier in range(1, run + 1) for o in orders(earlier)})
    return [(*pair, pair in [(o.id, o.amount) for o in orders(run)]) for pair in amounts]


def tables(adapter: str, run: int) -> dict[str, list[Row]]:
    now = orders(run)
    arrivals = [order for earlier in range(1, run + 1) for order in orders(earlier) if order.batch == earlier]
    amounts: list[Row] = [(o.id, o.amount) for o in now]
    with_days: list[Row] = [(o.id, o.amount, o.day) for o in now]
    appended: list[Row] = [(o.id, o.amount) for o in arrivals]

    def since_second_run(order: Order, *values: int) -> Row:
        """The values of columns that the second run adds."""
        return () if run == 1 else tuple(value if order.batch > 1 else None for value in values)

    models: dict[str, list[Row]] = {
        "customers": CUSTOMERS,
        "orders": [(o.id, o.customer, o.amount, o.placed, o.batch, o.day) for o in now],
        "totals": totals(now),
        "by_day": with_days,
        "bucketed": amounts,
        "contracted": [(o.id, o.amount, f'["{o.day}"]') for o in now],
        "changes_kind": amounts,
        "appended": appended,
        "overwritten": with_days,
        "batched": [(o.id, o.amount, o.placed, o.day) for o in now],
        "widened": [(o.id, *since_second_run(o, o.amount, o.customer)) for o in arrivals],
        "synced": [(o.id, *since_second_run(o, o.amount)) for o in arrivals],
        "located": appended,
        "iceberg_merged": amounts,
    }
    if adapter == "hive":
        models |= {"merged": amounts, "external_table": amounts, "kept_view": [(o.id, o.amount * run) for o in now]}
    failures: list[Row] = [(o.id,) for o in now if o.amount < 20]
    return {f"shop.{name}": rows for name, rows in models.items()} | {"shop_dbt_test__audit.small_orders": failures}
