{{ config(materialized='table', file_format='parquet', partition_by='day') }}
select id, amount, day from {{ ref('orders') }}
