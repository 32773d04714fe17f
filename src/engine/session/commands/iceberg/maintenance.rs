//! Compaction, rollback and the expiry of snapshots.

use std::collections::HashSet;
use std::sync::Arc;

use combdb_fs::Location;
use combdb_hiveql::ast::{self, AsOf, Expr, Literal, PartitionSpec, Procedure};
use combdb_iceberg::{Content, Entry, Expiry, Metadata, Plan, Schema, Version, expire};
use combdb_metastore::Change;
use itertools::Itertools;

use super::partitions::entries_in;
use crate::session::Context;
use crate::session::catalog::iceberg_version;
use crate::table::iceberg::{Commit, Iceberg};
use crate::write::IcebergWrite;
use crate::{Error, Outcome, Result};

/// A minor compaction leaves a file of this size alone, unless it has deletes.
const LARGE_FILE_BYTES: u64 = 128 << 20;

/// A major compaction writes all the rows again. `overrides` are table properties for this compaction alone.
pub(super) fn compact(
    context: &Context,
    mut iceberg: Iceberg,
    clause: &PartitionSpec,
    major: bool,
    overrides: ast::Properties,
) -> Result<Vec<Change>> {
    iceberg.check_writable()?;
    let (live, named) = (iceberg.entries()?, entries_in(context, &iceberg, clause)?);
    let plan = Plan::new(&iceberg.metadata, iceberg.metadata.schema()?, &iceberg.formats(context)?, live.clone())?;
    let with_deletes: HashSet<_> = plan.files.iter().filter(|file| file.has_deletes()).map(|file| &file.path).collect();
    let (spec_id, mut chosen) = (iceberg.metadata.default_spec()?.id, HashSet::new());
    let files = named.iter().map(|Entry { file, .. }| file).filter(|file| file.content == Content::Data);
    for files in files.into_group_map_by(|file| (file.spec_id, &file.partition)).into_values() {
        let has_many_small = files.iter().filter(|file| file.size < LARGE_FILE_BYTES).count() > 1;
        let is_chosen = |file: &&combdb_iceberg::ContentFile| {
            major
                || file.spec_id != spec_id
                || with_deletes.contains(&file.path)
                || (has_many_small && file.size < LARGE_FILE_BYTES)
        };
        chosen.extend(files.into_iter().filter(is_chosen).map(|file| &file.path[..]));
    }
    let (base, unprefixed) =
        (iceberg.clone(), |(key, value): (String, String)| (key.trim_start_matches("tblprops.").to_owned(), value));
    Arc::<Metadata>::make_mut(&mut iceberg.metadata).properties.extend(overrides.into_iter().map(unprefixed));
    IcebergWrite::new(iceberg).compact(context, &base, &live, chosen)
}

pub(super) fn execute(context: &Context, iceberg: &Iceberg, procedure: &Procedure) -> Result<Outcome> {
    let version = |as_of: AsOf| context.plan(|planner| planner.version(&as_of)).map(iceberg_version);
    let time = |expr: &Expr| match version(AsOf::Time(expr.clone()))? {
        Version::At(time) => Ok(time),
        _ => Err(Error::semantic("A time is expected")),
    };
    let in_table = |cause| Error::semantic(format!("{}: {cause}", iceberg.table.name));
    let expiry = match procedure {
        Procedure::Rollback(target) | Procedure::SetCurrentSnapshot(target) => {
            let mut commit = Commit::begin(context, iceberg)?;
            let metadata = &mut commit.metadata;
            match (procedure, ids(target).as_deref()) {
                (Procedure::Rollback(_), Some([id])) => metadata.roll_back(&Version::Snapshot(*id)),
                (Procedure::Rollback(_), _) => metadata.roll_back(&Version::At(time(target)?)),
                _ => metadata.make_current(&version(AsOf::Version(target.clone()))?),
            }
            .map_err(in_table)?;
            check_columns(context, &commit)?;
            context.commit(commit.finish()?)?;
            return Ok(Outcome::Done);
        }
        Procedure::ExpireSnapshots(None) => Expiry::Usual,
        Procedure::ExpireSnapshots(Some(given)) => {
            ids(given).map_or_else(|| time(given).map(Expiry::Before), |ids| Ok(Expiry::Snapshots(ids)))?
        }
        Procedure::ExpireBetween(times) => Expiry::Between(time(&times[0])?, time(&times[1])?),
        Procedure::RetainLast(count) => Expiry::KeepLast(*count as usize),
    };
    let mut commit = Commit::begin(context, iceberg)?;
    let files = commit.base.files.clone();
    let unneeded = expire(&mut commit.metadata, &files, &expiry).map_err(in_table)?;
    let unneeded = unneeded.iter().map(|path| files.locate(path)).collect::<Result<Vec<_>>>()?;
    let count = commit.base.metadata.snapshots.len() - commit.metadata.snapshots.len();
    if count > 0 {
        context.commit(commit.finish()?)?;
        delete_files(context, iceberg, unneeded.clone())?;
    }
    context.info(&format!(
        "Expired {count} snapshot(s) of {}, and removed {} file(s)",
        iceberg.table.name,
        unneeded.len()
    ));
    Ok(Outcome::Done)
}

/// A rollback brings back files, and leaves the columns as they are.
fn check_columns(context: &Context, Commit { metadata, table, .. }: &Commit) -> Result<()> {
    let (then, now) =
        (metadata.at(metadata.current_snapshot_id.map(Version::Snapshot).as_ref())?.1, metadata.schema()?);
    let only_in = |one: &Schema, other: &Schema| {
        one.fields.iter().filter(|own| other.fields.iter().all(|it| it.id != own.id)).cloned().collect_vec()
    };
    if let Some(field) = only_in(now, then).iter().find(|field| field.required) {
        return Err(Error::semantic(format!(
            "{}: that snapshot has no values for {}, which is NOT NULL",
            table.name, field.name
        )));
    }
    let gone = only_in(then, now).iter().map(|field| &field.name).join(", ");
    if !gone.is_empty() {
        context.warn(&format!(
            "{} keeps its present columns, so that snapshot's values of {gone} stay hidden",
            table.name
        ));
    }
    Ok(())
}

/// As in Hive, a list of ids is one string with commas in it.
fn ids(expr: &Expr) -> Option<Vec<i64>> {
    let Expr::Literal(Literal::Number { text, .. } | Literal::String(text)) = expr else { return None };
    text.split(',').map(|id| id.trim().parse().ok()).collect()
}

/// In a commit of its own, so that no file goes before the metadata that does without it is in force. A file that was
/// adopted may be the user's own, and goes to the trash.
fn delete_files(context: &Context, iceberg: &Iceberg, files: Vec<Location>) -> Result<()> {
    let own_folders = ["data", "metadata"].map(|name| iceberg.table.location.join(name));
    let remove =
        |path: Location| Change::Remove { purge: own_folders.iter().any(|folder| path.is_within(folder)), path };
    context.transaction.lock_for_write(std::slice::from_ref(&iceberg.table.name))?;
    context.commit(files.into_iter().map(remove).collect())
}
