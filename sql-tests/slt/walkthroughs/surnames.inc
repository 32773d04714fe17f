# 100,000 lines of one of 1,000 surnames and an age, in ${test.tmp}/users/000000_0.
statement ok
INSERT OVERWRITE LOCAL DIRECTORY '${test.tmp}/users' ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
SELECT initcap(translate(substr(md5(CAST(name AS STRING)), 1, 5 + name % 4), '0123456789', 'hilmnorsty')), age
FROM (
  SELECT CAST(crc32(md5(concat('n', pos))) % 1000 AS INT) AS name, crc32(md5(concat('a', pos))) % 101 AS age
  FROM (SELECT posexplode(split(space(99999), ' ')) AS (pos, blank)) numbers
) drawn
