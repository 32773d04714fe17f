//! BeeLine's flags. Any `--name=value` is an option, whose name may be in any case, so clap cannot read them.

use std::str::FromStr;

use super::layout::Format;
use crate::arguments::key_and_value;
use crate::console::Console;
use crate::failure::{Failure, Result};

pub const USAGE: &str = "\
Usage: beeline [-u URL] [-n USER] [-p PASSWORD] [-i FILE] [-e SQL | -f FILE] [OPTION ...]
Runs statements on the local warehouse. Without -e or -f, they come from stdin.

  --hivevar KEY=VALUE, --hiveconf KEY=VALUE
  --outputformat=table|csv2|tsv2|dsv|csv|tsv|vertical|xmlattr|xmlelements
  --delimiterForDSV=CHARACTER  --showHeader=false  --nullemptystring=true
  --silent=true  --force=true
";

/// They concern the connection, the terminal or what goes to stderr.
const OPTIONS_WITHOUT_EFFECT: &str = "allowmultilinecommand authtype autocommit autosave color fastconnect historyfile \
    isolation maxheight maxhistoryrows report showdbinprompt showelapsedtime shownestederrs showwarnings trimscripts \
    verbose";

#[derive(Default)]
pub struct Flags {
    pub url: Option<String>,
    pub user: Option<String>,
    pub init_files: Vec<String>,
    pub scripts: Vec<String>,
    pub file: Option<String>,
    /// Each key as SET takes it.
    pub settings: Vec<(String, String)>,
    pub wants_help: bool,
    pub options: Options,
}

/// What `--name=value` and `!set name value` change.
pub struct Options {
    pub silent: bool,
    pub force: bool,
    pub format: Format,
    pub delimiter: char,
    pub show_header: bool,
    pub header_interval: usize,
    pub null_is_empty: bool,
    pub escapes_line_ends: bool,
    pub binary_is_text: bool,
    pub incremental: bool,
    pub page_rows: usize,
    pub max_column_width: usize,
    pub max_width: usize,
    pub truncates: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            silent: false,
            force: false,
            format: Format::Table,
            delimiter: '|',
            show_header: true,
            header_interval: 100,
            null_is_empty: false,
            escapes_line_ends: false,
            binary_is_text: true,
            incremental: true,
            page_rows: 1000,
            max_column_width: 50,
            max_width: 80,
            truncates: false,
        }
    }
}

impl Flags {
    pub fn parse(words: Vec<String>, console: &Console) -> Result<Self> {
        let mut flags = Self::default();
        let mut words = words.into_iter().peekable();
        let is_value = |word: &String| !word.starts_with('-');
        while let Some(word) = words.next() {
            let (name, attached) = word.split_once('=').map_or((word.as_str(), None), |(name, it)| (name, Some(it)));
            let mut value = || {
                let value = attached.map(str::to_owned).or_else(|| words.next());
                value.ok_or_else(|| Failure::Other(format!("{name} needs a value")))
            };
            match name {
                "-u" => flags.url = Some(value()?),
                "-n" => flags.user = Some(value()?),
                "-f" => flags.file = Some(value()?),
                "-e" | "-i" => {
                    let values = if name == "-e" { &mut flags.scripts } else { &mut flags.init_files };
                    values.push(value()?);
                    values.extend(std::iter::from_fn(|| words.next_if(is_value)));
                }
                // There is no server to log in to.
                "-p" => drop(words.next_if(|word| !word.starts_with("--") && (is_value(word) || word.len() > 2))),
                "-w" | "--password-file" | "-d" | "-a" => drop(value()?),
                "--hivevar" | "-hivevar" | "--hiveconf" | "-hiveconf" => {
                    let setting =
                        key_and_value(&value()?).map_err(|cause| Failure::Other(format!("{name}: {cause}")))?;
                    let prefix = if name.ends_with("var") { "hivevar:" } else { "" };
                    flags.settings.push((format!("{prefix}{}", setting.0), setting.1));
                }
                "-h" | "--help" => flags.wants_help = true,
                "-c" | "-r" | "--reconnect" | "--property-file" => {
                    return Err(Failure::Other(format!("{name} is not supported: give the URL with -u")));
                }
                _ if name.starts_with("--") => flags.options.set(&name[2..], attached.unwrap_or("true"), console)?,
                _ if name.starts_with('-') => return Err(Failure::Other(format!("Unrecognized option: {name}"))),
                // It is not repeated, since it may be a password.
                _ => console.warn("As in BeeLine, an argument that belongs to no flag is ignored"),
            }
        }
        Ok(flags)
    }
}

impl Options {
    pub fn set(&mut self, name: &str, value: &str, console: &Console) -> Result<()> {
        let is_on = ["true", "1", "on", "yes"].iter().any(|word| word.eq_ignore_ascii_case(value));
        let wrong = |wanted: &str| Failure::Other(format!("{name}={value}: expected {wanted}"));
        let number = || usize::from_str(value).map_err(|_| wrong("a whole number"));
        match (name.to_ascii_lowercase().as_str(), value) {
            ("silent", _) => self.silent = is_on,
            ("force", _) => self.force = is_on,
            ("showheader", _) => self.show_header = is_on,
            ("nullemptystring", _) => self.null_is_empty = is_on,
            ("escapecrlf", _) => self.escapes_line_ends = is_on,
            ("convertbinaryarraytostring", _) => self.binary_is_text = is_on,
            ("incremental", _) => self.incremental = is_on,
            ("truncatetable", _) => self.truncates = is_on,
            ("headerinterval", _) => self.header_interval = number()?,
            ("incrementalbufferrows", _) => self.page_rows = number()?,
            ("maxcolumnwidth", _) => self.max_column_width = number()?,
            ("maxwidth", _) => self.max_width = number()?,
            ("delimiterfordsv", _) => self.delimiter = value.chars().next().ok_or_else(|| wrong("a character"))?,
            ("numberformat", "default") | ("delimiter", ";") | ("timeout", "-1" | "0") => {}
            ("entirelineascommand", "false") => {}
            ("numberformat" | "delimiter" | "timeout" | "entirelineascommand", _)
            | ("outputformat", "json" | "jsonfile") => {
                return Err(Failure::Other(format!("{name}={value} is not supported")));
            }
            ("outputformat", _) => {
                self.format = Format::named(value).unwrap_or_else(|| {
                    console.warn(&format!("There is no output format '{value}'. As in BeeLine, table is used"));
                    Format::Table
                });
            }
            (known, _) if OPTIONS_WITHOUT_EFFECT.split(' ').any(|option| option == known) => {}
            _ => console.warn(&format!("There is no option '{name}'. As in BeeLine, it is ignored")),
        }
        Ok(())
    }
}
