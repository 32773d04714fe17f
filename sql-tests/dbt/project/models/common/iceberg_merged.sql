{{ config(
    materialized='incremental', incremental_strategy='merge', unique_key='id',
    **({'table_type': 'iceberg'} if target.type == 'hive' else {'file_format': 'iceberg'})
) }}
select id, amount from {{ ref('orders') }}
{% if is_incremental() %} where batch = {{ var('run') }} {% endif %}
