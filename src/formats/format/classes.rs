//! Hive's Java class names for containers and SerDes. In each list the first name is the one that Hive prints today,
//! and the rest are found in old tables and other distributions.

use crate::{Container, Error, FileFormat, Result, SerDe};

/// The three classes that a `STORED AS` name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes {
    pub input_format: &'static str,
    pub output_format: &'static str,
    pub serde: &'static str,
}

const STORED_AS: [(&str, Container, SerDe); 11] = [
    ("TEXTFILE", Container::Text, SerDe::LazySimple),
    ("SEQUENCEFILE", Container::SequenceFile, SerDe::LazySimple),
    ("RCFILE", Container::RcFile, SerDe::LazyBinaryColumnar),
    ("ORC", Container::Orc, SerDe::Orc),
    ("ORCFILE", Container::Orc, SerDe::Orc),
    ("PARQUET", Container::Parquet, SerDe::Parquet),
    ("PARQUETFILE", Container::Parquet, SerDe::Parquet),
    ("AVRO", Container::Avro, SerDe::Avro),
    ("AVROFILE", Container::Avro, SerDe::Avro),
    ("JSONFILE", Container::Text, SerDe::Json),
    ("CSV", Container::Text, SerDe::OpenCsv),
];

const SYMLINK_INPUT_FORMAT: &str = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat";

/// Whether a table's own files hold no rows, but the paths of the files that do.
pub fn lists_paths(input_format: &str) -> bool {
    input_format == SYMLINK_INPUT_FORMAT
}

impl Classes {
    /// Takes a name such as `ORC`, in any case.
    pub fn stored_as(name: &str) -> Result<Self> {
        let Some((_, container, serde)) = STORED_AS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)) else {
            return Err(Error::invalid(format!(
                "Unrecognized file format in STORED AS clause: '{name}'; \
                 use TEXTFILE, SEQUENCEFILE, RCFILE, ORC, PARQUET, AVRO, JSONFILE or CSV"
            )));
        };
        Ok(Self {
            input_format: container.input_format(),
            output_format: container.output_format(),
            serde: serde.class(),
        })
    }
}

impl Container {
    const ALL: [Self; 7] =
        [Self::Text, Self::LzoText, Self::SequenceFile, Self::RcFile, Self::Orc, Self::Parquet, Self::Avro];

    /// Refuses a class that is unknown, and a pair that would write what it cannot read.
    pub fn from_classes(input_format: &str, output_format: &str) -> Result<Self> {
        let container = Self::from_input_format(input_format)?;
        let is_known = Self::is_output_format(output_format);
        if container.output_formats().contains(&output_format) || (is_known && lists_paths(input_format)) {
            return Ok(container);
        }
        let problem = match is_known {
            true => format!("does not write what input format '{input_format}' reads"),
            false => "is not supported".to_owned(),
        };
        Err(Error::invalid(format!("output format '{output_format}' {problem}; use '{}'", container.output_format())))
    }

    fn is_output_format(class: &str) -> bool {
        Self::ALL.iter().any(|container| container.output_formats().contains(&class))
    }

    /// That of the files with a table's rows. Where its own files list them, the SerDe tells, as in Trino and Athena.
    /// Any known output format will do for reading.
    pub fn of_rows(input_format: &str, output_format: &str, serde: &str) -> Result<Self> {
        let own = match Self::is_output_format(output_format) {
            true => Self::from_input_format(input_format)?,
            false => Self::from_classes(input_format, output_format)?,
        };
        if !lists_paths(input_format) {
            return Ok(own);
        }
        Ok(match SerDe::from_class(serde)? {
            SerDe::Orc => Self::Orc,
            SerDe::Parquet => Self::Parquet,
            SerDe::Avro => Self::Avro,
            SerDe::Columnar | SerDe::LazyBinaryColumnar => Self::RcFile,
            _ => Self::Text,
        })
    }

    pub fn from_input_format(class: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|container| container.input_formats().contains(&class));
        found.ok_or_else(|| Error::invalid(format!("input format '{class}' is not supported")))
    }

    pub fn input_format(self) -> &'static str {
        self.input_formats()[0]
    }

    pub fn output_format(self) -> &'static str {
        self.output_formats()[0]
    }

    /// As `STORED AS` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text | Self::LzoText => "TEXTFILE",
            Self::SequenceFile => "SEQUENCEFILE",
            Self::RcFile => "RCFILE",
            Self::Orc => "ORC",
            Self::Parquet => "PARQUET",
            Self::Avro => "AVRO",
        }
    }

    fn input_formats(self) -> &'static [&'static str] {
        match self {
            Self::Text => &[
                "org.apache.hadoop.mapred.TextInputFormat",
                "org.apache.hadoop.mapred.lib.CombineTextInputFormat",
                SYMLINK_INPUT_FORMAT,
            ],
            Self::LzoText => &[
                "com.hadoop.mapred.DeprecatedLzoTextInputFormat",
                "com.hadoop.mapreduce.LzoTextInputFormat",
                "com.twitter.elephantbird.mapred.input.DeprecatedLzoTextInputFormat",
            ],
            Self::SequenceFile => &["org.apache.hadoop.mapred.SequenceFileInputFormat"],
            Self::RcFile => &["org.apache.hadoop.hive.ql.io.RCFileInputFormat"],
            Self::Orc => &["org.apache.hadoop.hive.ql.io.orc.OrcInputFormat"],
            Self::Parquet => &[
                "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
                "parquet.hive.DeprecatedParquetInputFormat",
                "parquet.hive.MapredParquetInputFormat",
                "com.cloudera.impala.hive.serde.ParquetInputFormat",
            ],
            Self::Avro => &[
                "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
                "com.linkedin.haivvreo.AvroContainerInputFormat",
            ],
        }
    }

    fn output_formats(self) -> &'static [&'static str] {
        match self {
            Self::Text | Self::LzoText => &[
                "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
                "org.apache.hadoop.hive.ql.io.IgnoreKeyTextOutputFormat",
                "org.apache.hadoop.mapred.TextOutputFormat",
            ],
            Self::SequenceFile => &[
                "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
                "org.apache.hadoop.mapred.SequenceFileOutputFormat",
            ],
            Self::RcFile => &["org.apache.hadoop.hive.ql.io.RCFileOutputFormat"],
            Self::Orc => &["org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat"],
            Self::Parquet => &[
                "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
                "parquet.hive.DeprecatedParquetOutputFormat",
                "parquet.hive.MapredParquetOutputFormat",
                "com.cloudera.impala.hive.serde.ParquetOutputFormat",
            ],
            Self::Avro => &[
                "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
                "com.linkedin.haivvreo.AvroContainerOutputFormat",
            ],
        }
    }
}

impl FileFormat {
    /// For a container that has only one SerDe.
    pub(crate) fn require_serde(&self, serde: SerDe) -> Result<()> {
        let (container, found, needed) = (self.container.name(), self.serde.class(), serde.class());
        match self.serde == serde {
            true => Ok(()),
            false => Err(Error::invalid(format!("{container} files need SerDe '{needed}', and not '{found}'"))),
        }
    }
}

impl SerDe {
    pub const ALL: [Self; 12] = [
        Self::LazySimple,
        Self::MultiDelimit,
        Self::OpenCsv,
        Self::Regex,
        Self::Json,
        Self::OpenXJson,
        Self::LazyBinary,
        Self::Columnar,
        Self::LazyBinaryColumnar,
        Self::Orc,
        Self::Parquet,
        Self::Avro,
    ];

    pub fn from_class(class: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|serde| serde.classes().contains(&class));
        found.ok_or_else(|| Error::invalid(format!("SerDe '{class}' is not supported")))
    }

    pub fn class(self) -> &'static str {
        self.classes()[0]
    }

    fn classes(self) -> &'static [&'static str] {
        match self {
            Self::LazySimple => &["org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"],
            Self::MultiDelimit => &[
                "org.apache.hadoop.hive.serde2.MultiDelimitSerDe",
                "org.apache.hadoop.hive.contrib.serde2.MultiDelimitSerDe",
            ],
            Self::OpenCsv => &["org.apache.hadoop.hive.serde2.OpenCSVSerde", "com.bizo.hive.serde.csv.CSVSerde"],
            Self::Regex => {
                &["org.apache.hadoop.hive.serde2.RegexSerDe", "org.apache.hadoop.hive.contrib.serde2.RegexSerDe"]
            }
            Self::Json => &[
                "org.apache.hadoop.hive.serde2.JsonSerDe",
                "org.apache.hive.hcatalog.data.JsonSerDe",
                "org.apache.hcatalog.data.JsonSerDe",
                "org.apache.hadoop.hive.contrib.serde2.JsonSerde",
                "com.cloudera.hive.serde.JSONSerDe",
            ],
            Self::OpenXJson => &["org.openx.data.jsonserde.JsonSerDe"],
            Self::LazyBinary => &["org.apache.hadoop.hive.serde2.lazybinary.LazyBinarySerDe"],
            Self::Columnar => &["org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe"],
            Self::LazyBinaryColumnar => &["org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe"],
            Self::Orc => &["org.apache.hadoop.hive.ql.io.orc.OrcSerde"],
            Self::Parquet => {
                &["org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe", "parquet.hive.serde.ParquetHiveSerDe"]
            }
            Self::Avro => &["org.apache.hadoop.hive.serde2.avro.AvroSerDe", "com.linkedin.haivvreo.AvroSerDe"],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_as_name_leads_back_to_its_container_and_serde() {
        for (name, container, serde) in STORED_AS {
            let classes = Classes::stored_as(&name.to_lowercase()).unwrap();
            assert_eq!(Container::from_classes(classes.input_format, classes.output_format).unwrap(), container);
            assert_eq!(SerDe::from_class(classes.serde).unwrap(), serde);
        }
    }

    #[test]
    fn unknown_and_mismatched_classes_are_refused_by_name() {
        let message = |result: Result<Container>| result.unwrap_err().to_string();
        let (text, orc) = (Container::Text, Container::Orc);
        assert!(message(Container::from_classes("a.B", text.output_format())).contains("'a.B' is not supported"));
        assert!(message(Container::from_classes(text.input_format(), "c.D")).contains("'c.D' is not supported"));
        assert!(message(Container::from_classes(text.input_format(), orc.output_format())).contains("does not write"));
        assert!(SerDe::from_class("e.F").unwrap_err().to_string().contains("'e.F'"));
        assert!(Classes::stored_as("xml").unwrap_err().to_string().contains("'xml'"));
    }
}
