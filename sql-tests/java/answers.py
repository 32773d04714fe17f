"""Runs the same statements in Hive and in combdb, and compares what they print."""

from collections.abc import Iterator

from interop.engines import Steps, run_combdb, run_hive
from java.workspace import Workspace

PRIMITIVES = ["bo", "ti", "si", "bi", "f", "d", "de", "s", "vc", "ch", "dt", "ts"]
OVERLOADED = ["id", "ti", "bi", "f", "d", "de", "s", "dt", "ts"]
NESTED = ["a", "m", "st"]
HIVES = "org.apache.hadoop.hive.ql.udf"

SMALL = {
    "a UDF": "SELECT j_shout(s), j_shout(vc), j_shout(id), j_shout(j_shout('x')), j_shout(NULL) FROM t",
    "overloads": f"SELECT {', '.join(f'j_overloaded({it})' for it in OVERLOADED)} FROM t",
    "conversions and varargs": "SELECT j_overloaded(id, id, '2.5', ti), j_overloaded(vc, 1) FROM t",
    "plain Java classes": "SELECT j_lengths(a), j_later(ts), j_later(dt), j_later(CAST(id AS DECIMAL(5,2))) FROM t",
    "each type comes back": f"SELECT {', '.join(f'j_same({it})' for it in [*PRIMITIVES, *NESTED, 'u'])} FROM t",
    "bytes and intervals come back": "SELECT hex(j_same(bin)), j_same(TIMESTAMP '2010-01-01 00:00:00' - ts), "
    "j_same(INTERVAL '-1-2' YEAR TO MONTH), j_same(array(named_struct('q', m, 'r', array(dt)))) FROM t WHERE id > 1",
    "what a function sees": f"SELECT j_inspect({', '.join([*PRIMITIVES, *NESTED])}) FROM t",
    "constants": "SELECT j_inspect(id, 1, 2L, 'x', 1.5BD, 1 + 2, array(1, 2), map('a', 1), DATE '2020-01-02') FROM t",
    "a constant result": "SELECT j_inspect(id, j_shout('x')) FROM t",
    "a guard keeps rows away": "SELECT id, CASE WHEN s IS NOT NULL THEN j_careless(s) END, "
    "if(s IS NULL, 0, j_careless(s)) FROM t WHERE s IS NOT NULL AND j_careless(s) > 0 OR id = 3",
    "a key of a group": "SELECT j_shout(id % 2), count(*) FROM t GROUP BY j_shout(id % 2)",
    "a key of a join": "SELECT x.id, y.id FROM t x JOIN t y ON j_shout(x.id % 2) = j_shout(y.ti % 2)",
    "state": "SELECT id, j_counter(), j_counter() FROM t",
    "an added file": "SELECT max(j_read(concat('{folder}/greeting.txt', substr(id, 9)))) FROM t",
    "settings": "SELECT max(j_setting()) FROM t",
    "a UDTF": "SELECT j_count(id) FROM t",
    "a UDTF of constants": "SELECT j_count(2) AS (x, y)",
    "LATERAL VIEW": "SELECT id, v.n, v.label FROM t LATERAL VIEW j_range(ti) v",
    "LATERAL VIEW OUTER": "SELECT id, x, y FROM t LATERAL VIEW OUTER j_range(ti) v AS x, y WHERE id > 1",
    "rows from close()": "SELECT id, n, label FROM t LATERAL VIEW j_count(id) v",
    "two UDTFs": "SELECT id, v.n, w.n FROM t LATERAL VIEW j_range(id) v LATERAL VIEW j_range(v.n) w",
    "UDAFs": "SELECT j_summary(ti), j_summary(1), j_least(s, 2), j_least(id, 3) FROM t",
    "GROUP BY": "SELECT bo, j_summary(ti), j_least(dt, 1), count(*) FROM t GROUP BY bo HAVING j_summary(id) <> ''",
    "a UDAF of sorted rows": "SELECT bo, j_trail(id), j_trail(ti) FROM "
    "(SELECT * FROM t DISTRIBUTE BY bo SORT BY bo, id DESC) x GROUP BY bo",
    "dates before 1582": "SELECT j_later(CAST(concat('150', id, '-01-01') AS DATE)), "
    "j_inspect(CAST(concat('000', id, '-01-01') AS DATE)) FROM t",
    "ROLLUP": "SELECT bo, j_summary(id) FROM t GROUP BY bo WITH ROLLUP",
    "DISTINCT": "SELECT j_summary(DISTINCT id % 2), j_summary(DISTINCT ti), j_summary(si), count(DISTINCT bo) FROM t",
    "no rows": "SELECT j_least(s, 2) FROM t WHERE id > 9",
    "windows": "SELECT id, j_summary(ti) OVER (PARTITION BY bo), j_summary(id) OVER (ORDER BY id), "
    "j_least(id, 2) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM t",
    "the classes of built-ins": "SELECT own_upper(s), own_json('{\"a\":1}', '$.a'), e FROM t "
    "LATERAL VIEW own_explode(a) v AS e",
    "a class hides a built-in": "SELECT soundex(s) FROM t",
}

LARGE = {
    "many rows": "SELECT sum(hash(j_shout(s))), sum(j_careless(k)) FROM big",
    "guarded keys of joins": "SELECT count(*), sum(x.id + y.id) FROM big x LEFT JOIN big y "
    "ON x.n > 1 AND y.id < 5000 AND j_shout(x.s) = concat(upper(y.s), '!')",
    "a key in WHERE": "SELECT count(*), sum(x.id) FROM t, big x WHERE t.id > 1 AND j_shout(t.ti) = j_shout(x.id)",
    "many draws": "SELECT count(DISTINCT d) FROM (SELECT j_draw(k) AS d FROM big) x",
    "counting many rows": "SELECT sum(c * (id % 7)), max(c) FROM (SELECT id, j_counter() AS c FROM big) x",
    "sorted rows": "SELECT sum(r * (id % 7)), max(r) FROM "
    "(SELECT id, j_rank(k) AS r FROM (SELECT * FROM big DISTRIBUTE BY k SORT BY k, id DESC) x) y",
    "the first rows of each key": "SELECT count(*), sum(id) FROM "
    "(SELECT * FROM big DISTRIBUTE BY k SORT BY k, id DESC) x WHERE j_place(k) < 3",
    "a rank that is read twice": "SELECT count(*), sum(id * r), sum(r) FROM "
    "(SELECT id, j_rank(k) AS r FROM (SELECT * FROM big DISTRIBUTE BY k SORT BY k, id DESC) x) y WHERE r < 3",
    "many rows of a UDTF": "SELECT count(*), sum(v.n), count(label), sum(id) FROM big LATERAL VIEW j_range(big.n) v",
    "many rows of one call": "SELECT count(*), sum(n) FROM (SELECT j_count(100000)) x",
    "one close()": "SELECT * FROM (SELECT j_count(0) FROM big) x",
    "many sorted groups": "SELECT count(*), sum(hash(k, x)) FROM "
    "(SELECT k, j_trail(id) x FROM (SELECT * FROM big DISTRIBUTE BY k SORT BY k, id DESC) s GROUP BY k) g",
    "few groups": "SELECT n, j_summary(id), j_least(s, 3) FROM big GROUP BY n",
    "many groups": "SELECT count(*), sum(hash(x, y)) FROM "
    "(SELECT j_summary(n) x, j_least(k, 2) y FROM big GROUP BY s) g",
    "a large state": "SELECT size(j_least(concat(id, s, s, s, s), 1000000)) FROM big",
}

TEXTS = "'a+b%20c', '%E2%82%AC%e2%82', '%ED%A0%80%FF%C4%E3', '%', '%4', '%zz', '%-1%+1', '%+1', '-12', ' 1', '+ff'"
TEXTS += ", 'é/~*_', concat(chr(34), chr(92), '😀')"
REFLECTED = [
    "'java.net.URLDecoder', 'decode', x",
    *(
        f"'java.net.URL{it}r', '{it.lower()}', x, '{name}'"
        for it in ("Decode", "Encode")
        for name in ("utf-8", "ISO-8859-1")
    ),
    "'java.net.URLEncoder', 'encode', concat(x, '你'), 'GBK'",
    "'java.lang.Integer', 'parseInt', x",
    "'java.lang.Long', 'parseLong', x, 16",
    "'java.lang.String', 'valueOf', x",
    *(f"'org.apache.commons.codec.digest.DigestUtils', '{it}Hex', x" for it in ("md5", "sha1", "sha256", "sha512")),
]
NUMERIC = [
    *(f"'java.lang.Math', '{it}', d" for it in ["abs", "round", "floor", "ceil", "rint", "signum", "sqrt"]),
    *(f"'java.lang.Math', '{it}', {pair}" for it in ("max", "min") for pair in ("id, 2", "bi, 1L", "d, 0D")),
    "'java.lang.Math', 'round', f",
    "'java.lang.Math', 'abs', bi",
    "'java.lang.Math', 'floorMod', id, -3",
    "'java.lang.Math', 'pow', d, 2D",
    *(f"'java.lang.Integer', '{it}', -id" for it in ["toHexString", "toBinaryString", "toOctalString", "bitCount"]),
    "'java.lang.Long', 'toString', bi, 36",
    "'java.lang.Long', 'toHexString', bi",
    "'java.lang.String', 'isEmpty'",
]
OF_VALUES = [
    *(f"s, '{it}'" for it in ["length", "isEmpty", "toUpperCase", "trim"]),
    *(f"s, '{it}', 'l'" for it in ["equals", "concat", "contains", "startsWith", "endsWith", "indexOf", "lastIndexOf"]),
    "s, 'replace', 'l', 'L'",
    "concat(s, 'xyz'), 'substring', 1, 3",
    *(f"{column}, '{it}'" for column in ("bi", "d") for it in ["toString", "intValue", "longValue", "doubleValue"]),
]


def calls(function: str, lists: list[str]) -> str:
    return ", ".join(f"{function}({arguments})" for arguments in lists)


REFLECTIONS = {
    "reflect on text": f"SELECT {calls('reflect', REFLECTED)} FROM (SELECT explode(array({TEXTS}, NULL)) AS x) e",
    "reflect on numbers": f"SELECT {calls('java_method', NUMERIC)} FROM t",
    "reflect2": f"SELECT {calls('reflect2', OF_VALUES)} FROM t",
}

DIVIDED = ["SET combdb.execution.batch.rows=3", "SET combdb.execution.partitions=3", "SET combdb.execution.spill=true"]
SPILLED = [
    "SET combdb.execution.batch.rows=4096",
    "SET combdb.execution.partitions=3",
    "SET combdb.execution.spill=true",
]


def check(workspace: Workspace) -> Iterator[tuple[str, str | None]]:
    """Yields each check's name, and what is wrong."""
    own = {"own_upper": "generic.GenericUDFUpper", "own_json": "UDFJson", "own_explode": "generic.GenericUDTFExplode"}
    setup = [
        workspace.small_table(),
        workspace.large_table(150_000),
        *workspace.declarations(),
        *(f"CREATE TEMPORARY FUNCTION {name} AS '{HIVES}.{class_name}'" for name, class_name in own.items()),
        "CREATE TEMPORARY FUNCTION soundex AS 'example.Scalars$Shout'",
        "SET example.greeting=hello",
    ]

    def steps(queries: dict[str, str], way: str = "", settings: list[str] | None = None) -> Steps:
        texts = {name: query.replace("{folder}", str(workspace.folder)) for name, query in queries.items()}
        return {name + way: [*(settings or []), text] for name, text in texts.items()}

    usual = {"setup": setup} | steps(SMALL | REFLECTIONS | LARGE)
    hive = run_hive(usual, workspace.folder)
    others = steps(SMALL, ", divided", DIVIDED) | steps(LARGE, ", spilled", SPILLED)
    for name, found in run_combdb(usual | others, workspace.folder).items():
        expected = hive[name.removesuffix(", divided").removesuffix(", spilled")]
        # Hive's reflect reports each exception.
        rows = sorted(row for row in expected.rows if not row.startswith("UDFReflect evaluate"))
        if expected.error or (not rows and name != "setup"):
            yield name, f"Hive says {expected.error}"
        else:
            yield name, found.error or (None if sorted(found.rows) == rows else f"{found.rows} in place of {rows}")
