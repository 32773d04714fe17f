"""A web shop's tables, with skewed keys, string ids and NULLs, and the jobs of hive_jobs.sql that run on them."""

import re
from dataclasses import dataclass
from pathlib import Path

MACROS = [
    "CREATE OR REPLACE MACRO draw(i, salt) AS (hash(hash(i) // 2 + salt) % 1000000007) / 1000000007.0",
    "CREATE OR REPLACE MACRO pick(i, salt, n) AS floor(draw(i, salt) * n)::BIGINT",
    "CREATE OR REPLACE MACRO skewed(i, salt, n) AS floor(pow(draw(i, salt), 4) * n)::BIGINT",
    "CREATE OR REPLACE MACRO mostly(i, salt, value) AS CASE WHEN draw(i, salt) > 0.05 THEN value END",
    "CREATE OR REPLACE MACRO user_name(n) AS 'u-' || left(md5(n::STRING), 14)",
]

CLICKS = """
SELECT i AS id, mostly(i, 1, user_name(visitor)) AS user_id,
  's' || lpad((visitor * 40 + i * 30 // {clicks})::STRING, 10, '0') AS session_id, ts,
  strftime(make_timestamp(ts * 1000000), '%Y-%m-%d') AS dt,
  strftime(make_timestamp(ts * 1000000), '%Y-%m-%d %H:%M:%S') AS logged_at,
  ['view', 'scroll', 'search', 'cart', 'buy', 'share'][1 + skewed(i, 2, 6)] AS kind,
  mostly(i, 3, chr((65 + country // 8)::INT) || chr((65 + country % 8)::INT)) AS country,
  ['phone', 'desktop', 'tablet', 'tv'][1 + skewed(i, 4, 4)] AS device, page::INT AS page_id,
  'https://shop.example/c' || page % 40 || '/item-' || page || '?ref=r' || page % 7 AS url,
  'Mozilla/5.0 (Model ' || agent % 23 || ') Engine/537.36 ' || ['Chrome', 'Firefox', 'Safari'][1 + agent % 3]
    || '/' || 60 + agent // 3 || '.0' AS user_agent,
  CASE WHEN draw(i, 5) < 0.15 THEN 'how to find thing ' || skewed(i, 6, {users}) ELSE '' END AS phrase,
  (hash(visitor) % 4000000000)::BIGINT AS ip, mostly(i, 7, skewed(i, 8, 60000))::INT AS duration,
  CASE WHEN draw(i, 9) < 0.3 THEN pick(i, 10, 50000) / 100 END::DECIMAL(12,2) AS amount,
  mostly(i, 11, draw(i, 12)) AS score,
  '{{"ab":"v' || pick(i, 13, 4) || '","pos":' || pick(i, 14, 50) || ',"geo":{{"city":"c' || skewed(i, 15, 900)
    || '"}},"rid":' || i || '}}' AS payload,
  't' || skewed(i, 16, 300) || ',t' || pick(i, 17, 300) || ',t' || pick(i, 18, 20) AS tags
FROM (SELECT i, skewed(i, 19, {users}) AS visitor, 1704067200 + i * 2592000 // {clicks} + pick(i, 20, 60) AS ts,
  skewed(i, 21, 50000) AS page, skewed(i, 22, 60) AS country, skewed(i, 23, 200) AS agent FROM range({clicks}) r(i))
"""

TABLES = {
    "clicks": CLICKS,
    "users": """SELECT user_name(i) AS user_id, 'Name ' || i AS name, mostly(i, 1, 18 + pick(i, 2, 60))::INT AS age,
        ['free', 'plus', 'team'][1 + skewed(i, 3, 3)] AS plan, (DATE '2020-01-01' + pick(i, 4, 1400)::INT) AS joined
        FROM range({users}) r(i)""",
    "pages": """SELECT i::INT AS page_id, 'Title of page ' || i AS title, 'section ' || skewed(i, 1, 30) AS section
        FROM range(45000) r(i)""",
    "networks": """SELECT i * 200000 AS first_ip, i * 200000 + pick(i, 1, 200000) AS last_ip,
        'provider ' || skewed(i, 2, 50) AS provider FROM range(20000) r(i)""",
    "campaigns": """SELECT 'campaign ' || i AS campaign, 1704067200 + pick(i, 1, 2592000) AS starts,
        starts + pick(i, 2, 20000) AS ends FROM range(300) r(i)""",
    "orders": """SELECT i AS order_id, pick(i, 1, {clicks}) AS click_id, user_name(skewed(i, 2, {users})) AS user_id,
        (pick(i, 3, 90000) / 100)::DECIMAL(12,2) AS total, ['paid', 'sent', 'back'][1 + skewed(i, 4, 3)] AS status
        FROM range({clicks} // 3) r(i)""",
}


def rows(table: str, scale: float) -> str:
    return TABLES[table].format(clicks=int(6_000_000 * scale), users=int(600_000 * scale))


@dataclass(frozen=True)
class HiveJob:
    suite: str
    name: str
    sql: str
    in_duckdb: str | None


def jobs() -> list[HiveJob]:
    found = []
    text = Path(__file__).with_name("hive_jobs.sql").read_text()
    for suite, name, body in re.findall(r"^-- (\w+): ([\w-]+)\n(.*?)(?:\n\n|\Z)", text, re.MULTILINE | re.DOTALL):
        sql, _, in_duckdb = body.partition("\n-- DuckDB\n")
        found.append(HiveJob(suite, name, sql.strip(), in_duckdb.strip() or None))
    return found
