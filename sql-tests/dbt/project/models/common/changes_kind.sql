{{ config(materialized=['view', 'table', 'view'][var('run') - 1]) }}
select id, amount from {{ ref('orders') }}
