//! COMPARE STORAGE: really writes a table's rows in every format and codec, and measures each.
//!
//! The copies are temporary tables of a session of their own. Each takes the table's name, so the user's query finds
//! it unchanged, and all go with that session however the statement ends.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, BooleanArray, Float64Array};
use combdb_formats::codec::{Codec, Splitting};
use combdb_hiveql::ast::{self, CompareStorage, Ident, StoredAs};
use combdb_hiveql::parse_query;
use combdb_iceberg::{Content, Spec};
use combdb_metastore::{Change, DEFAULT_PARTITION, Field, Storage, Table, TableKind};
use combdb_planner::{QueryPlan, WritePlan};
use combdb_types::{Column, HiveType};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use super::show_create::{backticked, qualified, quoted, spec_text};
use super::{definition, iceberg, partition_spec, query};
use crate::session::Context;
use crate::session::outcome::{numbers, texts};
use crate::table::iceberg::Iceberg;
use crate::write::Replaced;
use crate::{Error, Outcome, Result, Rows, Session};

const DEFAULT_SAMPLE_ROWS: u64 = 100_000;
const OUTPUT_CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";

/// A format with a codec, and the setting or table property that chooses that codec.
#[derive(Clone, Copy)]
struct Choice {
    format: &'static str,
    codec: &'static str,
    key: &'static str,
}

struct Measured {
    choice: Choice,
    size: u64,
    write_seconds: f64,
    scan_seconds: f64,
    bytes_read: u64,
}

fn choices() -> Vec<Choice> {
    let hadoop_codecs = |lzop| Codec::ALL.into_iter().filter(move |codec| lzop || *codec != Codec::Lzop);
    let formats = [
        ("TEXTFILE", OUTPUT_CODEC, hadoop_codecs(true).map(Codec::short_name).collect()),
        ("SEQUENCEFILE", OUTPUT_CODEC, hadoop_codecs(false).map(Codec::short_name).collect()),
        ("RCFILE", OUTPUT_CODEC, hadoop_codecs(false).map(Codec::short_name).collect()),
        ("AVRO", "avro.output.codec", vec!["deflate", "snappy", "bzip2", "zstandard"]),
        ("ORC", "orc.compress", vec!["zlib", "snappy", "lzo", "lz4", "zstd"]),
        ("PARQUET", "parquet.compression", vec!["gzip", "snappy", "lzo", "lz4", "zstd"]),
    ];
    let with_codecs = |(format, key, codecs)| {
        ["none"].into_iter().chain::<Vec<_>>(codecs).map(move |codec| Choice { format, codec, key })
    };
    formats.into_iter().flat_map(with_codecs).collect()
}

impl Choice {
    /// ORC and Parquet take their codec from the table.
    fn property(self) -> Option<(String, String)> {
        let value = if (self.format, self.codec) == ("PARQUET", "none") { "uncompressed" } else { self.codec };
        matches!(self.format, "ORC" | "PARQUET").then(|| (self.key.to_owned(), value.to_uppercase()))
    }

    fn settings(self) -> Vec<(&'static str, &'static str)> {
        let class =
            if self.key == OUTPUT_CODEC { Codec::from_name(self.codec).ok().map(Codec::class_name) } else { None };
        match self.codec {
            _ if self.property().is_some() => Vec::new(),
            "none" => vec![("hive.exec.compress.output", "false")],
            codec => vec![("hive.exec.compress.output", "true"), (self.key, class.unwrap_or(codec))],
        }
    }

    /// Whether Iceberg's own library can read such files.
    fn suits_iceberg(self) -> bool {
        !matches!(
            (self.format, self.codec),
            ("TEXTFILE" | "SEQUENCEFILE" | "RCFILE", _) | ("PARQUET", "lzo") | (_, "bzip2")
        )
    }

    /// Whether Hadoop can split one such file, and whether combdb can.
    fn splits(self) -> (bool, bool) {
        match Codec::from_name(self.codec) {
            Ok(codec) if self.format == "TEXTFILE" => (codec == Codec::Bzip2, codec.splitting() != Splitting::Never),
            _ => (true, true),
        }
    }

    /// `spec` is an Iceberg table's.
    fn statements(self, table: &Table, spec: Option<&Spec>) -> String {
        let settings: String = self.settings().iter().map(|(key, value)| format!("SET {key}={value};\n")).collect();
        let partitions = table.partition_columns.iter().map(|column| backticked(&column.name)).collect::<Vec<_>>();
        let partitioned = match spec {
            Some(spec) => {
                Some(format!("{} STORED BY ICEBERG", spec_text(spec).map(|it| format!(" {it}")).unwrap_or_default()))
            }
            None => table.is_partitioned().then(|| format!(" PARTITIONED BY ({})", partitions.join(", "))),
        };
        let properties = self.property().map(|(key, value)| format!(" TBLPROPERTIES ('{key}'='{value}')"));
        format!(
            "{settings}CREATE TABLE {}{} STORED AS {}{} AS SELECT * FROM {};",
            backticked(&format!("{}_{}", table.name.table, self.format.to_lowercase())),
            partitioned.unwrap_or_default(),
            self.format,
            properties.unwrap_or_default(),
            qualified(&table.name)
        )
    }
}

pub(super) fn run(context: &mut Context, statement: CompareStorage) -> Result<Outcome> {
    let CompareStorage { table: name, partition, sample_rows, query } = statement;
    let most_rows = sample_rows.unwrap_or(DEFAULT_SAMPLE_ROWS);
    let activity = context.activity.clone();
    let (table, sample) = sample(&Context::new(context.session, activity.clone()), &name, &partition, most_rows)?;
    context.info(&format!("Writing at most the first {most_rows} rows of {}; SAMPLE n ROWS sets how many", table.name));
    let query = query.map_or_else(|| parse_query(&format!("SELECT * FROM {}", qualified(&table.name))), Ok)?;

    // Refuses a bad query before anything is written, and leaves the other session no crash to recover from.
    Context::new(context.session, activity).plan(|planner| planner.query(&query))?;

    let mut scratch = context.session.fork()?;
    let mut results = Vec::new();
    let spec = table
        .is_iceberg()
        .then(|| Ok::<_, Error>(Iceberg::open(context, table.clone())?.metadata.default_spec()?))
        .transpose()?;
    let mut choices = choices();
    choices.retain(|choice| spec.is_none() || choice.suits_iceberg());
    for (done, &choice) in choices.iter().enumerate() {
        // Scans count their own bytes, which tells how much is done but not how much is to come.
        let bytes_done = context.activity.input_bytes_done.get();
        context.activity.input_bytes.set(bytes_done * choices.len() as u64 / done.max(1) as u64);
        let write = write_copy(&mut scratch, context, &table, spec.as_ref(), &sample, choice);
        context.activity.check_cancelled()?;
        match write {
            Ok((size, write_seconds)) => {
                let (bytes_read, scan_seconds) = scan_copy(&mut scratch, context, &query)?;
                results.push(Measured { choice, size, write_seconds, scan_seconds, bytes_read });
                let drop = Change::DropTable { name: table.name.clone(), purge: true };
                Context::new(&mut scratch, context.activity.clone()).commit(vec![drop])?;
            }
            Err(error) => context.warn(&format!("{} {} is left out: {}", choice.format, choice.codec, error.message())),
        }
    }
    report(&table, spec.as_ref(), &results).map(Outcome::Rows)
}

/// Reads the rows once, and gives a plan that yields them again.
fn sample(
    context: &Context,
    name: &ast::TableName,
    spec: &ast::PartitionSpec,
    rows: u64,
) -> Result<(Table, LogicalPlan)> {
    let table = context.table(name)?;
    let values = partition_spec::given_values(context, &table, spec)?;
    let conditions = table.partition_columns.iter().zip(values).filter_map(|(column, value)| {
        Some(match value?.as_str() {
            DEFAULT_PARTITION => format!(" AND {}", partition_spec::is_default_partition(column)),
            value => format!(" AND {} = {}", backticked(&column.name), quoted(value)),
        })
    });
    let text =
        format!("SELECT * FROM {} WHERE true{} LIMIT {rows}", qualified(&table.name), String::from_iter(conditions));
    let query = parse_query(&text)?;
    let QueryPlan { plan, .. } = context.plan(|planner| planner.query(&query))?;
    let schema = plan.schema().inner().clone();
    let runner = context.runner().in_this_process();
    let prepared = runner.prepare(plan)?;
    context.transaction.finish_listing();
    Ok((table, LogicalPlanBuilder::scan("sample", runner.keep(prepared, schema)?, None)?.build()?))
}

/// Returns the bytes written and the seconds taken.
fn write_copy(
    scratch: &mut Session,
    statement: &Context,
    table: &Table,
    spec: Option<&Spec>,
    sample: &LogicalPlan,
    choice: Choice,
) -> Result<(u64, f64)> {
    choice.settings().into_iter().try_for_each(|(key, value)| scratch.set(key, value))?;
    let context = Context::new(scratch, statement.activity.clone());
    let storage = definition::storage(&context, None, Some(StoredAs::Named(Ident::new(choice.format))), choice.format)?;
    let copy = Table {
        location: context.metastore.default_location(&table.name, true)?,
        temporary: true,
        kind: TableKind::Managed,
        storage: Arc::new(Storage { columns: table.storage.columns.clone(), ..storage }),
        properties: choice.property().into_iter().collect(),
        constraints: Vec::new(),
        ..table.clone()
    };
    let [columns, dynamic_columns] =
        [&table.storage.columns, &table.partition_columns].map(|fields| fields.iter().map(Field::column).collect());
    let (started, before) = (Instant::now(), context.activity.bytes_written.get());
    let mut writes = context.writes();
    let rows = WritePlan { plan: sample.clone(), columns, dynamic_columns, reducers: None, is_distributed: false };
    match spec {
        Some(spec) => {
            let copy = iceberg::create::in_place_of(&context, copy, &iceberg::transforms_of(spec))?;
            writes.add_to_iceberg(&copy, rows, Content::Data, Replaced::Nothing)?;
        }
        None => writes.create(&copy, rows, None)?,
    }
    writes.run_and_commit()?;
    Ok((context.activity.bytes_written.get() - before, started.elapsed().as_secs_f64()))
}

/// Returns the bytes read and the seconds taken, by the fastest of a few runs if they are short.
fn scan_copy(scratch: &mut Session, statement: &Context, query: &ast::Query) -> Result<(u64, f64)> {
    const RUNS: usize = 3;
    const LONG_SECONDS: f64 = 0.1;
    let (activity, mut fastest) = (&statement.activity, (0, f64::MAX));
    for _ in 0..RUNS {
        let (started, before) = (Instant::now(), activity.bytes_read.get());
        query::start(&Context::new(scratch, activity.clone()), query)?.try_for_each(|batch| batch.map(drop))?;
        fastest = (activity.bytes_read.get() - before, fastest.1.min(started.elapsed().as_secs_f64()));
        if fastest.1 > LONG_SECONDS {
            break;
        }
    }
    Ok(fastest)
}

fn report(table: &Table, spec: Option<&Spec>, results: &[Measured]) -> Result<Rows> {
    let least = |cost: fn(&Measured) -> f64| results.iter().min_by(|a, b| cost(a).total_cmp(&cost(b)));
    let (Some(smallest), Some(fastest), Some(balanced)) =
        (least(|it| it.size as f64), least(|it| it.scan_seconds), least(|it| it.size as f64 * it.scan_seconds))
    else {
        return Err(Error::execution(format!("no format can hold the rows of {}", table.name)));
    };
    let marks = |row: &Measured| {
        let bests = [(smallest, "smallest"), (fastest, "fastest"), (balanced, "balance")];
        bests.iter().filter(|(best, _)| std::ptr::eq(*best, row)).map(|(_, mark)| *mark).collect::<Vec<_>>().join(", ")
    };
    let doubles = |name, value: &dyn Fn(&Measured) -> f64| {
        let values = Float64Array::from_iter_values(results.iter().map(|row| (value(row) * 10.0).round() / 10.0));
        (Column::new(name, HiveType::Double), Arc::new(values) as ArrayRef)
    };
    let flags = |name, value: fn(&Measured) -> bool| {
        let values = BooleanArray::from_iter(results.iter().map(value));
        (Column::new(name, HiveType::Boolean), Arc::new(values) as ArrayRef)
    };
    let columns = [
        texts("format", results, |row| row.choice.format.to_owned()),
        texts("codec", results, |row| row.choice.codec.to_owned()),
        numbers("size", results, |row| Some(row.size)),
        doubles("ratio", &|row| results[0].size.max(1) as f64 / row.size.max(1) as f64),
        doubles("write_ms", &|row| row.write_seconds * 1000.0),
        doubles("scan_ms", &|row| row.scan_seconds * 1000.0),
        numbers("bytes_read", results, |row| Some(row.bytes_read)),
        flags("hadoop_splits", |row| row.choice.splits().0),
        flags("combdb_splits", |row| row.choice.splits().1),
        texts("best", results, marks),
    ];
    let advice = format!("-- The best balance of size and scan time:\n{}", balanced.choice.statements(table, spec));
    Ok(Rows::computed(columns)?.with_advice(advice))
}
