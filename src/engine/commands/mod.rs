//! One file for each command.

mod explain;
mod insert;
mod query;
mod set;

use combdb_hiveql::ast::{Command, Show, Statement};

use crate::context::Context;
use crate::{Error, Outcome, Result};

pub(crate) fn run(context: &mut Context, statement: Statement) -> Result<Outcome> {
    match statement {
        Statement::Query(query) => query::run(context, &query),
        Statement::Insert(insert) => insert::run(context, &insert),
        Statement::Explain(explain) => explain::run(context, &explain),
        Statement::Command(Command::ListSettings { all }) => set::list(context, all),
        Statement::Command(Command::ShowSetting(key)) => set::show(context, &key),
        Statement::Command(Command::Set { key, value }) => set::set(context, &key, &value),
        Statement::Command(Command::Reset(keys)) => set::reset(context, &keys),
        Statement::Show(Show::Conf(key)) => set::show_conf(&key),
        Statement::Command(Command::Quit) => Ok(Outcome::Quit),
        other => Err(Error::semantic(format!("not supported: {other:?}"))),
    }
}
