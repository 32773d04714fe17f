CREATE TABLE t AS
SELECT 1 id, true yes, 1Y tiny, 2S small, 3L big, 1.1F single, 2.5D wide, CAST(1.5 AS DECIMAL(10, 2)) exact, 'a "b" \\ / é\n\t\u001f\\u001f' text,
  CAST('bytes' AS BINARY) bytes, DATE '2024-02-29' day, TIMESTAMP '2024-02-29 01:02:03.456789' moment, array(1, NULL) list,
  map('k', array('v'), 'n', NULL) lookup, named_struct('x', 1, 'y', CAST(NULL AS STRING)) pair
UNION ALL SELECT 2, false, -127Y, -1S, 9223372036854775807L, CAST('NaN' AS FLOAT), 1e21D, 0, '', CAST('' AS BINARY), DATE '1900-01-01',
  TIMESTAMP '1969-12-31 23:59:59', slice(array(1), 2, 0), map('"', array(CAST(NULL AS STRING))), named_struct('x', CAST(NULL AS INT), 'y', 'y')
UNION ALL SELECT 3, NULL, NULL, NULL, NULL, NULL, CAST('-Infinity' AS DOUBLE), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL;

SELECT id, to_json(struct(*)), to_json(list), to_json(lookup), to_json(pair), to_json(array(pair, NULL)), to_json(struct(id, t.pair.x, id + 1)),
  to_json(named_struct('userId', id, 'In', named_struct('aB', text))), to_json(struct(id AS theId, yes)), to_json(map(id, day)),
  to_json(pair, map('ignoreNullFields', 'false')), to_json(transform(list, x -> named_struct('X', x))),
  to_json(struct(day, moment), map('dateFormat', 'dd/MM/yyyy', 'timestampFormat', 'yyyy.MM.dd HH:mm')),
  to_json(struct(moment), map('timeZone', 'Asia/Kolkata')) FROM t;
SELECT to_json(collect_list(struct(id, yes))) FROM t WHERE id = 1;
SELECT to_json(array(CAST(0 AS DECIMAL(20, 10)), 0.0000001, 0.000001, -0.000000125, 100)), to_json(array(1e-4D, 1e7D, 100D, -0D)), to_json(array()),
  to_json(named_struct('a', NULL)), to_json(map(true, 1.50BD > 1)), to_json(CAST(NULL AS ARRAY<INT>));
SELECT id, from_json(to_json(struct(*)), 'id INT, yes BOOLEAN, tiny BYTE, small SHORT, big LONG, single FLOAT, wide DOUBLE, exact DECIMAL(10,2),
  text STRING, bytes BINARY, day DATE, moment TIMESTAMP, list ARRAY<INT>, lookup MAP<STRING, ARRAY<STRING>>, pair STRUCT<x: INT, y STRING>'),
  from_json(to_json(pair), 'map<string, string>') FROM t;

CREATE TABLE members AS SELECT explode(array('1', '-1', '300', '3000000000', '99999999999999999999', '1.0', '1.255', '1e2', 'true', 'null', '"1.0"', '"1,000.5"', '""', '"x"',
  '"NaN"', '"-INF"', '"true"', '"YQ=="', '"\\u00e9\\n"', '"2024-03"', '"2024-03-01"', '"2024-02-30"', '"2024-03-01T01:02:03.5+01:00"', '"01/03/2024"',
  '[]', '[1, null]', '[1.50, "a"]', '{}', '{"a": 1, "b": [1 , 2]}', '{"a": "x", "b": 2}', '[{"a": 1}, {"a": "x"}, null]', '{"A": 1}', "'single \" \\' '")) AS member;
SELECT member, from_json(json, 'v BOOLEAN').v, from_json(json, 'v TINYINT').v, from_json(json, 'v INT, w INT'), from_json(json, 'v BIGINT').v,
  from_json(json, 'v FLOAT').v, from_json(json, 'v DOUBLE').v, from_json(json, 'v DECIMAL(6,2)').v, from_json(json, 'v STRING').v,
  from_json(json, 'v DATE').v, from_json(json, 'v DATE', map('dateFormat', 'dd/MM/yyyy')).v,
  from_json(json, 'v ARRAY<INT>').v, from_json(json, 'v ARRAY<STRING>').v, from_json(json, 'v MAP<STRING,STRING>').v, from_json(json, 'v MAP<STRING,INT>').v,
  from_json(json, 'v STRUCT<a: INT, b: STRING>').v, from_json(json, 'v ARRAY<STRUCT<a: INT>>').v
FROM (SELECT member, concat('{"w": 7, "v": ', member, '}') json FROM members) u;
SELECT member, from_json(json, 'v TIMESTAMP').v, from_json(json, 'v TIMESTAMP', map('timestampFormat', 'dd/MM/yyyy', 'timeZone', 'Asia/Tokyo')).v,
  from_json(json, 'v BINARY').v
FROM (SELECT member, concat('{"v": ', member, '}') json FROM members) u;

CREATE TABLE documents AS SELECT explode(array(NULL, '', '  ', 'null', '1', '"a"', 'junk', '{', '{"a": 1', '{"a": 1,}', '{"a": 1} junk', ' {"a": 1}{"a": 2}', '{a: 1}', "{'a': 1}",
  '{"a": 01}', '{"a": 1, "b": "\\q"}', '{"a": 1, "b": "\n"}', '{"a": 1, "c": NaN}', '{"\\u0061": 1}', '{"a": "x", "b": "y"}', '{"b": {"a": 1}}', '{}', '[]', '[1, 2]', '[1, "x"]',
  '[{"a": 1}]', '[{"a": 1}, 2]', '[{"a": "x", "b": "y"}]', '[null]')) AS json;
SELECT json, from_json(json, 'a INT, b STRING'), from_json(json, 'array<int>'), from_json(json, 'array<struct<a:int,b:string>>'), from_json(json, 'map<string,int>') FROM documents;
SELECT from_json('{"aB": 1, "ab": 2, "c d": 3}', 'aB INT, `c d` INT').aB, from_json('{"a": 1, "a": 2}', 'struct<a:int>'), from_json(NULL, 'a INT'),
  from_json('[{"statusCode": "6"}]', 'array<struct<statusCode:string, n:int>>')[0].statusCode, from_json('{"a": 1}', 'a INT', map('MODE', 'failfast'));
SELECT explode(from_json('{"a": 1, "b": {"c": null}}', 'map<string, string>')) AS (k, v);

-- fails
SELECT from_json(json, 'a INT', map('mode', 'FAILFAST')) FROM documents;
-- fails
SELECT from_json(json, 'a INT', map('mode', 'DROPMALFORMED')) FROM documents;
-- fails
SELECT from_json(json, 'int') FROM documents;
-- fails
SELECT from_json(json, 'map<int,int>') FROM documents;
-- fails
SELECT from_json(json, json) FROM documents;
-- fails
SELECT to_json(id) FROM t;
