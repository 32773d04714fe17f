{{ config(materialized='table', **({'table_type': 'iceberg'} if target.type == 'hive' else {'file_format': 'iceberg'})) }}
select 1 as id
