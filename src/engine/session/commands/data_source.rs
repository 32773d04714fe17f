//! Spark's `USING provider OPTIONS (...)`, put into Hive's formats and properties.

use combdb_formats::codec::Codec;
use combdb_formats::{Classes, SerDe};
use combdb_hiveql::ast::{
    ColumnDef, CreateFileView, CreateTable, CreateView, DataSource, Ident, RowFormat, StoredAs, TableSource, WithText,
};
use combdb_hiveql::parse_query;
use combdb_metastore::{Field, Properties, Storage, Table};
use combdb_types::{Column, HiveType};

use super::definition::{HEADER_LINES, set_row_format};
use super::show_create::{joined, quoted};
use super::view;
use crate::session::Context;
use crate::table::undeclared;
use crate::{Error, Outcome, Result};

/// Marks a table that USING made.
const PROVIDER: &str = "combdb.spark.provider";
const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";
const NULL_FORMAT: &str = "combdb.csv.null.format";
const QUOTES_EMPTY: &str = "combdb.csv.quote.empty";
const TIMESTAMP_FORMAT: &str = "combdb.text.timestamp.format";

#[derive(Clone, Copy, PartialEq)]
enum Provider {
    Parquet,
    Orc,
    Avro,
    Csv,
    Json,
    Text,
}

/// Each with its name in USING, and its name in STORED AS.
const PROVIDERS: [(Provider, &str, &str); 6] = [
    (Provider::Parquet, "parquet", "parquet"),
    (Provider::Orc, "orc", "orc"),
    (Provider::Avro, "avro", "avro"),
    (Provider::Csv, "csv", "textfile"),
    (Provider::Json, "json", "jsonfile"),
    (Provider::Text, "text", "textfile"),
];

pub(super) struct Source {
    provider: Provider,
    name: &'static str,
    /// Its name in STORED AS.
    format: &'static str,
    serde_properties: Properties,
    properties: Properties,
    infers_types: bool,
}

impl Source {
    pub fn new(DataSource { provider, options }: &DataSource) -> Result<Self> {
        let Some(&(known, name, format)) = PROVIDERS.iter().find(|(_, name, _)| provider.name == *name) else {
            let names = joined(PROVIDERS, ", ", |(_, name, _)| name.to_owned());
            return Err(
                Error::semantic(format!("USING {provider} is not supported: use {names}")).at(provider.position)
            );
        };
        let mut source = Self {
            provider: known,
            name,
            format,
            serde_properties: defaults(known).iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            properties: Properties::new(),
            infers_types: known != Provider::Csv,
        };
        options.iter().try_for_each(|(key, value)| source.take_option(key, value))?;
        Ok(source)
    }

    fn take_option(&mut self, key: &str, value: &str) -> Result<()> {
        use Provider::{Avro, Csv, Json, Orc, Parquet, Text};
        let name = self.name;
        let refusal = || Error::semantic(format!("USING {name} does not support the option {key} = {}", quoted(value)));
        let flag = || value.to_lowercase().parse::<bool>().map_err(|_| refusal());
        let is = |other: &str| value.eq_ignore_ascii_case(other);
        let mut for_serde = |key: &str, value: &str| drop(self.serde_properties.insert(key.into(), value.into()));
        let mut for_table = |key: &str, value: &str| drop(self.properties.insert(key.into(), value.into()));
        let is_uncompressed = is("none") || is("uncompressed");
        match (self.provider, key.to_lowercase().as_str()) {
            (Parquet, "compression") => {
                for_table("parquet.compression", if is_uncompressed { "uncompressed" } else { value })
            }
            (Orc, "compression") => for_table("orc.compress", if is_uncompressed { "none" } else { value }),
            (Avro, "compression") => for_table("avro.output.codec", if is_uncompressed { "null" } else { value }),
            (_, "compression" | "codec") if is_uncompressed => for_table("hive.exec.compress.output", "false"),
            (Csv | Json | Text, "compression" | "codec") => {
                for_table("hive.exec.compress.output", "true");
                for_table("mapreduce.output.fileoutputformat.compress.codec", Codec::from_name(value)?.class_name());
            }
            (_, "partitionoverwritemode") if is("static") || is("dynamic") => for_table(OVERWRITE_MODE, value),
            (_, "recursivefilelookup") => for_table(crate::table::READS_SUBFOLDERS, &flag()?.to_string()),
            (Parquet | Orc | Avro, _) if key.starts_with(&format!("{name}.")) => for_table(key, value),
            // Files are always matched to the columns one by one.
            (Parquet | Orc, "mergeschema") => _ = flag()?,
            (Csv, "multiline") if flag()? => {}
            (Csv, "multiline") => for_serde("combdb.csv.max.multiline.bytes", "1"),
            (Csv | Json, "encoding" | "charset") => for_serde("serialization.encoding", value),
            (Csv | Json, "timestampformat") => {
                for_serde(TIMESTAMP_FORMAT, value);
                for_serde("timestamp.formats", value);
            }
            (Csv | Json, "dateformat") if value == "yyyy-MM-dd" => {}
            (Csv | Json, "mode") if is("permissive") => {}
            (Csv | Json, "mode") if is("failfast") => {
                for_serde("use.null.for.invalid.data", "false");
                self.serde_properties.remove("ignore.malformed.json");
            }
            (Csv, "header") => for_table(HEADER_LINES, if flag()? { "1" } else { "0" }),
            (Csv, "sep" | "delimiter") => for_serde("separatorChar", &value.replace("\\t", "\t")),
            (Csv, "quote") if matches!(value, "" | "\0") => {
                for_serde("quoteChar", "\0");
                for_serde(QUOTES_EMPTY, "false");
            }
            (Csv, "quote") => for_serde("quoteChar", value),
            // To OpenCSVSerde, a quote in this place stands for a backslash.
            (Csv, "escape") => for_serde("escapeChar", if matches!(value, "" | "\"") { "\0" } else { value }),
            (Csv, "quoteall") => for_serde("applyQuotesToAll", &flag()?.to_string()),
            (Csv, "nullvalue") => for_serde(NULL_FORMAT, value),
            (Csv, "emptyvalue") if value.is_empty() => for_serde(QUOTES_EMPTY, "false"),
            (Csv, "inferschema") => self.infers_types = flag()?,
            (Csv, "ignoreleadingwhitespace" | "ignoretrailingwhitespace") if is("false") => {}
            (Json, "multiline") => for_serde("combdb.json.multiline", &flag()?.to_string()),
            (Json, "ignorenullfields") => for_serde("explicit.null", &(!flag()?).to_string()),
            (Csv | Json | Text, "linesep") if value == "\n" => {}
            _ => return Err(refusal()),
        }
        Ok(())
    }

    fn stored_as(&self) -> StoredAs {
        StoredAs::Named(Ident::new(self.format))
    }

    fn row_format(&self, properties: Properties) -> Option<RowFormat> {
        let properties = properties.into_iter().collect();
        Some(match self.provider {
            Provider::Csv => RowFormat::Serde { class: SerDe::OpenCsv.class().to_owned(), properties },
            Provider::Text => RowFormat::Serde { class: SerDe::LazySimple.class().to_owned(), properties },
            _ => RowFormat::Delimited(properties),
        })
    }

    pub fn for_directory(&self, columns: &[Column]) -> Result<(Option<RowFormat>, Option<StoredAs>)> {
        let mut properties = self.serde_properties.clone();
        properties.extend(self.properties.clone());
        if self.provider == Provider::Text {
            check_one_string(columns)?;
            // Nothing reads the rows back, so a value may be several lines.
            properties.insert("combdb.text.exact".into(), "true".into());
        }
        Ok((self.row_format(properties), Some(self.stored_as())))
    }

    /// What `FROM 'path'(...)` needs in order to read files as Spark does.
    fn overrides(&self, columns: &[ColumnDef]) -> Vec<(String, String)> {
        let mut all = self.serde_properties.clone();
        all.extend(self.properties.clone());
        if let Some(null) = all.remove(NULL_FORMAT) {
            all.insert("serialization.null.format".into(), null);
        }
        all.retain(|key, _| undeclared::is_override(key));
        let mut set = |key: &str, value: &str| _ = all.entry(key.into()).or_insert(value.into());
        set(undeclared::FORMAT, if self.provider == Provider::Text { "textfile" } else { self.name });
        if matches!(self.provider, Provider::Csv | Provider::Text) {
            set(HEADER_LINES, "0");
        }
        if !columns.is_empty() {
            set("columns", &joined(columns, ",", |column| column.name.name.clone()));
            set("columns.types", &joined(columns, ",", |column| super::show_create::type_text(&column.ty)));
        }
        if self.provider == Provider::Text {
            set("field.delim", "\0");
            set("columns", "value");
        }
        if self.provider == Provider::Text || !self.infers_types {
            set("columns.types", "string");
        }
        all.into_iter().collect()
    }
}

/// For the tables that Spark itself has made in a Hive metastore.
pub(crate) fn spark_formats(provider: &str, options: Properties) -> Result<(Storage, Properties), String> {
    let provider = provider.to_lowercase();
    // It may be named by its class, as in `org.apache.spark.sql.parquet`.
    let name = provider.strip_prefix("org.apache.spark.sql.").unwrap_or(&provider);
    let using = DataSource { provider: Ident::new(name), options: options.into_iter().collect() };
    let source = Source::new(&using).map_err(|error| error.message().to_owned())?;
    let Classes { input_format, output_format, serde } =
        Classes::stored_as(source.format).map_err(|it| it.to_string())?;
    let (input_format, output_format, serde) = (input_format.into(), output_format.into(), serde.into());
    let mut storage = Storage { input_format, output_format, serde, ..Storage::default() };
    set_row_format(&mut storage, source.row_format(source.serde_properties.clone()));
    Ok((storage, source.properties))
}

/// Spark's, where they are not the SerDe's.
fn defaults(provider: Provider) -> &'static [(&'static str, &'static str)] {
    match provider {
        Provider::Parquet | Provider::Orc | Provider::Avro => &[],
        Provider::Csv => &[
            ("separatorChar", ","),
            ("quoteChar", "\""),
            ("escapeChar", "\\"),
            ("applyQuotesToAll", "false"),
            (NULL_FORMAT, ""),
            (TIMESTAMP_FORMAT, "iso8601"),
        ],
        Provider::Json => {
            &[("explicit.null", "false"), ("ignore.malformed.json", "true"), (TIMESTAMP_FORMAT, "iso8601")]
        }
        Provider::Text => &[("serialization.last.column.takes.rest", "true"), ("serialization.null.format", "\n")],
    }
}

fn check_one_string(columns: &[Column]) -> Result<()> {
    match columns {
        [column] if column.ty.is_text() => Ok(()),
        _ => Err(Error::semantic("USING text takes one column, of strings")),
    }
}

pub(super) fn check_columns(table: &Table) -> Result<()> {
    match table.properties.get(PROVIDER) {
        Some(provider) if provider == "text" => {
            check_one_string(&Vec::from_iter(table.storage.columns.iter().map(Field::column)))
        }
        _ => Ok(()),
    }
}

/// The same statement without USING.
pub(super) fn in_hive_terms(context: &Context, mut table: CreateTable) -> Result<CreateTable> {
    let Some(using) = table.using.take() else { return Ok(table) };
    table.external |= table.location.is_some();
    if table.is_iceberg {
        table.properties.splice(..0, using.options.into_iter().chain([(PROVIDER.to_owned(), using.provider.name)]));
        return Ok(table);
    }
    if using.provider.name == "hive" {
        for (key, value) in using.options {
            if !key.eq_ignore_ascii_case("fileformat") {
                return Err(Error::semantic(format!("USING hive does not support the option {key}: use ROW FORMAT")));
            }
            table.stored_as = Some(StoredAs::Named(Ident::new(value.to_lowercase())));
        }
        return Ok(table);
    }
    let source = Source::new(&using)?;
    if source.provider == Provider::Text && table.source == TableSource::Columns(Vec::new()) {
        table.source =
            TableSource::Columns(vec![ColumnDef { name: Ident::new("value"), ty: HiveType::String, comment: None }]);
    }
    if let (TableSource::Columns(columns), Some(path)) = (&mut table.source, &table.location)
        && columns.is_empty()
    {
        let found = &context.path_tables.at(context, path, &source.overrides(&[]))?.table;
        let listed = |field: &Field| ColumnDef { name: Ident::new(&field.name), ty: field.ty.clone(), comment: None };
        columns.extend(found.storage.columns.iter().map(listed));
        if table.partitioned_by.is_empty() {
            table.partitioned_by.extend(found.partition_columns.iter().map(listed));
        }
    }
    let own = std::mem::take(&mut table.properties);
    let provider = (PROVIDER.to_owned(), source.name.to_owned());
    table.properties = source.properties.clone().into_iter().chain([provider]).chain(own).collect();
    table.row_format = source.row_format(source.serde_properties.clone());
    table.stored_as = Some(source.stored_as());
    Ok(table)
}

pub(super) fn create_view(context: &mut Context, statement: CreateFileView) -> Result<Outcome> {
    let CreateFileView { name, or_replace, columns, mut using } = statement;
    let Some((_, path)) = using.options.extract_if(.., |(key, _)| key.eq_ignore_ascii_case("path")).last() else {
        return Err(Error::semantic("A view with USING needs the option path").at(using.provider.position));
    };
    let overrides = Source::new(&using)?.overrides(&columns);
    let overrides = joined(overrides, ", ", |(key, value)| format!("{}={}", quoted(&key), quoted(&value)));
    let text = format!("SELECT * FROM {}({overrides})", quoted(&path));
    let query = WithText { node: parse_query(&text)?, text };
    view::create(context, CreateView { temporary: true, or_replace, ..CreateView::new(name, query) })
}

/// In Spark's own tables, an overwrite with dynamic partitions by default also drops those that get no rows.
pub(super) fn overwrites_all_partitions(context: &Context, table: &Table) -> Result<bool> {
    if !table.properties.contains_key(PROVIDER) {
        return Ok(false);
    }
    let mode = table.properties.get(OVERWRITE_MODE).map(String::as_str).or(context.session.setting(OVERWRITE_MODE));
    match mode.unwrap_or("static").to_lowercase().as_str() {
        "static" => Ok(true),
        "dynamic" => Ok(false),
        other => Err(Error::semantic(format!("{OVERWRITE_MODE} is '{other}', and must be static or dynamic"))),
    }
}
