{{ config(materialized='incremental', file_format='parquet', on_schema_change='append_new_columns') }}
select id {% if var('run') > 1 %}, amount, customer {% endif %} from {{ ref('orders') }}
where batch = {{ var('run') }}
