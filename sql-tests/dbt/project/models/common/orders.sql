{{ config(materialized='view', event_time='placed') }}
select id, customer, amount, placed, batch, cast(to_date(placed) as string) as day from {{ source('raw', 'orders') }}
