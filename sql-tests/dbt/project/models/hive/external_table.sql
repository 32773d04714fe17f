{{ config(materialized='table', file_format='avro', external=true) }}
select id, amount from {{ ref('orders') }}
