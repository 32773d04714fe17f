statement ok
CREATE TABLE emp (id INT, name STRING, dept INT, pay INT);
INSERT INTO emp VALUES
  (1, 'ann', 10, 300), (2, 'bob', 10, 200), (3, 'cy', 20, 200), (4, 'di', 20, NULL), (5, 'ed', NULL, 100);
CREATE TABLE dept (dept INT, title STRING);
INSERT INTO dept VALUES (10, 'tools'), (20, 'toys'), (30, 'empty');
CREATE TABLE nobody (id INT)
