CREATE TABLE texts AS SELECT explode(array(
  '2024', '2024-03', '2024-3', '2024-13', '2024-', '2024-03-', '2024-03-01', '2024-3-1', '2024-02-30', ' 2024-03-01 ', '2024-03-01 7', '2024-03-01 07:08',
  '2024-03-01 07:08:09', '2024-03-01T07:08:09', '2024-03-01 7:8:9', '2024-03-01 07:08:09.1', '2024-03-01 07:08:09.123456789', '2024-03-01T07:08:09Z',
  '2024-03-01T07:08:09.5+02:00', '2024-03-01 07:08:09-0130', '2024-03-01 07:08:09 UTC', '2024-03-01 07:08:09 Asia/Tokyo', '2024-03-01 24:00:00',
  '2024-03-01 07:60:00', '2024-03-01 07:08:09 junk', '2024-03-01x', '1969-12-31 23:59:59.9999999', '0002-01-01', '9999-12-30 23:59:59', '24-03-01',
  '2024/03/01', '01/03/2024', '20240301', '20240301070809', '20240301000809', '20240301240809', '1 Mar 2024', '01 mar 24 07:08 PM', '2024-366', '2023-366', '', 'x', NULL)) AS text;

SELECT text, to_timestamp(text), try_to_timestamp(text), to_timestamp_ntz(text) FROM texts;
SELECT text, to_timestamp(text, 'yyyy-MM'), to_timestamp(text, 'yyyy-MM-dd'), to_timestamp(text, 'yyyy-M-d'), to_timestamp(text, 'yyyy-MM-dd HH:mm:ss'),
  to_timestamp(text, 'yyyy-MM-dd HH:mm:ss.SSS'), to_timestamp(text, 'yyyy-MM-dd HH:mm:ss.SSSSSSSSS'), to_timestamp(text, "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX"),
  to_timestamp(text, "yyyy-MM-dd['T'][ ][HH:mm[:ss]]"), to_timestamp(text, 'yyyy-MM-dd HH:mm:ssZ'), to_timestamp(text, 'yyyy-MM-dd HH:mm:ssX'),
  to_timestamp(text, 'yyyy-MM-dd HH:mm:ssXXX'), to_timestamp(text, "yyyy-MM-dd'T'HH:mm:ss[.S]Z"), to_timestamp(text, 'yyyy-MM-dd HH:mm:ss VV'),
  to_timestamp(text, 'yyyyMMddHHmmss'), to_timestamp(text, 'yyyyMMddkkmmss'), to_timestamp(text, 'dd/MM/yyyy'), to_timestamp(text, 'yy-MM-dd'),
  to_timestamp(text, 'd MMM yyyy'), to_timestamp(text, 'dd MMM yy hh:mm a'), to_timestamp(text, 'yyyy-DDD'), to_date(text, 'yyyyMMdd'),
  to_timestamp(text, if(length(text) = 4, 'yyyy', 'yyyy/MM/dd')), to_timestamp(text, NULL) FROM texts;
SELECT to_timestamp('2024-03') + INTERVAL 1 MONTH, to_timestamp(NULL), to_timestamp(DATE '2024-03-01'), to_timestamp(TIMESTAMP '2024-03-01 01:02:03.5', 'yyyy'),
  to_timestamp(1700000000), to_timestamp(1.5), to_timestamp(-1.25D), to_date(DATE '2024-03-01', 'yyyy');

CREATE TABLE parts AS SELECT inline(array(struct(2024, 2, 29, 0, 0, 0.0), struct(2023, 2, 29, 1, 1, 1.0), struct(2, 1, 1, 23, 59, 59.999999),
  struct(9999, 12, 31, 24, 0, 0.0), struct(2024, 13, 1, 0, 0, 0.0), struct(2024, 0, 1, 0, 0, 0.0), struct(2024, 1, 0, 0, 0, 0.0), struct(2024, 257, 1, 0, 0, 0.0),
  struct(2024, 12, 31, 23, 59, 60.0), struct(2024, 7, 1, 1, 60, 0.0), struct(2024, 7, 2, 1, 1, 60.5), struct(2024, 7, 3, 1, 1, -1.0), struct(2024, 7, 4, 12, 0, 1.5),
  struct(2024, CAST(NULL AS INT), 1, 1, 1, 1.0))) AS (y, m, d, h, i, s);
SELECT concat_ws('-', string(y), string(m), string(d)), make_date(y, m, d), make_timestamp(y, m, d, h, i, s), dayofyear(make_date(y, m, d)),
  weekday(make_date(y, m, d)), make_timestamp(2024, m, d, h, i, s, 'America/New_York'), make_date('2024', m, 1) FROM parts;
SELECT d, timestamp_seconds(y * 100000 + s), timestamp_millis(-y), timestamp_micros(m), unix_seconds(t), unix_millis(t), unix_micros(t)
FROM (SELECT *, make_timestamp(1969, 12, 31, h, i, s) t FROM parts) u;

-- fails
SELECT to_timestamp(text, 'yyyy-MM-ddTHH') FROM texts;
-- fails
SELECT make_timestamp(y, m, d, h, i, s, 'Nowhere/Land') FROM parts;

-- Each engine reads one of these. Times are compared as text, which pyspark does not move to its own zone.
SET spark.sql.session.timeZone=America/Los_Angeles;
SET hive.local.time.zone=America/Los_Angeles;
SELECT text, string(to_timestamp(text)), string(to_timestamp_ntz(text)), string(to_timestamp(text, "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX")),
  to_json(array(to_timestamp(text))), unix_millis(to_timestamp(text)), string(from_json(concat('["', text, '"]'), 'array<timestamp>')[0])
FROM texts WHERE text LIKE '2024-03-01_07:08:09%' OR text = '2024';
SELECT string(to_timestamp(1700000000)), string(timestamp_millis(1)), string(make_timestamp(2024, 7, 1, 0, 0, 0, 'UTC')),
  string(make_timestamp(2024, 7, 1, 0, 0, 0)), string(from_json('[0]', 'array<timestamp>')[0]), to_json(array(DATE '2024-07-01'));
