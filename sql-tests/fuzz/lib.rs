//! What the targets for files share. An input is one byte that chooses how to read, and then the file.

use std::sync::Arc;

use combdb_formats::{
    ByteSource, Comparison, Container, FileFormat, Literal, MemorySource, Predicate, Result, Scan, SerDe,
};
use combdb_hiveql::parse_type;
use combdb_types::value::Printer;
use combdb_types::{Column, HiveType};

/// The columns of the tables in fixtures/hive-files.
const COLUMNS: &str = "struct<id:int,big:bigint,ratio:double,amount:decimal(12,2),name:string,flag:boolean,day:date,\
    ts:timestamp,tags:array<string>,attrs:map<string,int>,point:struct<x:int,label:string>>";

/// A small file may rightly hold billions of equal rows, which must not look like a hang.
const MAX_BATCHES: usize = 4;
const MAX_PRINTED_ROWS: usize = 16;

/// The low three bits of `choice` pick one of `serdes`, and the others are flags.
pub fn read_file(container: Container, serdes: &[SerDe], input: &[u8]) {
    let Some((&choice, file)) = input.split_first() else { return };
    let [is_split, is_narrow, has_predicate, is_inspected] = [8, 16, 32, 64].map(|bit| choice & bit != 0);
    let source = Arc::new(MemorySource::new("file", file.to_vec()));
    let mut format = table(container, serdes[usize::from(choice & 7) % serdes.len()]);
    if is_inspected {
        let _ = Container::sniff(&*source);
        let _ = container.summarize(&*source);
        format.review_text(source.clone());
        if let Ok(columns) = container.file_columns(&*source) {
            format.columns = columns;
        }
    }
    if format.validate().is_err() {
        return;
    }
    let starts_with_int = format.columns.first().is_some_and(|column| column.ty == HiveType::Int);
    let predicate = Predicate::Compare { column: 0, comparison: Comparison::Eq, value: Literal::Integer(5) };
    let scan = Scan {
        projection: (0..format.columns.len()).step_by(if is_narrow { 4 } else { 1 }).collect(),
        predicate: (has_predicate && starts_with_int).then_some(predicate),
        ..Scan::default()
    };
    let middle = if is_split { source.size() / 2 } else { 0 };
    for range in [0..middle, middle..source.size()].into_iter().filter(|range| !range.is_empty()) {
        let _ = read_split(&format, source.clone(), range, &scan);
    }
}

fn table(container: Container, serde: SerDe) -> FileFormat {
    let Ok(HiveType::Struct(mut columns)) = parse_type(COLUMNS) else { panic!("the columns do not parse") };
    let mut properties = Vec::new();
    match serde {
        SerDe::OpenCsv => columns.iter_mut().for_each(|column| column.ty = HiveType::String),
        SerDe::MultiDelimit => properties.push(("field.delim", "||")),
        SerDe::Regex => {
            columns = vec![Column::new("id", HiveType::Int), Column::new("rest", HiveType::String)];
            properties.push(("input.regex", r"(\d*)(.*)"));
        }
        _ => {}
    }
    let properties = properties.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    FileFormat { container, serde, columns, properties, time_zone: "America/Los_Angeles".parse().unwrap(), field_ids: None }
}

/// An error is a right answer. An array that breaks Arrow's rules, or cannot be printed, is not.
fn read_split(format: &FileFormat, source: Arc<MemorySource>, range: std::ops::Range<u64>, scan: &Scan) -> Result<()> {
    for batch in format.read(source, range, scan)?.take(MAX_BATCHES) {
        let batch = batch?;
        for (array, &column) in batch.columns().iter().zip(&scan.projection) {
            array.to_data().validate_full().unwrap();
            let printer = Printer::new(array, &format.columns[column].ty, format.time_zone).unwrap();
            let mut text = Vec::new();
            for row in 0..batch.num_rows().min(MAX_PRINTED_ROWS) {
                printer.print(row, &mut text);
            }
        }
    }
    Ok(())
}
