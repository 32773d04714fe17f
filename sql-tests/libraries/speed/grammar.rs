//! How much HiveQL sqlparser's own dialect for Hive takes.

use std::collections::BTreeSet;

use sqllogictest::{DefaultColumnType, Record};
use sqlparser::dialect::HiveDialect;
use sqlparser::parser::Parser;

pub fn report() {
    let mut statements = BTreeSet::new();
    for path in glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/../slt/*/*.slt")).unwrap() {
        for record in sqllogictest::parse_file::<DefaultColumnType>(path.unwrap()).unwrap() {
            if let Record::Statement { sql, .. } | Record::Query { sql, .. } = record {
                statements.extend(combdb_hiveql::split_script(&sql).into_iter().map(|statement| statement.text));
            }
        }
    }
    statements.retain(|text| !combdb_hiveql::is_command(text) && combdb_hiveql::parse_statement(text).is_ok());
    let rejected = statements.iter().filter(|text| Parser::parse_sql(&HiveDialect {}, text).is_err()).count();
    println!("\nsqlparser's Hive dialect rejects {rejected} of the {} statements in the .slt files", statements.len());
}
