CREATE TABLE t AS
SELECT 1 id, 2 n, array(3, 1, 2) a, array(1, 5) b, array('x', 'yy', 'z') s, map('a', 1, 'b', 2) m
UNION ALL SELECT 2, -1, array(4, NULL, -4), array(0, NULL, 7, 8), array('k', 'l', 'a longer text than twelve'), map('a', NULL, 'z', 0)
UNION ALL SELECT 3, NULL, slice(array(1), 2, 0), array(2, NULL), slice(array('a'), 2, 0), map_filter(map('a', 1), (k, v) -> false)
UNION ALL SELECT 4, 4, NULL, NULL, NULL, NULL
UNION ALL SELECT 5, -3, array(2), NULL, array(''), map('k', 9);

SELECT id, cardinality(a), cardinality(m), array_size(a), element_at(a, n), element_at(a, -1), element_at(a, 2), element_at(m, 'a'),
  element_at(array(7, 8), n), try_element_at(s, 9), slice(a, n, 2), slice(a, -2, 5), slice(a, 2, 0), slice(array(1, 2, 3), 1, id),
  array_position(a, n), array_position(s, 'z'), array_position(array(1, 2), id) FROM t;
SELECT id, flatten(array(a, b)), flatten(array(array(a), array(b))), concat(a, b), concat(a, array(n), a), a || b, concat(a, array()),
  reverse(a), sort_array(a, false), sort_array(s, true), array_append(a, n), array_prepend(s, 'first'), array_append(a, 1.5D),
  get(a, n), array_insert(a, n, 9), array_insert(s, 2, NULL), array_insert(b, -1, id), array_insert(b, -7, id), array_insert(array(1), id, 1.5D),
  array_repeat(g, n), array_repeat(a, 2), array_repeat('x', n), arrays_overlap(a, b), arrays_overlap(a, array(9)), arrays_zip(a, s),
  arrays_zip(array(1), t.b) FROM (SELECT *, s[0] g FROM t) t;
SELECT id, sequence(id, n), sequence(1, id, 2), sequence(id, 0L, -2), sequence(id, id, 0), sequence(1Y, 3Y),
  sequence(DATE '2024-02-27', make_date(2024, 3, id)), sequence(make_date(2024, 3, id), DATE '2024-02-27'),
  sequence(DATE '2024-01-31', make_date(2024, id, 30), INTERVAL 1 MONTH), sequence(DATE '2024-01-01', make_date(2024, 1, id), INTERVAL 2 DAY),
  sequence(TIMESTAMP '2024-01-01 00:00:00', make_timestamp(2024, 1, 1, id, 0, 0), INTERVAL 90 MINUTE),
  sequence(make_timestamp(2024, id, 29, 1, 0, 0), TIMESTAMP '2023-12-29 02:00:00', INTERVAL -2 MONTH) FROM t WHERE id > 1 OR n IS NULL;
SELECT id, map_entries(m), map_from_entries(map_entries(m)), map_from_arrays(s, a), map_concat(m, map('new', n)), map_concat(m),
  map_contains_key(m, 'a'), map_contains_key(m, s[0]), map_from_entries(array(struct(id + 0, s), struct(0, s))),
  map_from_entries(array(struct('a', 1), if(id > 2, NULL, struct('b', n + 0)))), map_from_entries(zip_with(s, a, (k, v) -> struct(k, v))) FROM t;
SELECT map_from_entries(collect_list(struct(id, n))), cardinality(array_distinct(flatten(collect_list(a)))) FROM t;
SELECT element_at(array(1, 2), -3), slice(array(1, 2), -3, 2), flatten(array(array(1), NULL)), sequence(3, 1), array_repeat(NULL, 2),
  map_from_entries(array(struct(1, 'a'))), map_from_arrays(array(1.5), array(NULL)), struct(1 AS one, 'b' AS two);
SELECT id, struct(n AS first, s, id + 1), isnan(n), isnan(CAST(if(id = 1, 'NaN', '1') AS DOUBLE)), nvl2(n, 'some', 'none'),
  nanvl(CAST(if(id = 1, 'NaN', '1') AS DOUBLE), n), startswith(s[1], 'y'), endswith(s[2], 've'), contains(s[0], ''), CAST(n AS LONG) FROM t;
SELECT id, coalesce(arrays_zip(a, s), array()), if(id > 1, map(), map('k', a)), CASE WHEN id > 2 THEN array() WHEN id > 1 THEN array(a) END,
  map_concat(map(), m), 1 AS as, TIMESTAMP_NTZ '2024-03-01 01:02:03' AS order FROM t;

-- first and last
SELECT first(n), last(n), first(a), last(m), first(b[3], true), last(b) IGNORE NULLS, first(b[3]) RESPECT NULLS, first('c'), first(NULL)
FROM (SELECT * FROM t ORDER BY id LIMIT 9) u;
SELECT id % 2, first(n), last(n), first(n, true), last(s, true), first(n) FILTER (WHERE id > 2), last(n, true) FILTER (WHERE id < 4)
FROM (SELECT * FROM t ORDER BY id DESC LIMIT 9) u GROUP BY id % 2;
SELECT id, first(n), last(a), first(m, true), last(named_struct('n', n, 's', s)), first(n) FILTER (WHERE id > 1), bool_and(n > 0), bool_or(n > 0) FROM t GROUP BY id;
SELECT first(n), last(s, true), every(n > 0) FROM t WHERE id > 9;
SELECT id, first(n) OVER w, last(n) OVER w, last(n, true) OVER w, last(b) IGNORE NULLS OVER w, first(m) OVER w,
  first(n, true) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING), last(n) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)
FROM t WINDOW w AS (PARTITION BY id > 1 ORDER BY id);

-- fails
SELECT element_at(a, id - 1) FROM t;
-- fails
SELECT slice(a, 1, n) FROM t;
-- fails
SELECT sequence(1, id, -1) FROM t;
-- fails
SELECT map_from_arrays(s, b) FROM t;
-- fails
SELECT map_from_entries(array(struct(n, id))) FROM t;
-- fails
SELECT map_concat(m, m) FROM t;
SET spark.sql.mapKeyDedupPolicy=LAST_WIN;
SELECT id, map_concat(m, map('a', 7)), map_from_arrays(array(1, id), array('a', 'b')), map_from_entries(array(struct(1, 1), struct(id + 0, 2))) FROM t;
