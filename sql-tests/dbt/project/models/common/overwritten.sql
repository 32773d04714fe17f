{{ config(materialized='incremental', incremental_strategy='insert_overwrite', file_format='parquet', partition_by='day') }}
select id, amount, day from {{ ref('orders') }}
{% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}
