//! In the SQL that both know, our parser finds the structure that sqlparser does.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, visit_expressions_mut};
use sqlparser::dialect::HiveDialect;
use sqlparser::parser::Parser;

use crate::random::{Grammar, cases, expand};

const SQL: &Grammar = &[
    (
        "<query>",
        &[
            "<select>",
            "<select> UNION ALL <select>",
            "WITH w AS (<query>) <select>",
            "<select> ORDER BY <value> DESC, <value> LIMIT 3",
        ],
    ),
    (
        "<select>",
        &[
            "SELECT <value> FROM <table>",
            "SELECT DISTINCT <value> x, <test> AS y FROM <table> WHERE <test>",
            "SELECT count(*) FROM <table> GROUP BY <value>, <value> HAVING <test>",
        ],
    ),
    ("<table>", &["t", "db.t u", "(<query>) s", "<table> JOIN t ON <test>", "<table> LEFT OUTER JOIN t v ON <test>"]),
    (
        "<test>",
        &[
            "<value> <comparison> <value>",
            "<test> AND <test>",
            "<test> OR <test>",
            "NOT <test>",
            "(<test>)",
            "<value> IS NOT NULL",
            "<value> NOT BETWEEN <value> AND <value>",
            "<value> IN (<value>, <value>)",
            "<value> LIKE 'a%'",
            "EXISTS (<select>)",
        ],
    ),
    (
        "<value>",
        &[
            "<atom>",
            "<value> <operator> <value>",
            "<value> <operator> <value> <operator> <value>",
            "- <value>",
            "(<value>)",
            "f(<value>, <test>)",
            "CAST(<value> AS DECIMAL(9,2))",
            "CASE WHEN <test> THEN <value> ELSE <value> END",
            "sum(<value>) OVER (PARTITION BY <value> ORDER BY <value> ROWS 2 PRECEDING)",
        ],
    ),
    ("<atom>", &["a", "t.b", "`c d`", "7", "1.5", "'text'", "NULL"]),
    ("<operator>", &["+", "-", "*", "/", "%"]),
    ("<comparison>", &["=", "<>", "!=", "<", "<=", ">", ">=", "<=>"]),
];

#[test]
fn a_query_parses_as_it_does_with_sqlparsers_brackets() {
    for mut random in cases(1000) {
        let text = expand(SQL, "<query>", 6, &mut random);
        let mut theirs = Parser::parse_sql(&HiveDialect {}, &text).unwrap().remove(0);
        let _ = visit_expressions_mut(&mut theirs, |expr| {
            if !matches!(expr, Expr::Value(_) | Expr::Identifier(_) | Expr::CompoundIdentifier(_)) {
                *expr = Expr::Nested(Box::new(expr.clone()));
            }
            ControlFlow::<()>::Continue(())
        });
        let ours = |text: &str| combdb_hiveql::parse_query(text).unwrap_or_else(|error| panic!("{error}: {text}"));
        assert!(ours(&text) == ours(&theirs.to_string()), "{text}\n{theirs}");
    }
}

#[test]
fn sqlparser_takes_hives_literals_for_names() {
    let theirs = |text| Parser::new(&HiveDialect {}).try_with_sql(text).unwrap().parse_expr().unwrap();
    assert!(matches!(theirs(r#""Alice""#), Expr::Identifier(_)));
    assert!(matches!(theirs("10L"), Expr::Identifier(_)));
}
