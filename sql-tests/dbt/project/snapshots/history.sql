{% snapshot history %}
{{ config(
    enabled=target.type == 'spark', file_format='iceberg',
    target_schema='kept', unique_key='id', strategy='check', check_cols=['amount']
) }}
select id, amount from {{ ref('orders') }}
{% endsnapshot %}
