models:
  - name: orders
    description: Each order, with its day
    columns:
      - name: id
        description: The order's number
        data_tests: [unique, not_null]
      - name: customer
        data_tests:
          - relationships:
              arguments: {to: ref('customers'), field: id}
      - name: batch
        data_tests:
          - accepted_values:
              arguments: {values: [1, 2, 3], quote: false}
  - name: totals
    description: What each customer's large orders come to
    columns:
      - name: total
        description: In cents
  - name: contracted
    config:
      contract: {enforced: true}
    columns:
      - name: id
        data_type: int
        constraints: [{type: not_null}]
      - name: amount
        data_type: int
      - name: days
        data_type: array<string>

unit_tests:
  - name: totals_add_up
    model: totals
    given:
      - input: ref('large_orders')
        format: sql
        rows: select 7 as customer, 20 as amount union all select 7, 30
      - input: ref('customers')
        rows:
          - {id: 7, name: Eve, joined: 2020-01-01}
    expect:
      rows:
        - {name: Eve, orders: 2, total: 50}
  - name: days_come_from_times
    model: orders
    given:
      - input: source('raw', 'orders')
        format: csv
        rows: |
          id,placed
          1,2024-02-29 23:59:59
    expect:
      rows:
        - {id: 1, day: "2024-02-29"}
