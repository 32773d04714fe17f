-- Queries shaped like Hive jobs, on the tables of clickstream.py. A blank line ends each. Where DuckDB needs other
-- words, they follow. Of several statements, the last but one is timed and the last gives the answer. {out} is a
-- folder for the engine to write to.

-- job: agent-regexp
SELECT regexp_extract(user_agent, '(Chrome|Firefox|Safari)/([0-9]+)', 1) AS browser, count(*) AS n FROM clicks
GROUP BY regexp_extract(user_agent, '(Chrome|Firefox|Safari)/([0-9]+)', 1)

-- job: agent-case
SELECT family, count(*) AS n, sum(duration) AS spent FROM (SELECT duration, CASE WHEN lower(user_agent) LIKE '%firefox%'
  THEN 'gecko' WHEN lower(user_agent) LIKE '%model 1%' THEN 'first' ELSE upper(substr(user_agent, 14, 8)) END AS family
  FROM clicks) t GROUP BY family

-- job: url-parts
SELECT split(url, '/')[3] AS section, count(*) AS n FROM clicks GROUP BY split(url, '/')[3]
-- DuckDB
SELECT split_part(url, '/', 4) AS section, count(*) AS n FROM clicks GROUP BY 1

-- job: url-replace
SELECT regexp_replace(url, '^https://([^/]+)/(c[0-9]+)/.*$', '$2') AS k, avg(length(url)) AS l, min(url) AS u FROM clicks
GROUP BY regexp_replace(url, '^https://([^/]+)/(c[0-9]+)/.*$', '$2')
-- DuckDB
SELECT regexp_replace(url, '^https://([^/]+)/(c[0-9]+)/.*$', '\2'), avg(length(url)), min(url) FROM clicks GROUP BY 1

-- job: string-dates
SELECT datediff('2024-02-15', dt) AS age, date_add(dt, 7) AS due, count(*) AS n FROM clicks
GROUP BY datediff('2024-02-15', dt), date_add(dt, 7)
-- DuckDB
SELECT DATE '2024-02-15' - dt::DATE, dt::DATE + 7, count(*) FROM clicks GROUP BY 1, 2

-- job: string-times
SELECT hour(logged_at) AS h, count(*) AS n, max(unix_timestamp(logged_at)) AS latest FROM clicks GROUP BY hour(logged_at)
-- DuckDB
SELECT hour(logged_at::TIMESTAMP), count(*), max(epoch(logged_at::TIMESTAMP))::BIGINT FROM clicks GROUP BY 1

-- job: from-unixtime
SELECT from_unixtime(ts, 'yyyy-MM-dd HH') AS h, count(*) AS n FROM clicks GROUP BY from_unixtime(ts, 'yyyy-MM-dd HH')
-- DuckDB
SELECT strftime(make_timestamp(ts * 1000000), '%Y-%m-%d %H'), count(*) FROM clicks GROUP BY 1

-- job: md5
SELECT max(md5(concat(session_id, '|', logged_at))) AS m FROM clicks
-- DuckDB
SELECT max(md5(session_id || '|' || logged_at)) FROM clicks

-- job: json-fields
SELECT get_json_object(payload, '$.ab') AS ab, sum(CAST(get_json_object(payload, '$.pos') AS INT)) AS pos,
  max(get_json_object(payload, '$.geo.city')) AS city FROM clicks GROUP BY get_json_object(payload, '$.ab')
-- DuckDB
SELECT payload ->> '$.ab', sum((payload ->> '$.pos')::INT), max(payload ->> '$.geo.city') FROM clicks GROUP BY 1

-- job: explode
SELECT tag, count(*) AS n, sum(duration) AS spent FROM clicks LATERAL VIEW explode(split(tags, ',')) e AS tag GROUP BY tag
-- DuckDB
SELECT tag, count(*), sum(duration) FROM (SELECT unnest(string_split(tags, ',')) AS tag, duration FROM clicks) GROUP BY 1

-- job: pivot
SELECT dt, sum(CASE WHEN kind = 'view' THEN 1 ELSE 0 END) AS views, sum(CASE WHEN kind = 'cart' THEN 1 ELSE 0 END) AS carts,
  sum(CASE WHEN kind = 'buy' THEN amount ELSE 0 END) AS sales, avg(coalesce(duration, 0)) AS spent,
  max(CASE WHEN device = 'tv' THEN score END) AS best FROM clicks GROUP BY dt

-- job: totals
SELECT count(*) AS n, sum(duration) AS spent, avg(score) AS score, sum(amount) AS sales FROM clicks WHERE page_id <> 0

-- job: group-string-key
SELECT user_id, count(*) AS n, sum(amount) AS sales FROM clicks GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10

-- job: group-two-keys
SELECT user_id, phrase, count(*) AS n FROM clicks WHERE user_id IS NOT NULL GROUP BY user_id, phrase
ORDER BY n DESC, user_id, phrase LIMIT 10

-- job: group-unique-keys
SELECT ts, ip, count(*) AS n, sum(duration) AS spent FROM clicks GROUP BY ts, ip ORDER BY n DESC, ts, ip LIMIT 10

-- job: group-url
SELECT url, count(*) AS n FROM clicks GROUP BY url ORDER BY n DESC, url LIMIT 10

-- job: group-having
SELECT count(*) AS n, sum(spent) AS spent FROM (SELECT session_id, max(ts) - min(ts) AS spent FROM clicks GROUP BY session_id
  HAVING count(*) > 2) t

-- job: top-phrases
SELECT phrase, count(DISTINCT user_id) AS people FROM clicks WHERE phrase <> '' GROUP BY phrase
ORDER BY people DESC, phrase LIMIT 10

-- job: like
SELECT count(*) AS n, min(url) AS u FROM clicks WHERE url LIKE '%item-12%' AND payload NOT LIKE '%"c1"%'

-- job: point-lookup
SELECT id, url FROM clicks WHERE ts = 1705000000 OR id = 777777

-- job: count-distinct
SELECT count(DISTINCT session_id) AS n FROM clicks

-- job: several-distincts
SELECT dt, count(DISTINCT user_id) AS people, count(DISTINCT page_id) AS seen, count(*) AS n, sum(amount) AS sales
FROM clicks GROUP BY dt

-- job: distinct-rows
SELECT count(*) AS n FROM (SELECT DISTINCT user_id, dt, device FROM clicks) t

-- job: cube
SELECT country, device, kind, count(*) AS n, sum(amount) AS sales FROM clicks GROUP BY CUBE (country, device, kind)

-- job: rollup
SELECT count(*) AS n, sum(n) AS clicks, max(spent) AS spent FROM (SELECT dt, country, page_id, count(*) AS n,
  sum(duration) AS spent FROM clicks GROUP BY ROLLUP (dt, country, page_id)) t

-- job: collect-set
SELECT sum(size(seen)) AS n FROM (SELECT user_id, collect_set(page_id) AS seen FROM clicks GROUP BY user_id) t
-- DuckDB
SELECT sum(len(seen)) FROM (SELECT user_id, list(DISTINCT page_id) AS seen FROM clicks GROUP BY user_id)

-- job: collect-list
SELECT sum(length(concat_ws('>', path))) AS n FROM (SELECT collect_list(kind) AS path FROM clicks GROUP BY session_id) t
-- DuckDB
SELECT sum(length(path)) FROM (SELECT string_agg(kind, '>') AS path FROM clicks GROUP BY session_id)

-- job: percentile
SELECT country, percentile(duration, 0.5) AS half, percentile(duration, 0.99) AS most FROM clicks GROUP BY country
-- DuckDB
SELECT country, quantile_cont(duration, 0.5), quantile_cont(duration, 0.99) FROM clicks GROUP BY country

-- job: percentile-by-user
SELECT sum(half) AS n FROM (SELECT percentile(duration, 0.5) AS half FROM clicks GROUP BY user_id) t
-- DuckDB
SELECT sum(half) FROM (SELECT quantile_cont(duration, 0.5) AS half FROM clicks GROUP BY user_id)

-- job: deviation
SELECT page_id % 100 AS k, stddev_samp(duration) AS spread, corr(duration, score) AS link FROM clicks GROUP BY page_id % 100

-- job: top-rows
SELECT * FROM clicks WHERE score IS NOT NULL ORDER BY score DESC, id LIMIT 10

-- job: top-strings
SELECT phrase, id FROM clicks WHERE phrase <> '' ORDER BY phrase, id LIMIT 10

-- job: large-offset
SELECT id, ip, ts FROM clicks ORDER BY ip, id LIMIT 10 OFFSET 500000

-- job: latest-row
SELECT count(*) AS n, sum(page_id) AS p FROM (SELECT page_id,
  row_number() OVER (PARTITION BY user_id ORDER BY ts DESC, id DESC) AS place FROM clicks) t WHERE place = 1

-- job: latest-whole-row
SELECT count(*) AS n, max(session_id) AS s, max(logged_at) AS l, max(kind) AS k, max(url) AS u, max(user_agent) AS a,
  max(payload) AS p, max(tags) AS t, sum(amount) AS sales, sum(ip) AS ips FROM (SELECT c.*,
  row_number() OVER (PARTITION BY user_id ORDER BY ts DESC, id DESC) AS place FROM clicks c) t WHERE place = 1

-- job: top-for-each
SELECT country, id, place FROM (SELECT country, id, rank() OVER (PARTITION BY country ORDER BY score DESC) AS place
  FROM clicks WHERE score IS NOT NULL) t WHERE place <= 3

-- job: sessionize
SELECT sum(is_new) AS n, max(visit) AS most FROM (SELECT is_new,
  sum(is_new) OVER (PARTITION BY user_id ORDER BY ts, id) AS visit FROM (SELECT user_id, ts, id,
  CASE WHEN ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts, id) <= 1800 THEN 0 ELSE 1 END AS is_new FROM clicks) a) b

-- job: running-sum
SELECT sum(so_far) AS n FROM (SELECT sum(amount) OVER (PARTITION BY session_id ORDER BY id) AS so_far FROM clicks) t

-- job: moving-average
SELECT sum(mean) AS n, sum(peak) AS p FROM (SELECT
  avg(duration) OVER (PARTITION BY page_id ORDER BY id ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) AS mean,
  max(duration) OVER (PARTITION BY page_id ORDER BY id ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) AS peak FROM clicks) t

-- job: share-of-total
SELECT max(duration / total) AS m, sum(n) AS n FROM (SELECT duration, sum(duration + 1) OVER (PARTITION BY ip) AS total,
  count(*) OVER (PARTITION BY ip) AS n FROM clicks) t

-- job: ntile
SELECT tile, max(ip) AS m FROM (SELECT ip, ntile(10) OVER (ORDER BY ip) AS tile FROM clicks) t GROUP BY tile

-- job: forward-fill
SELECT sum(filled) AS n FROM (SELECT last_value(amount, true) OVER (PARTITION BY ip ORDER BY id) AS filled FROM clicks) t
-- DuckDB
SELECT sum(filled) FROM (SELECT last_value(amount IGNORE NULLS) OVER (PARTITION BY ip ORDER BY id) AS filled FROM clicks)

-- job: join-string-key
SELECT u.plan, c.device, count(*) AS n, avg(u.age) AS age FROM clicks c JOIN users u ON c.user_id = u.user_id
GROUP BY u.plan, c.device

-- job: join-star
SELECT p.section, u.plan, sum(c.amount) AS sales FROM clicks c LEFT JOIN pages p ON c.page_id = p.page_id
LEFT JOIN users u ON c.user_id = u.user_id WHERE c.kind IN ('cart', 'buy') GROUP BY p.section, u.plan

-- job: join-large
SELECT c.country, o.status, sum(o.total) AS total FROM clicks c JOIN orders o ON c.id = o.click_id GROUP BY c.country, o.status

-- job: join-range
SELECT n.provider, count(*) AS n FROM clicks c JOIN networks n ON c.ip BETWEEN n.first_ip AND n.last_ip GROUP BY n.provider

-- job: join-periods
SELECT m.campaign, sum(c.amount) AS sales FROM clicks c LEFT JOIN campaigns m ON c.ts >= m.starts AND c.ts < m.ends
WHERE c.kind = 'buy' GROUP BY m.campaign

-- job: join-anti
SELECT count(*) AS n FROM users u LEFT JOIN (SELECT DISTINCT user_id FROM clicks WHERE kind = 'buy') b
ON u.user_id = b.user_id WHERE b.user_id IS NULL

-- job: join-full
SELECT count(*) AS n, sum(coalesce(a.sales, 0) - coalesce(b.total, 0)) AS gap
FROM (SELECT user_id, sum(amount) AS sales FROM clicks GROUP BY user_id) a
FULL JOIN (SELECT user_id, sum(total) AS total FROM orders GROUP BY user_id) b ON a.user_id = b.user_id

-- job: in-subquery
SELECT device, count(*) AS n FROM clicks WHERE user_id IN (SELECT user_id FROM orders WHERE status = 'back') GROUP BY device

-- job: retention
WITH days AS (SELECT DISTINCT user_id, dt FROM clicks), firsts AS (SELECT user_id, min(dt) AS dt FROM days GROUP BY user_id)
SELECT f.dt, datediff(d.dt, f.dt) AS later, count(*) AS n FROM firsts f JOIN days d ON f.user_id = d.user_id
GROUP BY f.dt, datediff(d.dt, f.dt)
-- DuckDB
WITH days AS (SELECT DISTINCT user_id, dt FROM clicks), firsts AS (SELECT user_id, min(dt) AS dt FROM days GROUP BY user_id)
SELECT f.dt, d.dt::DATE - f.dt::DATE, count(*) FROM firsts f JOIN days d ON f.user_id = d.user_id GROUP BY 1, 2

-- job: cte-four-times
WITH steps AS (SELECT user_id, kind, min(ts) AS ts FROM clicks GROUP BY user_id, kind)
SELECT count(a.ts) AS viewed, count(b.ts) AS searched, count(c.ts) AS carted, count(d.ts) AS bought FROM steps a
LEFT JOIN steps b ON b.user_id = a.user_id AND b.kind = 'search' AND b.ts >= a.ts
LEFT JOIN steps c ON c.user_id = a.user_id AND c.kind = 'cart' AND c.ts >= b.ts
LEFT JOIN steps d ON d.user_id = a.user_id AND d.kind = 'buy' AND d.ts >= c.ts WHERE a.kind = 'view'

-- job: union-all
SELECT 'country' AS d, country AS v, sum(amount) AS sales FROM clicks GROUP BY country
UNION ALL SELECT 'device' AS d, device AS v, sum(amount) AS sales FROM clicks GROUP BY device
UNION ALL SELECT 'kind' AS d, kind AS v, sum(amount) AS sales FROM clicks GROUP BY kind

-- job: insert-partitions
DROP TABLE IF EXISTS daily;
CREATE TABLE daily (user_id STRING, plan STRING, n BIGINT, sales DECIMAL(22,2)) PARTITIONED BY (dt STRING)
  STORED AS PARQUET TBLPROPERTIES ('parquet.compression' = 'SNAPPY');
INSERT OVERWRITE TABLE daily PARTITION (dt) SELECT c.user_id, u.plan, count(*), sum(c.amount), c.dt
FROM clicks c JOIN users u ON c.user_id = u.user_id GROUP BY c.user_id, u.plan, c.dt;
SELECT count(*), count(DISTINCT dt), sum(n), sum(sales) FROM daily
-- DuckDB
COPY (SELECT c.user_id, u.plan, count(*) AS n, sum(c.amount) AS sales, c.dt FROM clicks c JOIN users u
  ON c.user_id = u.user_id GROUP BY c.user_id, u.plan, c.dt) TO '{out}' (FORMAT parquet, PARTITION_BY dt, OVERWRITE);
SELECT count(*), count(DISTINCT dt), sum(n), sum(sales) FROM '{out}/*/*.parquet'

-- job: insert-sorted
DROP TABLE IF EXISTS sorted;
CREATE TABLE sorted STORED AS PARQUET TBLPROPERTIES ('parquet.compression' = 'SNAPPY')
AS SELECT id, session_id, ts, page_id, amount FROM clicks ORDER BY session_id, id;
SELECT id FROM sorted LIMIT 5
-- DuckDB
COPY (SELECT id, session_id, ts, page_id, amount FROM clicks ORDER BY session_id, id) TO '{out}.parquet';
SELECT id FROM '{out}.parquet' LIMIT 5

-- job: merge
DROP TABLE IF EXISTS profiles;
CREATE TABLE profiles STORED AS ORC TBLPROPERTIES ('transactional' = 'true')
AS SELECT user_id, CAST(0 AS BIGINT) AS n, CAST(0 AS BIGINT) AS seen FROM users WHERE age < 60;
MERGE INTO profiles p USING (SELECT user_id, count(*) AS n, max(ts) AS seen FROM clicks WHERE user_id IS NOT NULL
  GROUP BY user_id) c ON p.user_id = c.user_id
WHEN MATCHED THEN UPDATE SET n = p.n + c.n, seen = c.seen WHEN NOT MATCHED THEN INSERT VALUES (c.user_id, c.n, c.seen);
SELECT count(*), sum(n), sum(seen) FROM profiles
-- DuckDB
ATTACH IF NOT EXISTS '{out}.duckdb' AS kept;
CREATE OR REPLACE TABLE kept.profiles AS SELECT user_id, 0::BIGINT AS n, 0::BIGINT AS seen FROM users WHERE age < 60;
MERGE INTO kept.profiles p USING (SELECT user_id, count(*) AS n, max(ts) AS seen FROM clicks WHERE user_id IS NOT NULL
  GROUP BY user_id) c ON p.user_id = c.user_id
WHEN MATCHED THEN UPDATE SET n = p.n + c.n, seen = c.seen WHEN NOT MATCHED THEN INSERT VALUES (c.user_id, c.n, c.seen);
SELECT count(*), sum(n), sum(seen) FROM kept.profiles

-- spill: sort
SET combdb.memory.limit=300MB;
DROP TABLE IF EXISTS spilled;
CREATE TABLE spilled STORED AS PARQUET TBLPROPERTIES ('parquet.compression' = 'SNAPPY')
AS SELECT id, session_id, logged_at, url, payload, amount FROM clicks ORDER BY session_id, id;
SELECT id FROM spilled LIMIT 5
-- DuckDB
SET memory_limit = '300MiB';
COPY (SELECT id, session_id, logged_at, url, payload, amount FROM clicks ORDER BY session_id, id) TO '{out}.parquet';
SELECT id FROM '{out}.parquet' LIMIT 5

-- spill: group
SET combdb.memory.limit=300MB;
DROP TABLE IF EXISTS spilled;
CREATE TABLE spilled STORED AS PARQUET TBLPROPERTIES ('parquet.compression' = 'SNAPPY')
AS SELECT session_id, payload, count(*) AS n, sum(amount) AS sales FROM clicks GROUP BY session_id, payload;
SELECT count(*), sum(n), sum(sales) FROM spilled
-- DuckDB
SET memory_limit = '300MiB';
COPY (SELECT session_id, payload, count(*) AS n, sum(amount) AS sales FROM clicks GROUP BY session_id, payload)
  TO '{out}.parquet';
SELECT count(*), sum(n), sum(sales) FROM '{out}.parquet'

-- spill: join
SET combdb.memory.limit=300MB;
DROP TABLE IF EXISTS spilled;
CREATE TABLE spilled STORED AS PARQUET TBLPROPERTIES ('parquet.compression' = 'SNAPPY')
AS SELECT a.id, a.payload, a.amount, b.payload AS other, b.logged_at FROM clicks a JOIN clicks b ON a.id = b.id + 1;
SELECT count(*), sum(amount), sum(length(other)) FROM spilled
-- DuckDB
SET memory_limit = '300MiB';
COPY (SELECT a.id, a.payload, a.amount, b.payload AS other, b.logged_at FROM clicks a JOIN clicks b ON a.id = b.id + 1)
  TO '{out}.parquet';
SELECT count(*), sum(amount), sum(length(other)) FROM '{out}.parquet'

-- spill: window
SET combdb.memory.limit=300MB;
DROP TABLE IF EXISTS spilled;
CREATE TABLE spilled STORED AS PARQUET TBLPROPERTIES ('parquet.compression' = 'SNAPPY')
AS SELECT id, url, payload, row_number() OVER (PARTITION BY session_id ORDER BY id) AS place,
  sum(amount) OVER (PARTITION BY session_id ORDER BY id) AS so_far FROM clicks;
SELECT count(*), sum(place), sum(so_far) FROM spilled
-- DuckDB
SET memory_limit = '300MiB';
COPY (SELECT id, url, payload, row_number() OVER (PARTITION BY session_id ORDER BY id) AS place,
  sum(amount) OVER (PARTITION BY session_id ORDER BY id) AS so_far FROM clicks) TO '{out}.parquet';
SELECT count(*), sum(place), sum(so_far) FROM '{out}.parquet'
