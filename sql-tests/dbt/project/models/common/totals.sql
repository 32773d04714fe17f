{{ config(materialized='table') }}
select c.name, count(*) as orders, sum(o.amount) as total
from {{ ref('large_orders') }} o
join {{ ref('customers') }} c on c.id = o.customer
group by c.name
