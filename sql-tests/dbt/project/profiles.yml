shop:
  target: hive
  outputs:
    hive:
      type: hive
      host: 127.0.0.1
      port: "{{ env_var('COMBDB_PORT') | int }}"
      schema: shop
      threads: 4
    spark:
      type: spark
      method: thrift
      host: 127.0.0.1
      port: "{{ env_var('COMBDB_PORT') | int }}"
      schema: shop
      threads: 4
      poll_interval: 0
