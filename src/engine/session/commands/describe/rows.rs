//! The rows of a DESCRIBE, laid out for the command line or for a server's client.

use combdb_metastore::{Field, Table};

use crate::session::commands::show_create::escaped;
use crate::table::iceberg::Iceberg;
use crate::{Client, Outcome, Result};

const COLUMNS: [&str; 3] = ["col_name", "data_type", "comment"];

pub(super) fn padded(text: &str) -> String {
    format!("{text:20}")
}

/// A cell of a list of columns, which HiveServer2 escapes and does not pad.
pub(in crate::session::commands) fn cell(text: &str, client: Client) -> String {
    if client == Client::CommandLine { padded(text) } else { escaped(text, "\"") }
}

pub(in crate::session::commands) struct Rows {
    pub client: Client,
    rows: Vec<Vec<String>>,
}

impl Rows {
    pub fn new(client: Client) -> Self {
        Self { client, rows: Vec::new() }
    }

    pub fn is_for_server(&self) -> bool {
        self.client != Client::CommandLine
    }

    pub fn finish(self) -> Result<Outcome> {
        Outcome::ragged(&COLUMNS, &self.rows, self.client)
    }

    pub fn push(&mut self, cells: &[&str]) {
        self.rows.push(cells.iter().map(|&text| text.to_owned()).collect());
    }

    /// Hive pads the sections after the columns even through its server.
    pub fn padded(&mut self, cells: &[&str]) {
        self.rows.push(cells.iter().map(|text| padded(text)).collect());
    }

    /// A row that is padded only at the command line.
    pub fn aligned(&mut self, cells: &[&str]) {
        self.rows.push(cells.iter().map(|text| cell(text, self.client)).collect());
    }

    /// A blank line, and a heading.
    pub fn section(&mut self, title: &str) {
        self.push(&[""]);
        self.push(&[&format!("# {title}")]);
    }

    pub fn pair(&mut self, label: &str, value: &str) {
        let mut lines = value.lines();
        self.padded(&[label, lines.next().unwrap_or_default()]);
        for line in lines {
            if self.is_for_server() {
                self.push(&["", &padded(&" ".repeat(label.len())), &padded(line)]);
            } else {
                self.padded(&["", line]);
            }
        }
    }

    pub fn column_header(&mut self) {
        let [name, ty, comment] = COLUMNS.map(|name| cell(name, self.client));
        self.push(&[&format!("# {name}"), &ty, &comment]);
        if !self.is_for_server() {
            self.push(&[""]);
        }
    }

    pub fn fields<'a>(&mut self, fields: impl IntoIterator<Item = &'a Field>) {
        for Field { name, ty, comment } in fields {
            let comment = comment.as_deref().unwrap_or_default();
            if self.is_for_server() {
                self.aligned(&[name, &ty.to_string(), comment]);
                continue;
            }
            let mut lines = comment.lines();
            self.aligned(&[name, &ty.to_string(), lines.next().unwrap_or_default()]);
            lines.for_each(|line| self.aligned(&["", "", line]));
        }
    }

    pub fn partition_transforms(&mut self, iceberg: &Iceberg) -> Result<()> {
        let spec = iceberg.metadata.default_spec()?;
        if spec.is_partitioned() {
            self.section("Partition Transform Information");
            self.aligned(&["# col_name", "transform_type"]);
        }
        for field in spec.active_fields() {
            self.aligned(&[&field.source.column().name, &field.transform.to_string().to_uppercase()]);
        }
        Ok(())
    }

    pub fn partition_columns(&mut self, table: &Table) {
        if table.is_partitioned() {
            self.section("Partition Information");
            self.column_header();
            self.fields(&table.partition_columns);
        }
    }
}
