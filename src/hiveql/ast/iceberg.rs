//! The clauses that only Iceberg tables take.

use super::{Expr, Ident};

/// One item of PARTITIONED BY SPEC: `column`, `name(column)` or `name(argument, column)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionTransform {
    pub name: Option<Ident>,
    pub argument: Option<u32>,
    pub column: Ident,
}

impl PartitionTransform {
    pub fn identity(column: Ident) -> Self {
        Self { name: None, argument: None, column }
    }
}

/// Each has a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AsOf {
    Time(Expr),
    /// A snapshot's id, or the name of a branch or a tag.
    Version(Expr),
}

/// What follows `ALTER TABLE t EXECUTE`.
#[derive(Clone, Debug, PartialEq)]
pub enum Procedure {
    /// To a snapshot's id, or to a time.
    Rollback(Expr),
    SetCurrentSnapshot(Expr),
    /// Those before a time, or those with some ids. With neither, the table's properties choose.
    ExpireSnapshots(Option<Expr>),
    ExpireBetween(Box<[Expr; 2]>),
    RetainLast(u32),
}
