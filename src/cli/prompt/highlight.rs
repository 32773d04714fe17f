//! Syntax colours.

use std::borrow::Cow;

use combdb_hiveql::{Region, regions};
use rustyline::highlight::{CmdKind, Highlighter};

use super::Assistant;
use crate::terminal::Style;

/// Past this, colouring the statement again at every key would be felt.
const MAX_COLOURED_BYTES: usize = 1 << 16;

const KEYWORDS: &str = "\
    ADD ALL ALTER ANALYZE AND ANTI ARRAY AS ASC ATTACH AVRO BETWEEN BIGINT BINARY BOOLEAN BUCKET BUCKETS BY CASCADE CASE CAST \
    CHANGE CHAR CHECK CLUSTER CLUSTERED CODECS COLLECTION COLUMN COLUMNS COMMENT COMPACT COMPACTIONS COMPARE COMPUTE \
    CONCATENATE CONSTRAINT CREATE CROSS CSV CUBE CURRENT DATA DATABASE DATABASES DATE DECIMAL DEFAULT DEFINED DELETE \
    DELIMITED DESC DESCRIBE DIRECTORY DISTINCT DISTRIBUTE DOUBLE DROP ELSE END ESCAPED EXCEPT EXISTS EXPLAIN EXTENDED \
    EXTERNAL FALSE FIELDS FILEFORMAT FILES FILTER FLOAT FOLLOWING FOR FORMAT FORMATTED FROM FULL FUNCTION FUNCTIONS GROUP \
    GROUPING HAVING IF ILIKE IN INNER INPATH INSERT INT INTERSECT INTERVAL INTO IS ITEMS JOIN JSONFILE KEYS LATERAL LEFT LIKE \
    LIMIT LINES LOAD LOCAL LOCATION MACRO MAP MATCHED MERGE MSCK NOT NULL NULLS OFFSET ON OR ORC ORDER OUTER OVER \
    OVERWRITE PARQUET PARTITION PARTITIONED PARTITIONS PRECEDING PURGE QUALIFY RANGE RCFILE RECURSIVE RENAME REPAIR REPLACE RESET \
    RIGHT RLIKE ROLLUP ROW ROWS SAMPLE SELECT SEMI SEQUENCEFILE SERDE SERDEPROPERTIES SET SETS SHOW SKEWED SMALLINT SORT \
    SORTED SOURCE STATISTICS STORAGE STORED STRING STRUCT TABLE TABLES TABLESAMPLE TBLPROPERTIES TEMPORARY TERMINATED \
    TEXTFILE THEN TIMESTAMP TINYINT TRANSFORM TRUE TRUNCATE UNBOUNDED UNDROP UNION UPDATE USE USING VALUES VARCHAR VIEW \
    VIEWS WHEN WHERE WINDOW WITH";

pub fn keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.split(' ')
}

pub fn is_keyword(word: &str) -> bool {
    keywords().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn style(region: Region, text: &str) -> Style {
    match region {
        Region::Comment => Style::Dim,
        Region::Unclosed if text.starts_with('/') => Style::Dim,
        Region::Quoted | Region::Unclosed if !text.starts_with('`') => Style::Green,
        Region::Word if text.starts_with(|first: char| first.is_ascii_digit()) => Style::Yellow,
        Region::Word if is_keyword(text) => Style::Cyan,
        _ => Style::Plain,
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if !self.highlight_char(line, 0, CmdKind::Other) {
            return line.into();
        }
        // A string or a comment may have begun on an earlier line.
        let (script, start) = (self.earlier_lines.clone() + line, self.earlier_lines.len());
        let own = regions(&script).filter(|(_, range)| range.end > start);
        own.map(|(region, range)| {
            self.screen.paint(style(region, &script[range.clone()]), &script[range.start.max(start)..range.end])
        })
        .collect::<String>()
        .into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        self.screen.paint(Style::Bold, prompt)
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        self.screen.has_colour
            && kind != CmdKind::MoveCursor
            && self.earlier_lines.len() + line.len() < MAX_COLOURED_BYTES
    }
}
