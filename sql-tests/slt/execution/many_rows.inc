# Batches of two or three rows would take minutes here.
onlyif divided
statement ok
SET combdb.execution.batch.rows=1500

onlyif spilled
statement ok
SET combdb.execution.batch.rows=4000

# The NULLs are few in `k`, most of `rare`, mixed in `s` and `m`, and in long runs in `wide`.
statement ok
CREATE VIEW made AS
SELECT CAST(i AS INT) AS id, CAST(i * 31 % 7 AS INT) AS g,
  CAST(if(i % 53 = 0, NULL, i * 7919 % 1009) AS INT) AS k,
  if(i * i % 23 = 1, i * 104729 % 70001, NULL) AS rare,
  if(i % 9000 < 3000, NULL, i * 15485863 % 50021 * 100000007) AS wide,
  if(i * i % 13 = 3, NULL, concat('a beginning that all share ', CAST(i * 613 % 30011 AS STRING))) AS s,
  CAST(if(i * i % 11 = 3, NULL, (i * 2741 % 100003 - 50000) * 0.01) AS DECIMAL(12,2)) AS m
FROM (SELECT CAST(pos AS BIGINT) AS i FROM (SELECT posexplode(split(space(99999), ' '))) e) numbers
