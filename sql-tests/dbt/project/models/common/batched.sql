{{ config(
    materialized='incremental', incremental_strategy='microbatch', file_format='orc', partition_by='day',
    event_time='placed', batch_size='day', begin='2024-01-01'
) }}
select id, amount, placed, day from {{ ref('orders') }}
