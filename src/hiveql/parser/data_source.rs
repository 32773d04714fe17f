//! Spark's data sources: USING, OPTIONS, and files named with their format.

use super::{Parser, Result};
use crate::ast::{DataSource, Ident, Properties};
use crate::lexer::{TokenKind, quoted_length, tokenize};

impl Parser<'_, '_> {
    /// What follows USING.
    pub(super) fn data_source(&mut self) -> Result<DataSource> {
        self.refuse(&["delta", "hudi", "jdbc"]).map_err(|mut error| {
            error.message.insert_str(0, "USING ");
            error
        })?;
        let position = self.position();
        Ok(DataSource {
            provider: Ident { name: self.dotted_name()?.to_lowercase(), position },
            options: self.options()?,
        })
    }

    /// `[OPTIONS (key [=] value, ...)]`, where neither side needs quotes.
    pub(super) fn options(&mut self) -> Result<Properties> {
        let option = |parser: &mut Self| {
            if let Some(pair) = parser.adjacent_strings() {
                return Ok(pair);
            }
            let key = if parser.at_string() { parser.string()? } else { parser.dotted_name()? };
            parser.eat("=");
            Ok((key, parser.constant()?))
        };
        Ok(self.after("options", |parser| parser.possibly_empty_list(option))?.unwrap_or_default())
    }

    /// ``format.`/path` `` in FROM: the path, and the properties that read it as Spark does.
    pub(super) fn files_in_format(&mut self) -> Option<(String, Properties)> {
        let TokenKind::QuotedName(path) = self.kind(2) else { return None };
        let is_path = path.starts_with('/') || path.contains(":/");
        if !is_path || !self.at_any(&["parquet .", "orc .", "avro .", "json .", "csv .", "text ."]) {
            return None;
        }
        let format = self.advance().to_lowercase();
        let mut properties = vec![("combdb.format", if format == "text" { "textfile" } else { &format })];
        let untyped = [("skip.header.line.count", "0"), ("columns.types", "string")];
        match format.as_str() {
            "csv" => properties.extend([("separatorChar", ",")].into_iter().chain(untyped)),
            "text" => {
                let whole_lines = [("field.delim", "\0"), ("serialization.null.format", "\n"), ("columns", "value")];
                properties.extend(whole_lines.into_iter().chain(untyped));
            }
            _ => {}
        }
        self.expect(".").ok()?;
        self.advance();
        Some((path.clone(), properties.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }

    /// `'key' 'value'`, which the lexer has joined into one string.
    fn adjacent_strings(&mut self) -> Option<(String, String)> {
        let (TokenKind::String(both), written) = (self.kind(0), self.source.written(self.index())) else { return None };
        let length = quoted_length(written).filter(|length| *length < written.len())?;
        let TokenKind::String(key) = tokenize(&written[..length]).ok()?.0.pop()?.kind else { return None };
        let value = both.strip_prefix(&key)?.to_owned();
        self.advance();
        Some((key, value))
    }

    fn dotted_name(&mut self) -> Result<String> {
        let mut name = self.word()?.to_owned();
        while let Some(part) = self.after(".", Self::word)? {
            name = format!("{name}.{part}");
        }
        Ok(name)
    }

    /// The path that the statement gives in its own place, or else as an option, which is taken out.
    pub(super) fn one_path(&self, own: Option<String>, using: &mut DataSource) -> Result<Option<String>> {
        let options = using.options.extract_if(.., |(key, _)| key.eq_ignore_ascii_case("path"));
        let mut paths: Vec<_> = own.into_iter().chain(options.map(|(_, path)| path)).collect();
        paths.dedup();
        match paths.len() {
            0 | 1 => Ok(paths.pop()),
            _ => Err(self.error("the path is given twice, once as an option")),
        }
    }
}
