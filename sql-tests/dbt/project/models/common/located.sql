{#- dbt-hive would stage each run's rows in the table's own location, which Hive refuses too. #}
{{ config(
    materialized='incremental', file_format='parquet', external=true,
    location_root=var('outside') if target.type == 'spark' else none
) }}
select id, amount from {{ ref('orders') }} where batch = {{ var('run') }}
