name: shop
profile: shop

flags:
  send_anonymous_usage_stats: false

# The checks pass the number of the run, and the folder for tables with a location of their own.
vars:
  run: 1

models:
  shop:
    +persist_docs: {relation: true, columns: true}
    hive:
      +enabled: "{{ target.type == 'hive' }}"
    refused:
      +enabled: "{{ var('refused', false) }}"

seeds:
  shop:
    +persist_docs: {relation: true, columns: true}
    customers:
      +column_types: {credit: "decimal(7,2)"}
