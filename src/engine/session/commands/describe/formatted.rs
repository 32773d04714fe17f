//! The sections of DESCRIBE FORMATTED that follow the columns.

use chrono::TimeZone;
use combdb_metastore::{Constraint, Partition, Properties, Storage, Table, TableKind};

use super::{Rows, bucket_texts, java_list, padded, skew_texts};
use crate::Result;
use crate::session::Context;
use crate::session::commands::definition::{visible_properties, without_internal};
use crate::session::commands::partition_spec;
use crate::session::commands::show_create::{constraint_text, escaped};

impl Rows {
    fn pair(&mut self, label: &str, value: &str) {
        let mut lines = value.lines();
        self.0.push([padded(label), padded(lines.next().unwrap_or_default()), " ".to_owned()]);
        self.0.extend(lines.map(|line| [padded(""), padded(line), " ".to_owned()]));
    }

    fn parameters(&mut self, title: &str, properties: &Properties) {
        if !properties.is_empty() {
            self.heading(title);
        }
        self.0
            .extend(properties.iter().map(|(key, value)| [String::new(), padded(key), padded(&escaped(value, "\""))]));
    }
}

pub(super) fn details(context: &Context, rows: &mut Rows, table: &Table, partition: Option<&Partition>) -> Result<()> {
    match partition {
        Some(partition) => partition_section(context, rows, table, partition),
        None => table_section(context, rows, table)?,
    }
    storage_section(rows, partition.map_or(&table.storage, |partition| &partition.storage));
    if let TableKind::View { original_text, expanded_text, .. } = &table.kind {
        rows.section("View Information");
        rows.pair("View Original Text:", original_text);
        rows.pair("View Expanded Text:", expanded_text);
        rows.pair("View Rewrite Enabled:", "No");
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
    for constraint @ Constraint { columns, .. } in &table.constraints {
        rows.pair(&columns.join(", "), &constraint_text(constraint));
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
    rows.pair("Owner:", &table.owner);
    times(context, rows, table.created);
    rows.pair("Retention:", "0");
    if !table.is_view() {
        rows.pair("Location:", &table.location.uri());
    }
    rows.pair("Table Type:", table.type_name());
    let mut properties = visible_properties(table);
    if table.is_partitioned() {
        let partitions = partition_spec::covered(context, table, &Vec::new())?;
        properties.insert("numPartitions".to_owned(), partitions.len().to_string());
        for key in ["numFiles", "numRows", "totalSize"] {
            let figures = partitions.iter().map(|partition| partition.properties.get(key)?.parse::<u64>().ok());
            let total = figures.map(|figure| figure.map(u128::from)).sum::<Option<u128>>();
            properties.extend(total.map(|total| (key.to_owned(), total.to_string())));
        }
    }
    rows.parameters("Table Parameters:", &properties);
    Ok(())
}

fn partition_section(context: &Context, rows: &mut Rows, table: &Table, partition: &Partition) {
    rows.section("Detailed Partition Information");
    rows.pair("Partition Value:", &java_list(&partition.values, String::clone));
    rows.pair("Database:", &table.name.database);
    rows.pair("Table:", &table.name.table);
    times(context, rows, partition.created);
    rows.pair("Location:", &if table.is_view() { "null".to_owned() } else { partition.location.uri() });
    rows.parameters("Partition Parameters:", &without_internal(&partition.properties));
}

fn storage_section(rows: &mut Rows, storage: &Storage) {
    rows.section("Storage Information");
    let classes = [&storage.serde, &storage.input_format, &storage.output_format];
    for (label, class) in ["SerDe Library:", "InputFormat:", "OutputFormat:"].into_iter().zip(classes) {
        rows.pair(label, if class.is_empty() { "null" } else { class });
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
    rows.parameters("Storage Desc Params:", &storage.serde_properties);
}
