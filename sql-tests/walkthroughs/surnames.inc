# 100,000 lines of one of 1,000 surnames and an age, in ${test.tmp}/users/000000_0.
statement ok
INSERT OVERWRITE LOCAL DIRECTORY '${test.tmp}/users' ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
SELECT concat(
    split('Al Bar Car Dun Fitz Har Mac Nor Rob Wil', ' ')[name % 10],
    split('a ber d en field in l o ring we', ' ')[name div 10 % 10],
    split('by er ford ley man s son ton wood y', ' ')[name div 100]), age
FROM (
  SELECT CAST(crc32(md5(concat('n', pos))) % 1000 AS INT) AS name, crc32(md5(concat('a', pos))) % 101 AS age
  FROM (SELECT posexplode(split(space(99999), ' ')) AS (pos, blank)) numbers
) drawn
