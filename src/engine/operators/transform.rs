//! Runs the script of a TRANSFORM: one process, which reads all rows as lines and prints its own.

use std::ffi::OsString;
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fmt, io, thread};

use arrow::array::{ArrayRef, RecordBatch, StringViewBuilder};
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use chrono_tz::Tz;
use combdb_formats::serdes::{Encoded, RowDecoder, RowEncoder, Span, row_decoder, row_encoder};
use combdb_formats::{Container, FileFormat, Notices, Properties, Scan, SerDe};
use combdb_hiveql::ast::RowFormat;
use combdb_planner::Script;
use combdb_threads::lock;
use combdb_types::arrays::arrow_schema;
use combdb_types::value::Printer;
use combdb_types::{Column, HiveType};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::Plan;
use crate::base::settings::Scripts;
use crate::{Error, Result};

type PlanResult<T> = datafusion::common::Result<T>;

const READ_BYTES: u64 = 1 << 20;
const LONGEST_LINE: usize = 1 << 30;
/// A failure shows this much of the end of the script's standard error.
const SHOWN_ERROR_BYTES: usize = 4096;

/// What a script gets from its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Host {
    pub settings: Properties,
    pub scripts: Scripts,
    /// Those of ADD FILE.
    pub files: Vec<PathBuf>,
    #[serde(with = "combdb_formats::zone_name")]
    pub time_zone: Tz,
    /// Where the session runs, for a script that an executor starts.
    pub current_folder: Option<PathBuf>,
    #[serde(skip)]
    pub notices: Notices,
}

impl Host {
    fn format(&self, row_format: Option<&RowFormat>, columns: Vec<Column>) -> Result<FileFormat> {
        // A script is no table: it gets each value as it stands, as under Hive.
        let mut properties = vec![("combdb.text.exact", "true")];
        if self.scripts.escape_rows {
            properties.extend([("escape.delim", "\\"), ("serialization.escape.crlf", "true")]);
        }
        let (serde, given) = match row_format {
            Some(RowFormat::Serde { class, properties }) => (SerDe::from_class(class)?, properties.as_slice()),
            Some(RowFormat::Delimited(properties)) => (SerDe::LazySimple, properties.as_slice()),
            None => {
                properties.push(("field.delim", "\t"));
                (SerDe::LazySimple, [].as_slice())
            }
        };
        let properties = properties.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned()));
        let properties = properties.chain(given.iter().cloned()).collect();
        let format = FileFormat {
            container: Container::Text,
            serde,
            columns,
            properties,
            time_zone: self.time_zone,
            field_ids: None,
        };
        format.validate()?;
        if format.properties.get("line.delim").is_some_and(|end| !matches!(end.as_str(), "\n" | "10")) {
            return Err(Error::semantic("LINES TERMINATED BY only supports newline '\\n' right now").with_code(10121));
        }
        Ok(format)
    }

    /// As in Hive, no shell reads the command, and each setting is a variable with `_` for its dots.
    fn start(&self, script: &Script) -> io::Result<(Child, Option<TempDir>)> {
        let words = split_command(&script.command);
        let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let folder = self.working_folder()?;
        let added = folder.as_ref().map(|folder| folder.path().join(program)).filter(|path| path.is_file());
        let mut command = Command::new(added.map_or_else(|| OsString::from(program), Into::into));
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) =
            folder.as_ref().map(TempDir::path).or(self.current_folder.as_deref().filter(|it| it.is_dir()))
        {
            command.current_dir(folder);
        }
        let variable = |key: &str| key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let settings = self.settings.iter().map(|(key, value)| (variable(key), value));
        command.envs(settings.filter(|(name, _)| env::var_os(name).is_none()));
        command.env(variable(&self.scripts.id_variable), format!("SCR_{}", script.id));
        Ok((command.spawn()?, folder))
    }

    /// A folder that has the added files under their own names.
    fn working_folder(&self) -> io::Result<Option<TempDir>> {
        if self.files.is_empty() {
            return Ok(None);
        }
        let folder = TempDir::new()?;
        // Of two files with one name, the later one is meant.
        for file in self.files.iter().rev() {
            let link = folder.path().join(file.file_name().map_or(Path::new("file"), Path::new));
            if !link.is_symlink() {
                std::os::unix::fs::symlink(file, link)?;
            }
        }
        Ok(Some(folder))
    }
}

/// Splits at spaces, except within quotes.
fn split_command(command: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (vec![], None::<String>, None);
    for character in command.chars() {
        match quote {
            Some(closing) if character == closing => quote = None,
            None if character == '\'' || character == '"' => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            None if character == ' ' => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

#[derive(Clone, Debug)]
pub(crate) struct TransformExec {
    pub script: Script,
    pub host: Arc<Host>,
    pub input: Plan,
    input_format: FileFormat,
    output_format: FileFormat,
    properties: Arc<PlanProperties>,
}

impl TransformExec {
    pub fn new(script: &Script, host: Arc<Host>, input: Plan) -> Result<Self> {
        let mut sent = script.input_columns.clone();
        // Without a ROW FORMAT, the script reads nested values as JSON.
        for column in sent.iter_mut().filter(|column| script.input_format.is_none() && !column.ty.is_primitive()) {
            column.ty = HiveType::String;
        }
        let mut output_format = host.format(script.output_format.as_ref(), script.output_columns.clone())?;
        if script.last_column_takes_rest {
            output_format.properties.insert("serialization.last.column.takes.rest".to_owned(), "true".to_owned());
        }
        let properties = PlanProperties::new(
            EquivalenceProperties::new(arrow_schema(&script.output_columns)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Self {
            script: script.clone(),
            input_format: host.format(script.input_format.as_ref(), sent)?,
            output_format,
            host,
            input,
            properties: Arc::new(properties),
        })
    }

    fn run(&self, mut rows: SendableRecordBatchStream) -> Result<SendableRecordBatchStream> {
        let command = self.script.command.clone();
        let encoder = row_encoder(&self.input_format)?;
        let projection = (0..self.output_format.columns.len()).collect();
        let scan = Scan { projection, notices: self.host.notices.clone(), ..Scan::default() };
        let decoder = row_decoder(&self.output_format, &scan, &command)?;
        let cannot_start = |cause| Error::execution(format!("Unable to initialize custom script '{command}': {cause}"));
        let (mut child, folder) =
            self.host.start(&self.script).map_err(|cause| cannot_start(cause).with_code(20000))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(io::Error::other("it has no pipes")));
        };
        let child = Arc::new(Mutex::new(child));
        let process = Process { child: child.clone(), _folder: folder };

        let mut tasks = RecordBatchReceiverStream::builder(self.schema(), 2);
        let (to_script, pending) = mpsc::channel(2);
        tasks.spawn(async move {
            while let Some(batch) = rows.next().await.transpose()? {
                if to_script.send(batch).await.is_err() {
                    break;
                }
            }
            Ok(())
        });
        let (this, output, schema) = (self.clone(), tasks.tx(), self.schema());
        let (fed, feeding) = std::sync::mpsc::channel();
        tasks.spawn_blocking(move || {
            let took_all = this.feed(pending, &*encoder, stdin)?;
            fed.send(took_all).ok();
            Ok(())
        });
        let may_stop_early = self.host.scripts.may_stop_early;
        tasks.spawn_blocking(move || {
            let complaints = thread::spawn(|| tail(stderr));
            if !read_rows(stdout, decoder, &schema, &output)? {
                return Ok(());
            }
            let status = wait(&child)?;
            if !status.success() {
                let complaints = complaints.join().unwrap_or_default();
                let message = format!("The script '{command}' failed with {status}\n{complaints}");
                return Err(Error::execution(message.trim_end()).with_code(20003).into());
            }
            if feeding.recv() == Ok(false) && !may_stop_early {
                let message = format!(
                    "The script '{command}' ended before it had read all rows. To allow that, set \
                     hive.exec.script.allow.partial.consumption=true"
                );
                return Err(Error::execution(message).with_code(20001).into());
            }
            Ok(())
        });
        let batches = tasks.build().inspect(move |_| {
            let _ends_with_the_stream = &process;
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    /// Writes a line for each row. False if the script stopped reading.
    fn feed(
        &self,
        mut pending: mpsc::Receiver<RecordBatch>,
        encoder: &dyn RowEncoder,
        mut stdin: ChildStdin,
    ) -> Result<bool> {
        let schema = arrow_schema(&self.input_format.columns);
        while let Some(batch) = pending.blocking_recv() {
            let columns = self.script.input_columns.iter().zip(&self.input_format.columns).zip(batch.columns());
            let arrays = columns.map(|((column, sent), array)| match column.ty == sent.ty {
                true => Ok(array.clone()),
                false => as_json(array, &column.ty, self.host.time_zone),
            });
            let mut encoded = Encoded::default();
            encoder.encode(&RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)?, &mut encoded)?;
            match stdin.write_all(&encoded.bytes) {
                Err(cause) if cause.kind() == ErrorKind::BrokenPipe => return Ok(false),
                written => written.map_err(pipe_error)?,
            }
        }
        Ok(true)
    }
}

fn pipe_error(cause: io::Error) -> Error {
    Error::execution(format!("An error occurred while reading or writing to your custom script: {cause}"))
        .with_code(20001)
}

fn as_json(array: &ArrayRef, ty: &HiveType, zone: Tz) -> Result<ArrayRef> {
    let printer = Printer::new(array, ty, zone)?;
    let (mut texts, mut text) = (StringViewBuilder::new(), Vec::new());
    for row in 0..array.len() {
        text.clear();
        printer.print(row, &mut text);
        texts.append_option((!printer.is_null(row)).then(|| String::from_utf8_lossy(&text)));
    }
    Ok(Arc::new(texts.finish()))
}

/// Sends on the rows of each line that the script prints. False if they are no longer wanted.
fn read_rows(
    mut stdout: impl Read,
    mut decoder: Box<dyn RowDecoder>,
    schema: &SchemaRef,
    output: &mpsc::Sender<PlanResult<RecordBatch>>,
) -> Result<bool> {
    let mut bytes = Vec::new();
    loop {
        let searched = bytes.len();
        let is_last = stdout.by_ref().take(READ_BYTES).read_to_end(&mut bytes).map_err(pipe_error)? == 0;
        let last_end = bytes[searched..].iter().rposition(|byte| *byte == b'\n').map(|at| searched + at + 1);
        let Some(whole) = is_last.then_some(bytes.len()).or(last_end) else {
            if bytes.len() > LONGEST_LINE {
                return Err(pipe_error(io::Error::other("it printed a line of more than 1 GB")));
            }
            continue;
        };
        let rest = bytes.split_off(whole);
        let buffer = Buffer::from_vec(std::mem::replace(&mut bytes, rest));
        for lines in line_spans(&buffer).chunks(Scan::BATCH_ROWS) {
            let Some(batch) = decoder.decode(&buffer, lines)? else { continue };
            if output.blocking_send(Ok(RecordBatch::try_new(schema.clone(), batch.columns().to_vec())?)).is_err() {
                return Ok(false);
            }
        }
        if is_last {
            return Ok(true);
        }
    }
}

fn line_spans(bytes: &[u8]) -> Vec<Span> {
    let spans = bytes.split_inclusive(|byte| *byte == b'\n').scan(0, |start, line| {
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let start = std::mem::replace(start, *start + line.len());
        Some(Span::from(start..start + text.len()))
    });
    spans.collect()
}

fn tail(mut stderr: impl Read) -> String {
    let mut kept = Vec::new();
    while stderr.by_ref().take(SHOWN_ERROR_BYTES as u64).read_to_end(&mut kept).is_ok_and(|count| count > 0) {
        kept.drain(..kept.len().saturating_sub(SHOWN_ERROR_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}

/// Polls, so that the lock is free for a cancelled statement to end the process.
fn wait(child: &Mutex<Child>) -> Result<ExitStatus> {
    loop {
        if let Some(status) = lock(child).try_wait().map_err(pipe_error)? {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Ends the script when its rows are no longer wanted.
struct Process {
    child: Arc<Mutex<Child>>,
    _folder: Option<TempDir>,
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.child);
        child.kill().and_then(|()| child.wait()).ok();
    }
}

impl DisplayAs for TransformExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Transform: {}", self.script.command)
    }
}

impl ExecutionPlan for TransformExec {
    fn name(&self) -> &str {
        "TransformExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> PlanResult<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), ..Self::clone(&self) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        Ok(self.run(self.input.execute(partition, context)?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_a_word_together() {
        assert_eq!(split_command(r#" awk  '{print $1 "x"}' "" a"b c" "#), ["awk", r#"{print $1 "x"}"#, "", "ab c"]);
    }

    #[test]
    fn lines_end_at_a_line_feed_or_at_the_end() {
        let bytes = b"a\r\n\nbc";
        let lines: Vec<_> = line_spans(bytes).into_iter().map(|span| &bytes[span.range()]).collect();
        assert_eq!(lines, [&b"a"[..], b"", b"bc"]);
    }
}
