//! What a change of columns or format means for the files that a table already has. ALTER converts none of them.

use combdb_formats::scan::evolve::FORMER_NAMES;
use combdb_formats::{Container, FileFormat, SerDe, lists_paths};
use combdb_fs::Location;
use combdb_metastore::{Field, Storage, Table};
use combdb_types::HiveType;
use combdb_types::fit::holds_all;

use crate::session::Context;
use crate::session::commands::{definition, partition_spec};
use crate::table::{AVRO_SCHEMA, Layout};
use crate::{Error, Result};

fn has(fields: &[Field], name: &str) -> bool {
    fields.iter().any(|field| field.name == name)
}

/// The first column that is kept, but not in its place.
pub(super) fn moved<'a>(old: &[Field], new: &'a [Field]) -> Option<&'a Field> {
    let stays = |at: usize, field: &Field| old.get(at).is_some_and(|old| old.name == field.name);
    new.iter().enumerate().find(|&(at, field)| !stays(at, field) && has(old, &field.name)).map(|(_, field)| field)
}

/// A transactional table's files are ORC and are matched by position. Since a compaction would make any misreading
/// permanent, what is only a warning elsewhere is refused here.
pub(super) fn check_transactional(table: &Table, old: &Storage, new: &Storage) -> Result<()> {
    let problem = match Container::from_input_format(&new.input_format)? {
        _ if Layout::of(table) != Layout::Acid => return Ok(()),
        Container::Orc if new.columns.len() < old.columns.len() => "Dropping columns".to_owned(),
        Container::Orc if moved(&old.columns, &new.columns).is_some() => "Reordering columns".to_owned(),
        Container::Orc => return Ok(()),
        other => format!("A partition in {}", other.name()),
    };
    Err(Error::semantic(format!(
        "{problem} is not supported for the transactional table {}: copy the rows into a new table",
        table.name
    )))
}

/// There is no way back from becoming transactional, so every partition must be fit for it.
pub(super) fn check_conversion(context: &Context, old: &Table, table: &Table) -> Result<()> {
    if !table.is_partitioned() || Layout::of(old) == Layout::of(table) {
        return Ok(());
    }
    let partitions = partition_spec::covered(context, table, &Vec::new())?;
    partitions.iter().try_for_each(|partition| check_transactional(table, &partition.storage, &partition.storage))
}

/// Says how the files in `folder` will be misread. Unless `applies`, they belong to partitions that keep `old`.
pub(super) fn warn(
    context: &Context,
    table: &Table,
    folder: &Location,
    [old, new]: [&Storage; 2],
    applies: bool,
) -> Result<()> {
    let problem = if old.input_format != new.input_format {
        (applies && !lists_paths(&new.input_format))
            .then(|| "keep their old format, and cannot be read until they are replaced".to_owned())
    } else if old.columns != new.columns {
        let format = context.file_format(table, new)?;
        let (old, new) = (&old.columns[..], &new.columns[..]);
        let misplaced = if Layout::of(table) == Layout::Acid { None } else { misplaced(&format, old, new, applies) };
        misplaced.or_else(|| mistyped(format.serde, old, new, applies))
    } else {
        None
    };
    if let Some(problem) = problem
        && context.files().data_files(folder, true).is_ok_and(|files| files.iter().any(|file| file.size > 0))
    {
        context.warn(&format!("The files in {folder} {problem}"));
    }
    Ok(())
}

fn misplaced(format: &FileFormat, old: &[Field], new: &[Field], applies: bool) -> Option<String> {
    if !definition::matches_by_name(format) {
        let name = &moved(old, new)?.name;
        return Some(format!("are read by position, so {name} will not show the values that it had"));
    }
    // An Avro schema can give a field its old name as an alias.
    if !applies || format.properties.contains_key(AVRO_SCHEMA) {
        return None;
    }
    let is_followed = |new: &Field| format.properties.contains_key(&format!("{FORMER_NAMES}{}", new.name));
    let (from, to) =
        old.iter().zip(new).find(|(from, to)| !has(new, &from.name) && !has(old, &to.name) && !is_followed(to))?;
    Some(format!("are read by column name, so {} will be NULL where they call it {}", to.name, from.name))
}

fn mistyped(serde: SerDe, old: &[Field], new: &[Field], applies: bool) -> Option<String> {
    // These files do not record their types.
    let is_raw = applies && matches!(serde, SerDe::LazyBinary | SerDe::LazyBinaryColumnar);
    new.iter().enumerate().find_map(|(at, Field { name, ty, .. })| {
        let in_its_place = || old.get(at).filter(|old| !has(new, &old.name));
        let was = &old.iter().find(|old| old.name == *name).or_else(in_its_place)?.ty;
        if is_raw && !has_same_bytes(was, ty) {
            return Some(format!("hold {name} as a binary {was}, which cannot be read as {ty}"));
        }
        (!holds_all(was, ty))
            .then(|| format!("are not converted: values of {name} that are not {ty} will read as NULL"))
    })
}

/// In the binary SerDes.
fn has_same_bytes(from: &HiveType, to: &HiveType) -> bool {
    use HiveType::{BigInt, Char, Decimal, Int, String, Varchar};
    from == to
        || matches!(
            (from, to),
            (Int | BigInt, Int | BigInt)
                | (Decimal { .. }, Decimal { .. })
                | (Char(_) | Varchar(_) | String, Char(_) | Varchar(_) | String)
        )
}
