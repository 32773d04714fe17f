//! A command's options and paths.

use std::fmt::Display;

use super::{Command, Item};
use crate::session::Context;
use crate::{Error, Result};

pub(super) struct Arguments<'a> {
    pub command: &'a str,
    /// Each with its value, if it takes one.
    options: Vec<(&'a str, Option<&'a str>)>,
    pub paths: &'a [String],
    usage: String,
    on_skipped: Option<&'a dyn Fn(&str)>,
}

impl<'a> Arguments<'a> {
    pub fn parse(
        command: &'a str,
        (_, known, paths, least, _): &Command,
        words: &'a [String],
        on_skipped: Option<&'a dyn Fn(&str)>,
    ) -> Result<Self> {
        let usage = usage(command, known, paths);
        let mut arguments = Self { command, options: Vec::new(), paths: words, usage, on_skipped };
        while let [word, rest @ ..] = arguments.paths
            && word.starts_with('-')
            && word != "-"
        {
            if word == "--" {
                arguments.paths = rest;
                break;
            }
            // The letters after `-p` choose among attributes, of which there are only the mode and the time here.
            let is_list = command == "-cp" && word.trim_end_matches(['t', 'o', 'p', 'a', 'x']) == "-";
            let name = if is_list && word.starts_with("-p") { "-p" } else { word };
            let (value, rest) = match (known.iter().find(|option| option.split(' ').next() == Some(name)), rest) {
                (Some(option), _) if *option == name => (None, rest),
                (Some(_), [value, rest @ ..]) => (Some(value.as_str()), rest),
                (Some(_), []) => return Err(arguments.misuse(format!("{name} needs a value"))),
                // A mode, such as `-w`.
                (None, _) if command == "-chmod" => break,
                (None, _) => return Err(arguments.misuse(format!("Illegal option {name}"))),
            };
            arguments.options.push((name, value));
            arguments.paths = rest;
        }
        if arguments.paths.len() < *least {
            return Err(arguments.misuse("Not enough arguments"));
        }
        // An unset variable in a script must not stand for the working folder.
        if arguments.paths.iter().any(String::is_empty) {
            return Err(arguments.misuse("An argument is empty"));
        }
        Ok(arguments)
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(given, _)| *given == option)
    }

    pub fn value(&self, option: &str) -> Option<&str> {
        self.options.iter().rfind(|(given, _)| *given == option)?.1
    }

    pub fn misuse(&self, problem: impl Display) -> Error {
        Error::parse(format!("{problem}. Usage: dfs {}", self.usage))
    }

    /// Hadoop's form of an error.
    pub fn error(&self, path: &str, cause: impl Display) -> Error {
        Error::execution(format!("{}: `{path}': {cause}", &self.command[1..]))
    }

    /// A path that the command cannot take fails a statement. A program reports it, and goes on with the others.
    pub fn skip(&self, path: &str, cause: impl Display) -> Result<()> {
        let error = self.error(path, cause);
        self.on_skipped.map(|report| report(error.message())).ok_or(error)
    }

    /// What these paths or globs match. Each should match something.
    pub fn existing(&self, context: &Context, paths: &[String], local: bool) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for text in paths {
            let lists_one_level = self.command == "-ls" && !self.has("-R") && !text.contains("/user/hive");
            if !local && !lists_one_level && context.paths.leaves_out_warehouse(text) {
                context
                    .warn(&format!("{text} leaves out the warehouse, which lies elsewhere: name /user/hive/warehouse"));
            }
            let found = Item::matching(context, text, local)?;
            if found.is_empty() {
                self.skip(text, "No such file or directory")?;
            }
            items.extend(found);
        }
        Ok(items)
    }
}

pub(super) fn usage(command: &str, options: &[&str], paths: &str) -> String {
    let options: String = options.iter().map(|option| format!("[{option}] ")).collect();
    format!("{command} {options}{paths}")
}

type Setting<'a> = (&'a str, &'a str);

/// Parts the options that come before the command, such as `-D key=value`, from the rest. Returns them as settings.
pub(super) fn generic_options(mut words: &[String]) -> Result<(Vec<Setting<'_>>, &[String])> {
    let mut settings = Vec::new();
    loop {
        let (setting, rest) = match words {
            [flag, uri, rest @ ..] if flag == "-fs" => (Some(("fs.defaultFS", uri.as_str())), rest),
            [flag, setting, rest @ ..] if flag == "-D" => (setting.split_once('='), rest),
            [flag, rest @ ..] if flag.starts_with("-D") => (flag[2..].split_once('='), rest),
            _ => return Ok((settings, words)),
        };
        match setting.ok_or_else(|| Error::parse("dfs -D takes KEY=VALUE"))? {
            ("fs.defaultFS" | "fs.default.name", uri) if !uri.starts_with("hdfs:") => {
                return Err(Error::parse("dfs takes only hdfs:// as its default file system: give each path a scheme"));
            }
            setting => settings.push(setting),
        }
        words = rest;
    }
}
