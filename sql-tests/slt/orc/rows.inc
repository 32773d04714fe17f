statement ok
CREATE VIEW numbers AS SELECT pos AS n FROM (SELECT posexplode(split(space(99999), ' ')) AS (pos, blank)) t
