-- Each line runs locally and on a cluster, over the tables that runner/cluster.rs makes, and must give the same rows.

-- Scans, sorts and limits
SELECT * FROM big -- in order
SELECT id, upper(s) FROM big WHERE k < 10 -- in order
SELECT id FROM big LIMIT 30000, 5 -- in order
SELECT id FROM big WHERE g = 1 LIMIT 7 -- in order
SELECT count(*) FROM (SELECT id FROM big LIMIT 20000) t
SELECT id, s FROM big ORDER BY s DESC, id -- in order
SELECT id, d FROM big ORDER BY d DESC, id LIMIT 10, 10 -- in order
SELECT g, sum(id) FROM (SELECT * FROM big ORDER BY s, id LIMIT 30000) t GROUP BY g
SELECT id FROM big DISTRIBUTE BY g SORT BY k, id -- in order
SELECT * FROM big WHERE id < 0
SELECT count(DISTINCT input__file__name) FROM big
SELECT id, x FROM big LATERAL VIEW OUTER explode(split(if(g = 0, NULL, s), ' ')) t AS x WHERE k = 5 -- in order
SELECT TRANSFORM (id, s) USING 'cat' AS (a, b) FROM (SELECT * FROM big WHERE k < 5 ORDER BY id DESC) t -- in order

-- Aggregates
SELECT count(*), count(k), sum(d), avg(d), min(s), max(s) FROM big
SELECT count(*), sum(d) FROM big WHERE id < 0
SELECT k, count(*), sum(d), max(s) FROM big GROUP BY k
SELECT g, count(DISTINCT k), count(DISTINCT k, s), sum(DISTINCT d) FROM big GROUP BY g
SELECT DISTINCT k, g FROM big
SELECT count(*) FROM (SELECT DISTINCT k FROM big LIMIT 10) t
SELECT k, max(id) AS top FROM big GROUP BY k ORDER BY top DESC LIMIT 5 -- in order
SELECT g, k % 3, grouping__id, count(*) FROM big GROUP BY g, k % 3 WITH CUBE
SELECT g, sort_array(collect_set(k % 7)), percentile(id, array(0.25, 0.5)), round(stddev(id), 3) FROM big GROUP BY g
SELECT k, collect_list(id) FROM (SELECT * FROM big WHERE k < 3 ORDER BY id DESC) t GROUP BY k
SELECT array(g, k % 2), named_struct('g', g), count(*) FROM big GROUP BY array(g, k % 2), named_struct('g', g)

-- Joins, with the small side first and last
SELECT id, name FROM big JOIN small ON big.k = small.k
SELECT id, name FROM big LEFT JOIN small ON big.k = small.k AND id % 2 = small.k % 2
SELECT id, small.k FROM small LEFT JOIN big ON big.k = small.k AND id < 30000
SELECT id, small.k FROM big RIGHT JOIN small ON big.k + 1 = small.k - 1
SELECT id, small.k FROM big FULL JOIN small ON big.k = small.k
SELECT k FROM small LEFT SEMI JOIN big ON big.k = small.k
SELECT id FROM big LEFT SEMI JOIN small ON big.k = small.k
SELECT k FROM small WHERE NOT EXISTS (SELECT 1 FROM big WHERE big.k = small.k)
SELECT id FROM big WHERE k NOT IN (SELECT k FROM small)
SELECT k FROM small WHERE k NOT IN (SELECT k FROM big WHERE k IS NOT NULL)
SELECT k, k IN (SELECT k FROM big) FROM small
SELECT id FROM big WHERE g = 1 OR EXISTS (SELECT 1 FROM small WHERE small.k = big.k)
SELECT count(*), sum(a.id - b.id) FROM big a JOIN big b ON a.k <=> b.k AND a.id DIV 1000 = b.id DIV 1000
SELECT a.g, count(*), count(b.id) FROM big a FULL JOIN big b ON a.id = b.id + 100 GROUP BY a.g
SELECT count(*), sum(id) FROM big, (SELECT * FROM small WHERE k < 903) s
SELECT small.k, count(id) FROM small LEFT JOIN big ON big.k > small.k + 90 AND id < 100 * small.k GROUP BY small.k
SELECT count(*), count(id), count(s.k) FROM (SELECT * FROM small WHERE k % 50 = 0) s FULL JOIN big ON big.k > s.k
SELECT k FROM small WHERE NOT EXISTS (SELECT 1 FROM big WHERE big.k > small.k)
SELECT count(*) FROM big JOIN (SELECT DISTINCT id DIV 2 AS id FROM big LIMIT 100) t ON big.id = t.id
SELECT name, n FROM small JOIN (SELECT k, count(*) AS n FROM big GROUP BY k) t ON t.k = small.k
SET combdb.memory.limit=16MB; SELECT count(*), max(length(concat(a.t, b.t))) FROM (SELECT id, repeat(s, 10) AS t FROM big) a JOIN (SELECT id, repeat(s, 9) AS t FROM big) b ON a.id = b.id

-- Subqueries
SELECT count(*) FROM big WHERE d > (SELECT avg(d) FROM big)
SELECT k, sum(d) FROM big GROUP BY k HAVING sum(d) > (SELECT sum(d) / 900 FROM big WHERE id > (SELECT min(k) FROM small))
SELECT id, (SELECT name FROM small WHERE k < 0) FROM big WHERE k = 1
SELECT k, (SELECT count(*) FROM big WHERE big.k = small.k) FROM small

-- Windows
SELECT id, rank() OVER (PARTITION BY g ORDER BY k), sum(d) OVER (PARTITION BY k ORDER BY id ROWS 2 PRECEDING) FROM big
SELECT id, row_number() OVER (ORDER BY s, id), count(*) OVER () FROM big
SELECT id, lag(k) OVER (PARTITION BY g ORDER BY id), lag(k, 2, -1) OVER (PARTITION BY g ORDER BY id DESC) FROM big
SELECT id, first_value(d, true) OVER (PARTITION BY k ORDER BY id), last_value(d, true) OVER (PARTITION BY k ORDER BY id DESC) FROM big
SELECT id, count(DISTINCT g) OVER (PARTITION BY k), max(id) OVER (PARTITION BY g ORDER BY k RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM big
SELECT id, sum(id) OVER (PARTITION BY g, k), ntile(3) OVER (PARTITION BY g ORDER BY id) FROM big WHERE g = 2
SELECT k, g, rank() OVER (PARTITION BY k ORDER BY count(*), g) FROM big GROUP BY k, g
SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY k % 10 ORDER BY id DESC) AS n FROM big) t WHERE n <= 2
SELECT id, count(*) OVER (PARTITION BY small.k) FROM big JOIN small ON big.k = small.k

-- Set operations
SELECT id FROM big WHERE g = 0 UNION ALL SELECT k FROM small UNION ALL SELECT id FROM big WHERE g = 1 -- in order
SELECT -1 UNION ALL SELECT id FROM big UNION ALL SELECT -2
SELECT k FROM big UNION SELECT k FROM small
SELECT k FROM big INTERSECT ALL SELECT k FROM small
SELECT k FROM big EXCEPT SELECT k FROM small
SELECT k, sum(n) FROM (SELECT k, count(*) AS n FROM big GROUP BY k UNION ALL SELECT k, sum(id) FROM big GROUP BY k) t GROUP BY k
SELECT name, count(*) FROM (SELECT k FROM big UNION ALL SELECT max(k) FROM big UNION ALL SELECT id FROM big LEFT SEMI JOIN small ON big.k = small.k) t JOIN small ON t.k = small.k GROUP BY name
SELECT id FROM (SELECT id FROM big UNION ALL SELECT k FROM small) t ORDER BY id DESC LIMIT 3 -- in order

-- Lambdas and Spark's functions
SELECT id, transform(split(s, ' '), (x, i) -> CASE WHEN i IN (1, g) OR x LIKE 't%' THEN upper(x) ELSE CAST(i * d + id AS STRING) END) FROM big WHERE k < 10
SELECT g, sum(aggregate(sequence(0, g), 0L, (sum, x) -> sum + size(filter(array(1, k), y -> y > x AND y IS NOT NULL)), sum -> -sum)) FROM big GROUP BY g
SELECT array_sort(array(id % 3, g), (l, r) -> r - l), count(*) FROM big WHERE exists(array(k, g), x -> x = 3) GROUP BY array_sort(array(id % 3, g), (l, r) -> r - l)
SELECT from_json(to_json(struct(id, d)), 'id INT, d STRING'), transform_values(map_from_arrays(array(g), array(s)), (a, b) -> a + k) FROM big WHERE k < 10
SELECT g, first(g), last(g, true) FROM big GROUP BY g
SELECT g, first(k), last(d, true) FROM (SELECT * FROM big ORDER BY s, id) t GROUP BY g
