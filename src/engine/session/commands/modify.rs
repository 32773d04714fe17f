//! UPDATE, DELETE and MERGE.

use combdb_iceberg::Content;
use combdb_metastore::Table;
use combdb_planner::{Effect, InsertPlan, Modification};

use super::insert::{run_shared_source, target};
use crate::session::Context;
use crate::table::{Layout, Mode};
use crate::write::Replaced;
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &mut Context, modification: Modification) -> Result<Outcome> {
    context.retrying(|context| {
        context.transaction.lock_for_write(&[context.qualify(modification.table())])?;
        run_locked(context, modification.clone())
    })
}

pub(super) fn run_locked(context: &Context, modification: Modification) -> Result<Outcome> {
    let operation = match modification {
        Modification::Update(_) => "update",
        Modification::Delete(_) => "delete",
        Modification::Merge(_) => "merge",
    };
    let (table, effects, plan) = plan(context, modification)?;
    let iceberg = table.is_iceberg().then(|| super::iceberg::open_for_rows(context, table.clone())).transpose()?;
    let (runner, mut writes) = (context.runner(), context.writes());
    for (effect, rows) in effects.into_iter().zip(run_shared_source(context, plan)?) {
        match effect {
            Effect::Insert | Effect::Delete if let Some(iceberg) = &iceberg => {
                let content = if effect == Effect::Insert { Content::Data } else { Content::PositionDeletes };
                writes.add_to_iceberg(iceberg, rows, content, Replaced::Nothing)?.copies_on_write =
                    iceberg.metadata.copies_on_write(operation).map_err(Error::semantic)?;
            }
            Effect::Insert => writes.add_to_table(&table, rows, Vec::new(), Mode::Append)?,
            Effect::Delete => writes.add_to_table(&table, rows, Vec::new(), Mode::Delete)?,
            Effect::DoubleMatch => {
                if runner.rows(runner.prepare(rows.plan)?).next().transpose()?.is_some() {
                    return Err(Error::execution(format!(
                        "Cardinality Violation in Merge statement: a row of {} matches more than one row of the source",
                        table.name
                    )));
                }
            }
        }
    }
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

/// The table, what the rows of each branch are, and the branches.
pub(super) fn plan(context: &Context, modification: Modification) -> Result<(Table, Vec<Effect>, InsertPlan)> {
    let name = modification.table();
    let table = context.table(name)?;
    if table.materialized.is_some() {
        super::check_is_table(&table)?;
    }
    let Some(row_id) = Layout::of(&table).row_id_column() else {
        let message = format!(
            "Attempt to do update or delete on table {} that is not transactional: it must be STORED AS ORC with \
             TBLPROPERTIES ('transactional'='true'), and not insert-only, or be STORED BY ICEBERG",
            table.name
        );
        return Err(Error::semantic(message).with_code(10297).at(name.name.position));
    };
    let (effects, plan) = context.plan(|planner| planner.modify(modification, &target(&table), &row_id))?;
    Ok((table, effects, plan))
}
