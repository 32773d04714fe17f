CREATE TEMPORARY VIEW v AS SELECT * FROM VALUES
  (1, 'a,b', TIMESTAMP '2020-01-02 03:04:05.678', 2.25D, true, DATE '2020-01-01', 'mon'), (2, 'c\\\\d\\', NULL, NULL, NULL, NULL, 'mon'),
  (3, NULL, NULL, 1e10D, false, NULL, 'tue'), (4, 'say "c\\d"', NULL, NULL, NULL, NULL, 'tue'), (5, 'x\ty', NULL, NULL, NULL, NULL, 'wed')
  AS t (id, s, ts, d, b, dt, day);

-- The lines that each format writes.
INSERT OVERWRITE DIRECTORY '${folder}/csv' USING csv OPTIONS (header true) SELECT /*+ COALESCE(1) */ * FROM v;
INSERT OVERWRITE DIRECTORY '${folder}/tsv' USING csv OPTIONS ('sep' '\t', 'nullValue' 'NA', 'emptyValue' '', 'compression' 'gzip')
SELECT id, s, ts, '' FROM v;
INSERT OVERWRITE DIRECTORY '${folder}/json' USING json OPTIONS (timestampFormat 'yyyy/MM/dd HH') SELECT *, array(id, NULL) a, map('k', d) m FROM v;
INSERT OVERWRITE DIRECTORY '${folder}/text' USING text SELECT s FROM v;
CREATE TABLE csv_lines USING text LOCATION '${folder}/csv';
CREATE TABLE tsv_lines USING text LOCATION '${folder}/tsv';
CREATE TABLE json_lines USING text LOCATION '${folder}/json';
CREATE TEMPORARY VIEW text_lines USING text OPTIONS (path '${folder}/text');
SELECT value FROM csv_lines ORDER BY value;
SELECT value FROM tsv_lines ORDER BY value;
SELECT value FROM json_lines ORDER BY value;
SELECT value FROM text_lines ORDER BY value;

-- And what is read from them.
CREATE TEMPORARY VIEW inferred USING csv OPTIONS (path '${folder}/csv', header 'true', inferSchema 'true');
SELECT id, s, unix_timestamp(ts), d, b, dt FROM inferred ORDER BY id;
CREATE TEMPORARY VIEW strings USING csv OPTIONS (path '${folder}/tsv', delimiter '\t', nullValue 'NA');
SELECT _c0, _c1, _c2 FROM strings ORDER BY _c0;
SELECT id, s, a FROM json.`${folder}/json` ORDER BY id;

CREATE TABLE p (id LONG, day STRING, at TIMESTAMP_NTZ) USING parquet OPTIONS (compression 'gzip') PARTITIONED BY (day);
INSERT INTO p SELECT id, CAST(ts AS TIMESTAMP_NTZ), day FROM v;
SELECT * FROM p ORDER BY id;
SET spark.sql.sources.partitionOverwriteMode=dynamic;
INSERT OVERWRITE TABLE p SELECT 7, NULL, 'mon';
SELECT * FROM p ORDER BY id;
SET spark.sql.sources.partitionOverwriteMode=static;
INSERT OVERWRITE TABLE p SELECT 8, NULL, 'tue';
SELECT * FROM p ORDER BY id;

CREATE DATABASE kept;
USE kept;
CREATE TABLE o USING orc AS SELECT id, array(s, day) words FROM v;
CREATE OR REPLACE TEMP VIEW o AS SELECT id * 10 AS id, words FROM kept.o;
WITH c (SELECT id, posexplode(words) AS (n, word) FROM o) SELECT n + 1 AS place, count(word), max(id) FROM c GROUP BY place ORDER BY place;
-- fails
CREATE OR REPLACE TEMP VIEW o AS SELECT * FROM o;
-- fails
CREATE VIEW lasting AS SELECT * FROM o;
DROP VIEW o;
SELECT max(id) FROM o;
SELECT id, left(s, id - 2), right(s, id - 2), right('é日本', id), position('b' IN s), position('d', s, 2) FROM v ORDER BY id;
