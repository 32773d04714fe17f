{{ config(materialized='table') }}
select id, amount, array(day) as days from {{ ref('orders') }}
