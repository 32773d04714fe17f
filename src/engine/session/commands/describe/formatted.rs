//! The sections of DESCRIBE FORMATTED that follow the columns.

use chrono::TimeZone;
use combdb_metastore::{Constraint, Partition, Properties, Storage, Table, TableKind};

use super::rows::padded;
use super::{Rows, bucket_texts, constraints, format_classes, java_list, or_null, properties_with_totals, skew_texts};
use crate::Result;
use crate::session::Context;
use crate::session::commands::definition::without_internal;
use crate::session::commands::show_create::{constraint_text, escaped, joined};

fn parameters(rows: &mut Rows, title: &str, properties: &Properties, escapes_unicode: bool) {
    if !properties.is_empty() {
        rows.push(&[title]);
    }
    for (key, value) in properties {
        let mut value = escaped(value, "\"");
        if escapes_unicode && rows.is_for_server() {
            value = joined(value.encode_utf16(), "", |unit| match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
                _ => format!("\\u{unit:04X}"),
            });
        }
        rows.push(&["", &padded(key), &padded(&value)]);
    }
}

pub(super) fn details(context: &Context, rows: &mut Rows, table: &Table, partition: Option<&Partition>) -> Result<()> {
    match partition {
        Some(partition) => partition_section(context, rows, table, partition),
        None => table_section(context, rows, table)?,
    }
    if rows.is_for_server() && partition.is_some() && table.is_view() {
        return Ok(());
    }
    storage_section(rows, partition.map_or(&table.storage, |partition| &partition.storage));
    if let TableKind::View { original_text, expanded_text, .. } = &table.kind {
        rows.section("View Information");
        if rows.is_for_server() {
            rows.pair("Original Query:", original_text);
            rows.pair("Expanded Query:", expanded_text);
        } else {
            rows.pair("View Original Text:", original_text);
            rows.pair("View Expanded Text:", expanded_text);
            rows.pair("View Rewrite Enabled:", "No");
        }
    }
    if let Some(view) = &table.materialized {
        rows.section("Materialized View Information");
        rows.pair("Original Query:", &view.original_text);
        rows.pair("Expanded Query:", &view.expanded_text);
        rows.pair("Rewrite Enabled:", if view.allows_rewrite { "Yes" } else { "No" });
        rows.pair("Outdated for Rewriting:", "Unknown");
    }
    if !table.constraints.is_empty() {
        rows.section("Constraints");
    }
    if rows.is_for_server() {
        constraints::sections(rows, table);
    } else {
        for constraint @ Constraint { columns, .. } in &table.constraints {
            rows.pair(&columns.join(", "), &constraint_text(constraint));
        }
    }
    Ok(())
}

fn times(context: &Context, rows: &mut Rows, created: i64) {
    let created = context.config.time_zone.timestamp_opt(created, 0).single();
    rows.pair("CreateTime:", &created.map(|time| time.format("%a %b %d %T %Z %Y").to_string()).unwrap_or_default());
    rows.pair("LastAccessTime:", "UNKNOWN");
}

fn table_section(context: &Context, rows: &mut Rows, table: &Table) -> Result<()> {
    rows.section("Detailed Table Information");
    rows.pair("Database:", &table.name.database);
    if rows.is_for_server() {
        rows.pair("OwnerType:", "USER");
    }
    rows.pair("Owner:", &table.owner);
    times(context, rows, table.created);
    rows.pair("Retention:", "0");
    if !table.is_view() {
        rows.pair("Location:", &table.location.uri());
    }
    rows.pair("Table Type:", table.type_name());
    parameters(rows, "Table Parameters:", &properties_with_totals(context, table)?, false);
    Ok(())
}

fn partition_section(context: &Context, rows: &mut Rows, table: &Table, partition: &Partition) {
    rows.section("Detailed Partition Information");
    rows.pair("Partition Value:", &java_list(&partition.values, String::clone));
    rows.pair("Database:", &table.name.database);
    rows.pair("Table:", &table.name.table);
    times(context, rows, partition.created);
    rows.pair("Location:", &if table.is_view() { "null".to_owned() } else { partition.location.uri() });
    parameters(rows, "Partition Parameters:", &without_internal(&partition.properties), true);
}

fn storage_section(rows: &mut Rows, storage: &Storage) {
    rows.section("Storage Information");
    let [input, output] = format_classes(storage, rows.client);
    let classes = [&storage.serde, input, output];
    for (label, class) in ["SerDe Library:", "InputFormat:", "OutputFormat:"].into_iter().zip(classes) {
        rows.pair(label, or_null(class));
    }
    rows.pair("Compressed:", "No");
    for (label, text) in ["Num Buckets:", "Bucket Columns:", "Sort Columns:"].into_iter().zip(bucket_texts(storage)) {
        rows.pair(label, &text);
    }
    if let Some(skew) = &storage.skew {
        if skew.stored_as_directories {
            rows.pair("Stored As SubDirectories:", "Yes");
        }
        let [columns, values] = skew_texts(storage);
        rows.pair("Skewed Columns:", &columns);
        rows.pair("Skewed Values:", &values);
    }
    parameters(rows, "Storage Desc Params:", &storage.serde_properties, true);
}
