//! The lines that are not SQL: SET, RESET, `!`, dfs, ADD, LIST, DELETE, SOURCE and quit.

use crate::ParseError;
use crate::ast::{Command, Position, ResourceKind};
use crate::script::is_word;

impl ResourceKind {
    pub(crate) fn named(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "jar" | "jars" => Some(Self::Jar),
            "file" | "files" => Some(Self::File),
            "archive" | "archives" => Some(Self::Archive),
            _ => None,
        }
    }
}

/// The first word in lower case, and what follows it.
fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_at(text.find(|character| !is_word(character)).unwrap_or(text.len()));
    (word.to_ascii_lowercase(), rest.trim_start())
}

/// Whether `text` starts with a command such as SET, and so is not SQL.
pub fn is_command(text: &str) -> bool {
    let (word, rest) = first_word(text);
    match word.as_str() {
        "set" | "reset" | "dfs" | "add" | "list" | "source" | "quit" | "exit" => true,
        "delete" => ResourceKind::named(&first_word(rest).0).is_some(),
        _ => text.starts_with('!'),
    }
}

/// Parses a `text` that passes [`is_command`] and starts at `position`.
pub(crate) fn parse(text: &str, position: Position) -> Result<Command, ParseError> {
    parse_command(text.trim_end()).map_err(|message| ParseError::new(position, message))
}

fn parse_command(text: &str) -> Result<Command, String> {
    if let Some(line) = text.strip_prefix('!') {
        return Ok(shell(line.trim_start()));
    }
    let (word, rest) = first_word(text);
    match word.as_str() {
        "set" => set(rest),
        "reset" => Ok(Command::Reset(rest.split_whitespace().filter(|key| *key != "-d").map(String::from).collect())),
        "dfs" => arguments(rest).map(Command::Dfs),
        "source" if rest.is_empty() => Err("SOURCE needs the path of a script".into()),
        "source" => Ok(Command::Source(match arguments(rest).as_deref() {
            Ok([path]) => path.clone(),
            _ => rest.to_owned(),
        })),
        "quit" | "exit" if rest.is_empty() => Ok(Command::Quit),
        "quit" | "exit" => Err(format!("{word} takes no arguments")),
        _ => resources(&word, rest),
    }
}

/// Hadoop's file commands are built in. With a pipe or a redirection the line needs a real shell.
fn shell(line: &str) -> Command {
    let needs_shell = line.contains(['|', '<', '>', '`']) || line.contains("&&");
    let built_in = if needs_shell { None } else { arguments(line).ok() };
    match built_in.as_deref() {
        Some([program, command, rest @ ..])
            if matches!((program.as_str(), command.as_str()), ("hdfs" | "hadoop", "dfs") | ("hadoop", "fs")) =>
        {
            Command::Dfs(rest.to_vec())
        }
        _ => Command::Shell(line.to_owned()),
    }
}

fn set(text: &str) -> Result<Command, String> {
    if let Some((key, value)) = text.split_once('=') {
        return match key.trim() {
            "" => Err("SET needs a name before '='".into()),
            key => Ok(Command::Set { key: key.to_owned(), value: value.trim().to_owned() }),
        };
    }
    let (word, rest) = first_word(text);
    let (second, zone) = first_word(rest);
    match (word.as_str(), second.as_str()) {
        _ if text.is_empty() || text == "-v" => Ok(Command::ListSettings { all: !text.is_empty() }),
        _ if !text.contains(char::is_whitespace) => Ok(Command::ShowSetting(text.to_owned())),
        ("time", "zone") => Ok(Command::Set { key: "hive.local.time.zone".into(), value: arguments(zone)?.join(" ") }),
        ("role" | "autocommit", _) => Err(format!("SET {} is not supported", word.to_uppercase())),
        // Hive takes `SET name value` for a question about a name with a blank in it.
        _ => Ok(Command::ShowSetting(text.to_owned())),
    }
}

fn resources(verb: &str, text: &str) -> Result<Command, String> {
    let (kind, paths) = first_word(text);
    let kind = ResourceKind::named(&kind);
    let kind = kind.ok_or_else(|| format!("expected JAR, FILE or ARCHIVE after {}", verb.to_uppercase()))?;
    let paths = arguments(paths)?;
    match verb {
        "add" if paths.is_empty() => Err("ADD needs a path".into()),
        "add" => Ok(Command::AddResources { kind, paths }),
        "list" => Ok(Command::ListResources { kind, paths }),
        _ => Ok(Command::DeleteResources { kind, paths }),
    }
}

/// Splits at blanks that are outside quotes. As in Hive, a backslash is an ordinary character.
fn arguments(text: &str) -> Result<Vec<String>, String> {
    let mut arguments = Vec::new();
    let mut current: Option<String> = None;
    let mut quote = None;
    for character in text.chars() {
        match quote {
            None if character.is_whitespace() => arguments.extend(current.take()),
            None if matches!(character, '\'' | '"') => {
                quote = Some(character);
                current.get_or_insert_default();
            }
            Some(open) if open == character => quote = None,
            _ => current.get_or_insert_default().push(character),
        }
    }
    if let Some(open) = quote {
        return Err(format!("a {open} is not closed"));
    }
    arguments.extend(current);
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ast::Statement;
    use crate::parse_statement;

    fn command(text: &str) -> Command {
        match parse_statement(text).unwrap() {
            Statement::Command(command) => command,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn settings() {
        let set = |key: &str, value: &str| Command::Set { key: key.into(), value: value.into() };
        assert_eq!(command("-- note\nSET hivevar:X = a='b' "), set("hivevar:X", "a='b'"));
        assert_eq!(command("set time zone 'Asia/Tokyo'"), set("hive.local.time.zone", "Asia/Tokyo"));
        assert_eq!(command("set role.name"), Command::ShowSetting("role.name".into()));
        assert_eq!(command("set -v"), Command::ListSettings { all: true });
        assert_eq!(command("reset -d a b"), Command::Reset(vec!["a".into(), "b".into()]));
        assert_eq!(parse_statement("set role admin").unwrap_err().to_string(), "line 1:0 SET ROLE is not supported");
    }

    #[test]
    fn file_commands_and_the_shell() {
        let listing = Command::Dfs(vec!["-ls".into(), "a b/*".into()]);
        for text in ["dfs -ls 'a b'/*", "!hdfs dfs -ls \"a b/*\"", "! hadoop fs -ls 'a b/*'"] {
            assert_eq!(command(text), listing);
        }
        assert_eq!(command("!hdfs dfs -ls | wc"), Command::Shell("hdfs dfs -ls | wc".into()));
        assert_eq!(command("source my dir/a.hql"), Command::Source("my dir/a.hql".into()));
        assert_eq!(command("DELETE jars"), Command::DeleteResources { kind: ResourceKind::Jar, paths: vec![] });
        assert!(matches!(parse_statement("delete from jar"), Ok(Statement::Delete(_))));
    }
}
