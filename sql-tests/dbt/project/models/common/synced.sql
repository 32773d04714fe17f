{{ config(materialized='incremental', file_format='orc', on_schema_change='sync_all_columns') }}
{#- dbt-hive cannot write the statement that changes a type. #}
select cast(id as {{ 'bigint' if var('run') > 2 and target.type == 'spark' else 'int' }}) as id
    {% if var('run') > 1 %}, amount {% endif %}
from {{ ref('orders') }}
where batch = {{ var('run') }}
