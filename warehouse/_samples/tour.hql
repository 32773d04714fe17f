-- A tour of combdb. Run it from the project's folder; it keeps to the database `tour`.
CREATE DATABASE IF NOT EXISTS tour;
DROP DATABASE tour CASCADE;
CREATE DATABASE tour;
USE tour;

-- A table is a folder, and LOAD DATA copies a file into it. The 5,000 users are made up.
CREATE TABLE users (name STRING, age INT, country STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
LOAD DATA LOCAL INPATH 'warehouse/_samples/users.csv' INTO TABLE users;
SELECT country, count(*), round(avg(age), 1) FROM users GROUP BY country ORDER BY country;

-- The session's settings choose the codec of text files.
SET hive.exec.compress.output=true;
SET mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec;
CREATE TABLE users_gzip AS SELECT * FROM users;
SET mapred.output.compression.codec=bzip2;
CREATE TABLE users_bzip2 AS SELECT * FROM users;
SET mapred.output.compression.codec=snappy;
CREATE TABLE users_snappy AS SELECT * FROM users;

-- ORC and Parquet take theirs from the table.
CREATE TABLE users_orc STORED AS ORC AS SELECT * FROM users;
CREATE TABLE users_parquet STORED AS PARQUET TBLPROPERTIES ('parquet.compression'='ZSTD') AS SELECT * FROM users;
dfs -du -h /user/hive/warehouse/tour.db;

-- Each file has its own codec, so one table can mix them.
CREATE TABLE mixed (name STRING, age INT);
INSERT INTO mixed VALUES ("Alice", 20);
SET mapred.output.compression.codec=zstd;
INSERT INTO mixed VALUES ("Bob", 25);
SET hive.exec.compress.output=false;
INSERT INTO mixed VALUES ("Carol", 30);
SHOW FILES IN mixed;
SELECT * FROM mixed;

-- A query reads only the partitions and columns that it needs: compare `HDFS Read` with the sizes above.
CREATE TABLE by_country PARTITIONED BY (country) STORED AS ORC AS SELECT * FROM users;
EXPLAIN SELECT count(*) FROM by_country WHERE country = 'jp' AND age > 60;
SELECT count(*) FROM by_country WHERE country = 'jp' AND age > 60;
