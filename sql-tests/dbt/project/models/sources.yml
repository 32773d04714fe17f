sources:
  - name: raw
    tables:
      - name: orders
        config:
          event_time: placed
          loaded_at_field: loaded
          freshness:
            error_after: {count: 1, period: day}

seeds:
  - name: customers
    description: Who buys
    columns:
      - name: id
        description: The customer's number
        data_tests: [unique, not_null]
