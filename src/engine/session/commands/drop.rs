//! DROP of a table or a view, and UNDROP TABLE.

use combdb_hiveql::ast::{self, ObjectKind};
use combdb_metastore::Change;

use super::definition::kind_of;
use crate::session::Context;
use crate::table::removal;
use crate::{Error, Outcome, Result};

/// As in Hive, dropping what does not exist succeeds even without IF EXISTS.
pub(super) fn drop(
    context: &mut Context,
    name: &ast::TableName,
    kind: ObjectKind,
    if_exists: bool,
    purge: bool,
) -> Result<Outcome> {
    // As in Spark, DROP TABLE drops one too.
    if kind != ObjectKind::MaterializedView && context.session.temporary_view(name).is_some() {
        context.session.temporary_views.remove(&name.name.name);
        return Ok(Outcome::Done);
    }
    let qualified = context.qualify(name);
    context.transaction.lock_for_write(std::slice::from_ref(&qualified))?;
    match context.transaction.read(&qualified)? {
        Some(table) if kind_of(&table) == kind => context.commit(vec![removal::drop_table(&table, purge)])?,
        Some(table) if !if_exists => {
            let is = kind_of(&table).noun();
            return Err(Error::semantic(format!("{qualified} is a {is}: use DROP {}", is.to_uppercase())));
        }
        Some(table) if table.materialized.is_some() && kind == ObjectKind::Table => {
            context.session.passed_over = Some(qualified);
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
