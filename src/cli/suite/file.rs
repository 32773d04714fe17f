//! Runs one test file, and records its results if asked to.

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::{fs, future};

use sqllogictest::{
    DefaultColumnType, Injected, QueryExpect, Record, RecordOutput, Runner, StatementExpect, default_normalizer,
    default_validator, update_record_with_output,
};

use super::connection::Sandbox;
use crate::arguments::TestOptions;

type TestRecord = Record<DefaultColumnType>;

/// Returns what went wrong. The file goes on after a query fails, but not after a statement, on which the rest depends.
pub fn run(path: &Path, options: &TestOptions) -> Result<Vec<String>, Box<dyn Error>> {
    // The parser would panic on a name or a text that is not UTF-8.
    let original = fs::read_to_string(path.to_str().ok_or("the file's name is not UTF-8")?)?;
    let mut records: Vec<TestRecord> = sqllogictest::parse_file(path)?;
    let sandbox = Sandbox::new(path, options)?;
    let mut runner = Runner::new(|| future::ready(sandbox.connect()));
    runner.with_column_validator(|actual, declared| declared.is_empty() || declared.len() == actual.len());
    for label in sandbox.labels()? {
        runner.add_label(label);
    }
    if options.cluster.scheduler.is_some() {
        runner.add_label("cluster");
    }
    let mut failures = Vec::new();
    let mut changed = false;
    for (record, is_own) in with_origins(&mut records).take_while(|(record, _)| !matches!(record, Record::Halt { .. }))
    {
        let checked = if options.update && is_own && has_result(record) {
            let output = at_once(runner.apply_record(record.clone()))?;
            update(record, &output).map(|updated| changed |= updated)
        } else {
            at_once(runner.run_async(record.clone()))?.map(drop).map_err(|error| error.display(false).to_string())
        };
        if let Err(failure) = checked {
            failures.push(sandbox.hide_secrets(failure.trim_end())?);
            if !matches!(record, Record::Query { .. }) {
                break;
            }
        }
    }
    if changed {
        let own = with_origins(&mut records).filter(|(_, is_own)| *is_own);
        let text: String = own.map(|(record, _)| format!("{record}\n")).collect();
        replace_file(path, &original, &format!("{}\n", text.trim_end()))?;
    }
    Ok(failures)
}

/// A session blocks, so the runner's futures never wait. An executor here would clash with the session's own.
fn at_once<T>(future: impl Future<Output = T>) -> Result<T, &'static str> {
    futures::FutureExt::now_or_never(future).ok_or("the test runner did not finish a record")
}

/// Each record, with whether it is written in the file itself and not in one that it includes.
fn with_origins(records: &mut [TestRecord]) -> impl Iterator<Item = (&mut TestRecord, bool)> {
    let mut depth = 0;
    records.iter_mut().filter_map(move |record| {
        match record {
            Record::Injected(Injected::BeginInclude(_)) => depth += 1,
            Record::Injected(Injected::EndInclude(_)) => depth -= 1,
            _ => return Some((record, depth == 0)),
        }
        None
    })
}

fn has_result(record: &TestRecord) -> bool {
    matches!(record, Record::Query { .. } | Record::Statement { expected: StatementExpect::Error(_), .. })
}

/// Records rows, or an error's new text, and says whether that changed anything. Success and failure never turn into
/// each other: that is for the author to decide.
fn update(record: &mut TestRecord, output: &RecordOutput<DefaultColumnType>) -> Result<bool, String> {
    let (Record::Query { loc, sql, .. } | Record::Statement { loc, sql, .. }) = &*record else { return Ok(false) };
    let (RecordOutput::Query { error, .. } | RecordOutput::Statement { error, .. }) = output else { return Ok(false) };
    let expects_rows = matches!(record, Record::Query { expected: QueryExpect::Results { .. }, .. });
    match error {
        Some(error) if expects_rows => return Err(format!("query failed: {error}\n[SQL] {sql}\nat {loc}")),
        None if !expects_rows => return Err(format!("expected an error, but there was none\n[SQL] {sql}\nat {loc}")),
        _ => {}
    }
    let has_types = |actual: &Vec<_>, declared: &Vec<_>| declared.len() == actual.len();
    let updated = update_record_with_output(record, output, " ", default_validator, default_normalizer, has_types);
    Ok(updated.filter(|updated| updated.to_string() != record.to_string()).map(|updated| *record = updated).is_some())
}

/// Puts the new text in place in one step, unless the file was edited while it ran.
fn replace_file(path: &Path, original: &str, text: &str) -> Result<(), Box<dyn Error>> {
    let path = fs::canonicalize(path)?;
    if fs::read_to_string(&path)? != original {
        return Err("the file changed while it ran, so it was not updated".into());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
    file.persist(path)?;
    Ok(())
}
