{{ config(materialized='materialized_view') }}
select id, amount * {{ var('run') }} as scaled from {{ source('raw', 'orders') }}
