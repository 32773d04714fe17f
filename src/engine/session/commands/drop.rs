//! DROP TABLE, DROP VIEW and UNDROP TABLE.

use combdb_hiveql::ast;
use combdb_metastore::Change;

use crate::session::Context;
use crate::table::removal;
use crate::{Error, Outcome, Result};

/// As in Hive, dropping what does not exist succeeds even without IF EXISTS.
pub(super) fn drop(
    context: &Context,
    name: &ast::TableName,
    view: bool,
    if_exists: bool,
    purge: bool,
) -> Result<Outcome> {
    let qualified = context.qualify(name);
    context.transaction.lock_for_write(std::slice::from_ref(&qualified))?;
    match context.transaction.read(&qualified)? {
        Some(table) if table.is_view() == view => context.commit(vec![removal::drop_table(&table, purge)])?,
        Some(_) if !if_exists => {
            let (is, statement) = if view { ("table", "DROP TABLE") } else { ("view", "DROP VIEW") };
            return Err(Error::semantic(format!("{qualified} is a {is}: use {statement}")));
        }
        None if !if_exists && !context.config.drops_what_is_missing => {
            context.table(name)?;
        }
        _ => {}
    }
    Ok(Outcome::Done)
}

pub(super) fn undrop(context: &Context, name: &ast::TableName) -> Result<Outcome> {
    let name = context.qualify(name);
    context.transaction.lock_for_write(std::slice::from_ref(&name))?;
    context.commit(vec![Change::UndropTable(name)])?;
    Ok(Outcome::Done)
}
