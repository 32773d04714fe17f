{{ config(materialized='table', file_format='orc', clustered_by='id', buckets=2) }}
select id, amount from {{ ref('orders') }}
