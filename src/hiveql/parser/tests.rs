//! Tests of the grammar as a whole. Most compare two spellings, since equal trees are equal whatever their positions.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::ast::*;

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn statement(text: &str) -> Statement {
    parse_statement(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn error(text: &str) -> String {
    parse_statement(text).unwrap_err().to_string()
}

#[test]
fn precedence_is_hives() {
    for (plain, bracketed) in [
        ("a or b and not c = d", "a or (b and (not (c = d)))"),
        ("a | b & c || d + e * f ^ -g", "a | (b & (c || (d + (e * (f ^ (-g))))))"),
        ("a - b - c div d % e", "(a - b) - ((c div d) % e)"),
        ("a = b < c", "a = (b < c)"),
        ("a + 1 > b is not null", "((a + 1) > b) is not null"),
        ("a is null = b is null", "(a is null) = (b is null)"),
        ("a between 1 and b + 1 and c", "(a between 1 and (b + 1)) and c"),
        ("a is distinct from b + 1 and c", "(not (a <=> (b + 1))) and c"),
        ("-a.b[0].c", "-(((a.b)[0]).c)"),
        ("not a in (1) = b", "not ((a in (1)) = b)"),
    ] {
        assert_eq!(parse_expression(plain).unwrap(), parse_expression(bracketed).unwrap(), "{plain}");
    }
}

#[test]
fn keyword_forms_are_calls() {
    for (keywords, calls) in [
        ("A == 1 AND b != 2 AND !c", "a = 1 and (`B` <> 2 and not(c))"),
        ("a || b || c", "concat(a, b, c)"),
        ("a not regexp b", "not rlike(a, b)"),
        ("a ! between 1 and 2", "not `between`(a, 1, 2)"),
        ("a ilike all ('x')", "likeall(lower(a), lower('x'))"),
        ("a not like any ('x', 'y')", "not likeany(a, 'x', 'y')"),
        ("a is not true", "isnottrue(a)"),
        ("(a, b)", "struct(a, b)"),
        ("extract(week from a)", "weekofyear(a)"),
        ("floor(a to days)", "floor_day(a)"),
        ("trim(leading 'x' from a)", "ltrim(a, 'x')"),
        ("substring(a from 1 for 2)", "substring(a, 1, 2)"),
        ("current_date", "current_date()"),
        ("int(a)", "cast(a as integer)"),
        ("a + 1 days - ('1-2') year to month", "a + interval 1 day - interval ('1-2') year to month"),
        (
            "f(a ignore nulls) over (cluster by b rows 1 preceding)",
            "f(a) ignore nulls over (partition by (b) order by b asc rows between 1 preceding and current row)",
        ),
    ] {
        assert_eq!(parse_expression(keywords).unwrap(), parse_expression(calls).unwrap(), "{keywords}");
    }
}

#[test]
fn spellings_of_one_statement() {
    for (left, right) in [
        ("from t select /*+ mapjoin(t) */ a b where c limit 2, 3", "select a as b from t where c limit 3 offset 2;"),
        (
            "from t insert into u select a lateral view f(b) v as c",
            "insert into table u select a from t lateral view f(b) v as c",
        ),
        ("select a from t cluster by (a, b)", "select a from t distribute by a, b sort by (a asc, b)"),
        ("select 1 from t group by rollup (a, b)", "select 1 from t group by a, b with rollup"),
        (
            "select 1 from t group by grouping sets (a, (a, b), ())",
            "select 1 from t group by a, b grouping sets ((a), (a, b), ())",
        ),
        ("select * from a, b cross join c", "select * from (a join b) inner join c"),
        ("select * from table(values (1)) t (a)", "select * from ((values (1))) as t (a)"),
        ("(select 1) order by 1", "select 1 order by 1"),
        ("select 1 union select 2 intersect select 3", "(select 1 union distinct select 2) intersect (select 3)"),
        ("from t map a using 'cat' as b, c int", "select transform (a) using 'cat' as (b string, c int) from t"),
        (
            "select d.t.*, date, user, interval limit from `d.t`",
            "select t.*, `date`, `user`, `interval` as `limit` from d.t",
        ),
        (
            "create transactional table t (a int) stored as orc comment 'c'",
            "create table t (a int) comment 'c' stored as ORC tblproperties ('transactional'='true')",
        ),
        ("alter table t recover partitions", "msck repair table t add partitions"),
        ("update t x set x.a = default", "update t as x set a = DEFAULT"),
        ("desc formatted t c.$ELEM$ partition (p=-1)", "describe formatted t partition (p=-1) c.$elem$"),
    ] {
        assert_eq!(statement(left), statement(right), "{left}");
    }
}

#[test]
fn parentheses_hold_queries_or_expressions() {
    assert!(matches!(parse_expression("((select 1) + 1)"), Ok(Expr::Call(_))));
    assert!(matches!(parse_expression("((select 1) union (select 2))"), Ok(Expr::Subquery(_))));
    assert!(matches!(parse_expression("a in ((select 1), 2)"), Ok(Expr::InList { .. })));
    assert!(matches!(parse_expression("(map(1, 2))[1]"), Ok(Expr::Index { .. })));
    assert!(matches!(parse_expression("a != all (select 1)"), Ok(Expr::Quantified { all: true, .. })));
    assert!(matches!(parse_query("(select 1 limit 1) limit 2").unwrap().body, QueryBody::Nested(_)));
}

#[test]
fn a_multi_insert_shares_its_source() {
    let text = "with c as (select 1) from c insert into a select * insert overwrite local directory 'd' select 2";
    let Statement::Insert(insert) = statement(text) else { panic!() };
    assert_eq!((insert.with.len(), insert.from.is_some(), insert.branches.len()), (1, true, 2));
    assert!(matches!(insert.branches[1].target, InsertTarget::Directory { local: true, .. }));
}

#[test]
fn stored_nodes_keep_their_text() {
    let Statement::CreateView(view) = statement("create view v as /* a */ SELECT 'é' -- b\nFROM t -- c") else {
        panic!()
    };
    assert_eq!(view.query.text, "SELECT 'é' -- b\nFROM t");
    let text = "create table t (a int default -1 not null disable comment 'c', check int, check (a > 0))";
    let Statement::CreateTable(table) = statement(text) else { panic!() };
    let described = table.constraints.iter().map(|constraint| match &constraint.kind {
        ConstraintKind::Default(value) | ConstraintKind::Check(value) => value.text.clone(),
        kind => format!("{kind:?} {}", constraint.enabled),
    });
    assert_eq!(described.collect::<Vec<_>>(), ["-1", "NotNull false", "a > 0"]);
}

#[test]
fn nodes_know_their_positions() {
    let place = |text| parse_expression(text).unwrap().position().unwrap().to_string();
    assert_eq!(place("'é' * (2)\n  + b"), "2:2");
    assert_eq!(place("(\n`a`.b)"), "2:0");
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, message) in [
        ("selec 1", "line 1:0 cannot recognize input near 'selec' '1' '<EOF>': expected a statement"),
        ("select 1 +\nfrom t", "line 2:0 cannot recognize input near 'from' 't' '<EOF>': expected an expression"),
        ("select a between 1", "line 1:18 cannot recognize input near '<EOF>': expected the rest of the condition"),
        ("select cast(a as decimal(3,4))", "line 1:27 this DECIMAL's scale must be from 0 to 3"),
        ("insert into t values (1), (2, 3)", "line 1:26 this row has 2 values, and the first has 1"),
        ("create index i on table t (a)", "line 1:0 CREATE INDEX is not supported"),
        ("create table t (a int) stored by 'x'", "line 1:23 STORED BY is not supported for x, but only for ICEBERG"),
        ("show roles", "line 1:5 SHOW ROLES is not supported"),
        ("select * from a natural join b", "line 1:16 NATURAL JOIN is not supported: name the columns with USING"),
        (
            "merge into t using s on a when matched then delete when matched then update set a = 1",
            "line 1:51 the first of two WHEN MATCHED clauses needs an AND condition",
        ),
    ] {
        assert_eq!(error(text), message);
    }
}

#[test]
fn large_statements_are_flat() {
    let Ok(Expr::Or(terms)) = parse_expression(&vec!["a = 1 + 1"; 5_000].join(" or ")) else { panic!() };
    assert_eq!(terms.len(), 5_000);
    let QueryBody::Values(rows) =
        parse_query(&format!("values {}", vec!["(1 + 1, 'a')"; 10_000].join(","))).unwrap().body
    else {
        panic!()
    };
    assert_eq!(rows.len(), 10_000);
    let QueryBody::SetOperation { inputs, .. } =
        parse_query(&vec!["select 1 + 1"; 3_000].join(" union all ")).unwrap().body
    else {
        panic!()
    };
    assert_eq!(inputs.len(), 3_000);
    assert!(parse_expression(&vec!["t.a"; 2_000].join(" + ")).is_ok());
}

#[test]
fn deep_statements_are_refused() {
    let repeated = |start: &str, part: &str| format!("{start} {}", part.repeat(5_000));
    for (start, part) in [
        ("select", "("),
        ("select", "- "),
        ("select", "not "),
        ("select", "f("),
        ("select", "a in ("),
        ("", "("),
        ("select", "(select "),
        ("select * from", "("),
        ("select cast(a as", "array<"),
        ("select", "case when "),
    ] {
        assert!(error(&repeated(start, part)).contains("nested more than 200 deep"), "{part}");
    }
    for (start, part) in [
        ("select a", "+ a "),
        ("select a", "div a "),
        ("select a", ".b"),
        ("select * from t", ", t"),
        ("select 1", "union select 1 except select 1 "),
    ] {
        assert!(error(&repeated(start, part)).contains("more than 2500"), "{part}");
    }
}

fn any_type() -> impl Strategy<Value = HiveType> {
    let primitive = || {
        prop_oneof![
            prop::sample::select(vec![
                HiveType::Int,
                HiveType::Void,
                HiveType::TimestampLocalTz,
                HiveType::IntervalDayTime
            ]),
            (1..=38u8).prop_map(|precision| HiveType::decimal(precision, precision / 2)),
            (1..=255u32).prop_map(HiveType::Char),
        ]
    };
    primitive().prop_recursive(3, 12, 3, move |inner| {
        let field =
            ("[a-zA-Z0-9_]{1,4}|from", inner.clone()).prop_map(|(name, ty)| combdb_types::Column::new(name, ty));
        prop_oneof![
            inner.clone().prop_map(HiveType::array),
            (primitive(), inner.clone()).prop_map(|(key, value)| HiveType::map(key, value)),
            prop::collection::vec(field, 0..3).prop_map(HiveType::Struct),
            prop::collection::vec(inner, 1..3).prop_map(HiveType::Union),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn types_read_back(ty in any_type()) {
        prop_assert_eq!(parse_type(&ty.to_string()).unwrap(), ty);
    }

    #[test]
    fn damaged_statements_fail_inside_their_text(cut in 0..260usize, length in 0..9usize, junk in "[ -~é]{0,3}") {
        let text = "with c as (select a[0].b, f(distinct *) over (order by 1.5e3 rows 1 preceding) from t tablesample (1k) \
                    x) from c left join (values (1, '\\u00e9')) v on a not in (select 1) insert into u partition (p=1) \
                    select case when a like any ('x') then interval 1 day end limit 1";
        let damaged = format!("{}{junk}{}", &text[..cut], &text[cut + length..]);
        if let Err(error) = parse_statement(&damaged) {
            prop_assert!(error.position.column as usize <= damaged.chars().count(), "{}", error);
        }
    }
}
