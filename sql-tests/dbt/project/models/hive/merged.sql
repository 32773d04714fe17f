{{ config(
    materialized='incremental', incremental_strategy='merge', unique_key='id',
    file_format='orc', tbl_properties={'transactional': 'true'}
) }}
select id, amount from {{ ref('orders') }}
{% if is_incremental() %} where batch = {{ var('run') }} {% endif %}
