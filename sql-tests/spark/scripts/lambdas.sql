CREATE TABLE t AS
SELECT 1 id, 'p' g, 10 n, array(3, 1, 2) a, array(1, 5) b, array('x', 'yy', 'x') s, map('a', 1, 'b', 2) m, map('b', 'B', 'c', 'C') o
UNION ALL SELECT 2, 'p', 0, array(4, NULL, -4, 0), array(0, NULL, 7, 8, 9), array(NULL, 'a longer text than twelve'), map('a', NULL, 'z', 0), map('z', NULL, 'y', 'Y')
UNION ALL SELECT 3, 'q', NULL, slice(array(1), 2, 0), array(2), slice(array('a'), 2, 0), map_filter(map('a', 1), (k, v) -> false), map('q', 'Q')
UNION ALL SELECT 4, 'q', 4, NULL, NULL, NULL, NULL, NULL
UNION ALL SELECT 5, NULL, 2, array(2), NULL, array(''), map('k', 9), NULL;

SELECT id, transform(a, x -> x + 1), transform(a, (x, i) -> x * i + n), transform(a, x -> n), transform(a, x -> 7),
  transform(s, x -> upper(x)), transform(a, x -> array(x, n)), transform(a, x -> named_struct('v', x, 'g', g)),
  transform(a, (x, i) -> b[i]), transform(a, x -> CASE x WHEN 1 THEN 'one' WHEN n THEN 'n' ELSE g END),
  transform(s, x -> x LIKE 'y%' OR x IN ('x', g)), transform(a, x -> coalesce(x, n, -1)), transform(s, x -> m[x])
FROM t;
SELECT transform(a, x -> -x) FROM t;
SELECT id, filter(a, x -> x > 1), filter(a, (x, i) -> i % 2 = 0), filter(a, x -> x IS NULL), filter(a, x -> true),
  filter(a, x -> NULL), filter(a, x -> array_position(b, x) > 0), filter(s, x -> length(x) > id) FROM t;
SELECT id, exists(a, x -> x > 3), exists(a, x -> x > 100), exists(a, x -> x IS NULL), forall(a, x -> x < 100),
  forall(a, x -> x > 0), forall(a, x -> x < n), NOT exists(b, x -> x = id) FROM t;
SELECT id FROM t WHERE exists(a, x -> x = 2) AND EXISTS (SELECT 1 FROM t u WHERE u.id = t.id + 1 AND forall(u.b, y -> y >= 0 OR y IS NULL));
SELECT id, aggregate(a, 0, (sum, x) -> sum + x), aggregate(a, n, (sum, x) -> sum + coalesce(x, id), sum -> sum * 2 + id),
  reduce(s, '', (text, x) -> concat(text, '/', coalesce(x, g))), aggregate(a, 0L, (sum, x) -> sum + 1, sum -> array(sum)),
  aggregate(b, named_struct('sum', 0, 'count', 0), (r, x) -> named_struct('sum', r.sum + nvl(x, 0), 'count', r.count + 1), r -> r.sum / r.count),
  aggregate(a, CAST(array() AS ARRAY<INT>), (list, x) -> concat(array(x), list)),
  aggregate(a, CAST(NULL AS INT), (best, x) -> if(best IS NULL OR x > best, x, best), best -> nvl(best, -1))
FROM t;
SELECT id, zip_with(a, b, (x, y) -> x + y), zip_with(a, s, (x, y) -> named_struct('x', x, 'y', y)),
  zip_with(a, array(1, 2), (x, y) -> coalesce(x, y, n)), zip_with(array(1), b, (x, y) -> y) FROM t;
SELECT id, array_sort(a), array_sort(s), array_sort(b, (l, r) -> nvl(r, 0) - nvl(l, 0)),
  array_sort(a, (l, r) -> CASE WHEN abs(nvl(l, 0) - id) < abs(nvl(r, 0) - id) THEN -1 WHEN abs(nvl(l, 0) - id) > abs(nvl(r, 0) - id) THEN 1 ELSE 0 END),
  array_sort(transform(sequence(1, id * 9), x -> x * 37 % 101), (l, r) -> l % 7 - r % 7) FROM t;
SELECT id, map_filter(m, (k, v) -> v > 1), map_filter(o, (k, v) -> k > g), transform_keys(m, (k, v) -> concat(k, id)),
  transform_values(m, (k, v) -> v + n), transform_values(m, (k, v) -> o[k]), transform_keys(m, (k, v) -> ascii(k)),
  map_zip_with(m, o, (k, x, y) -> concat_ws('-', k, CAST(x AS STRING), y)), map_keys(map_zip_with(nvl(o, map('e', '')), map('c', 1, 'a', 2), (k, x, y) -> y))
FROM t;

-- Nested lambdas, and parameters that hide columns, tables and each other.
SELECT id, transform(a, x -> transform(b, y -> x * y + n)), transform(a, x -> filter(a, x -> x > 1)),
  transform(a, n -> n + 1), transform(transform(a, x -> named_struct('id', x)), t -> t.id), transform(a, x -> t.id + x),
  filter(a, x -> exists(b, y -> y > x AND forall(s, z -> length(z) <= y))),
  transform(a, (x, i) -> aggregate(slice(a, 1, i + 1), 0, (sum, y) -> sum + nvl(y, 0))),
  flatten(transform(map_entries(m), e -> transform(s, x -> concat(e.key, x))))
FROM t;
SELECT id, size(filter(big, x -> array_contains(big, x * 2))), aggregate(transform(big, (x, i) -> big[size(big) - 1 - i] * i), 0L, (sum, x) -> sum + x),
  size(filter(big, x -> exists(big, y -> y = x + id))) FROM (SELECT id, sequence(1, id * id * 30) big FROM t) u;
SELECT transform(array(1, NULL), x -> x + 1), filter(array(1, 2), x -> x > 1), exists(array(1), x -> x = 1),
  aggregate(array(1, 2), 0, (a, x) -> a + x, a -> a * 10), zip_with(array(1), array(2, 3), (x, y) -> y),
  array_sort(array(1, 3, 2), (a, b) -> b - a), transform_values(map(1, 2), (k, v) -> k + v), transform(array(1), x -> NULL),
  transform(CAST(NULL AS ARRAY<INT>), x -> x), transform(array(1.5, 2.25), x -> x * 2), transform(array(DATE '2020-01-31'), d -> date_add(d, 1));

-- Around and inside aggregates and windows, as keys, in joins and in views.
SELECT g, transform(sort_array(collect_list(id)), x -> x * max(id) + length(g)), sum(aggregate(b, 0, (sum, x) -> sum + nvl(x, n))),
  count(DISTINCT filter(a, x -> x > 2)) FROM t GROUP BY g HAVING exists(collect_list(id), x -> x < count(*) + 3);
SELECT filter(a, x -> x > 3), count(*), size(filter(a, x -> x > 3)) FROM t GROUP BY filter(a, x -> x > 3);
SELECT id % 2, transform(array(1, 2), x -> x + id % 2), count(*) FROM t GROUP BY id % 2;
SELECT DISTINCT exists(a, x -> x > 1), exists(a, x -> x > 3) FROM t;
SELECT id, transform(ids, x -> x - id) FROM (SELECT id, collect_list(id) OVER (PARTITION BY g ORDER BY id) ids FROM t) u;
SELECT l.id, r.id FROM t l JOIN t r ON exists(l.a, x -> x = r.id);
SELECT l.id, r.id FROM t l LEFT JOIN t r ON l.g = r.g AND size(filter(l.b, x -> x > r.id)) > 0;
SELECT id, e FROM t LATERAL VIEW explode(filter(a, x -> x <> id)) v AS e;
CREATE VIEW doubled AS SELECT id, transform(a, x -> x * 2 + n) d FROM t;
SELECT id, filter(d, x -> x > id) FROM doubled WHERE exists(d, x -> x > 7) ORDER BY aggregate(d, 0, (a, x) -> a + x);
SELECT id, (SELECT max(size(filter(b, x -> x > 1))) FROM t) FROM t WHERE id IN (SELECT aggregate(a, 0, (a, x) -> a + x) FROM t);
-- A body that fails is not run for a row that has no elements.
SELECT id, transform(a, x -> element_at(array(5, 6, 7), id - 3)) FROM t;

-- fails
SELECT transform_keys(m, (k, v) -> 'same') FROM t;
-- fails
SELECT transform_keys(m, (k, v) -> v) FROM t;
-- fails
SELECT array_sort(a, (l, r) -> l - r) FROM t;
-- fails
SELECT aggregate(a, 0, (sum, x) -> sum + 0.5) FROM t;
-- fails
SELECT filter(a, x -> x) FROM t;
-- fails
SELECT transform(a, (x, x) -> x) FROM t;
-- fails
SELECT zip_with(a, b, x -> x) FROM t;
-- fails
SELECT transform(collect_list(id), x -> x + n) FROM t GROUP BY g;
SET spark.sql.mapKeyDedupPolicy=LAST_WIN;
SELECT id, transform_keys(m, (k, v) -> 'same') FROM t;
