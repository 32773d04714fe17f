# Rows 3 and 4 are NaNs of opposite signs.
statement ok
CREATE TABLE stored (id INT, d DOUBLE);
INSERT INTO stored VALUES (1, '-0.0'), (2, '0.0'), (3, 'NaN'), (4, 'NaN'), (5, 'Infinity'), (6, '-Infinity'), (7, '1'), (8, NULL);
CREATE VIEW signed AS SELECT id, if(id = 4, -d, d) AS d FROM stored;
CREATE TABLE t STORED AS ORC AS SELECT id, d, CAST(d AS FLOAT) AS f FROM signed
