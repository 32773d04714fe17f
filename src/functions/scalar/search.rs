//! Functions that look for text or for a pattern.

use std::ops::Range;

use arrow::array::{ArrayRef, StringViewBuilder};
use combdb_types::HiveType;
use combdb_types::value::java_regex::{Groups, JavaRegex, Replacement};
use combdb_types::value::{ColumnBuilder, truncate_chars};
use datafusion_expr::Expr;
use datafusion_expr::expr::Like;

use super::logic::{all, any};
use super::string::count_chars;
use super::string::{MAX_BYTES, within_limit};
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, Bool, Compiled, INT, Nullable, Sink, Text, compiled, native};
use crate::recipe::{Entry, Origin};
use crate::registry::define;
use crate::{Environment, Result, Typed, cast};

define! { Scalar:
    "like", "text LIKE pattern", "Whether the whole text matches; `_` is any character, and `%` any run of them."
        => |mut call| call.take().and_then(|[text, pattern]| like(text, pattern, call.environment));
    "likeany", "text LIKE ANY (pattern, ...)", "Whether the text matches one of the patterns."
        => |call| like_each(call).map(any);
    "likeall", "text LIKE ALL (pattern, ...)", "Whether the text matches all of the patterns."
        => |call| like_each(call).map(all);
    "rlike" | "regexp", "text RLIKE regex", "Whether a Java regular expression matches anywhere in the text." => |call| {
        // In Hive an empty pattern matches nothing.
        let pattern = compiled(|pattern| Ok(JavaRegex::new(if pattern.is_empty() { r"[^\s\S]" } else { pattern })?));
        call.map((Text, pattern), Bool, |(text, regex)| -> Result<bool> { Ok(regex.is_match(text)?) })
    };
    "regexp_extract", "regexp_extract(text, regex[, group])",
        "A group of the first match, by default group 1; empty if there is no match." => regexp_extract;
    "regexp_replace", "regexp_replace(text, regex, replacement)",
        "The text with every match replaced; `$1` stands for a group." => regexp_replace;
    "split", "split(text, regex)", "The pieces between the matches, empty ones too." => |call| {
        call.strings((Text, compiled(Separator::new)), |(text, separator), pieces| {
            separator.split(text, |piece| pieces.append_value(piece))
        })
    };
    "str_to_map", "str_to_map(text[, pair_regex[, key_regex]])",
        "A map from text such as `a:1,b:2`, or with other separators." => str_to_map;
    "replace", "replace(text, old, new)", "The text with every old replaced by new." => |call| {
        call.write((Text, Text, Text), |(text, old, new), out| -> Result<()> {
            if (text.len() + 1).saturating_mul(new.len()) > MAX_BYTES && new.len() > old.len() {
                within_limit(text.len().saturating_add(text.matches(old).count().saturating_mul(new.len() - old.len())))?;
            }
            out.push_joined(text.split(old), new);
            Ok(())
        })
    };
    "instr", "instr(text, part)", "Where the part first is, from 1; 0 if it is absent."
        => |call| call.map((Text, Text), INT, |(text, part)| locate(text, part, 1).unwrap_or(0));
    "locate", "locate(part, text[, start])", "Where the part first is, at or after start; 0 if it is absent." => |call| {
        let call = call.or_default(2, Typed::int(1));
        call.map((Text, Text, Nullable(INT)), INT, |(part, text, start)| {
            start.and_then(|start| locate(text, part, start)).unwrap_or(0)
        })
    };
    "find_in_set", "find_in_set(item, list)", "Where the item is in a comma-separated list, from 1; 0 if it is absent."
        => |call| call.map((Text, Text), INT, |(item, list)| {
            list.split(',').position(|known| known == item).map_or(0, |index| index as i32 + 1)
        });
    "substring_index", "substring_index(text, delimiter, n)",
        "The text before the nth delimiter, or for a negative n after the nth from the end."
        => |call| call.slice((Text, INT), |text, (delimiter, count)| Some(substring_index(text, delimiter, count)));
}

fn regex() -> Compiled<JavaRegex> {
    compiled(|pattern| Ok(JavaRegex::new(pattern)?))
}

/// Most separators are one character, which is found far quicker without the regex engine.
enum Separator {
    Byte(u8),
    Regex(Box<JavaRegex>),
}

impl Separator {
    fn new(pattern: &str) -> Result<Self> {
        Ok(match *pattern.as_bytes() {
            [byte] if !b".$|()[{^?*+\\".contains(&byte) => Self::Byte(byte),
            [b'\\', byte] if !byte.is_ascii_alphanumeric() => Self::Byte(byte),
            _ => Self::Regex(JavaRegex::new(pattern)?.into()),
        })
    }

    /// The first match at which Java splits: an empty one at the start does not count.
    fn find(&self, text: &str) -> Result<Option<Range<usize>>> {
        match self {
            Self::Byte(byte) => Ok(memchr::memchr(*byte, text.as_bytes()).map(|at| at..at + 1)),
            Self::Regex(regex) => Ok(match (regex.find(text, 0)?, text.chars().next()) {
                (Some(Range { end: 0, .. }), Some(first)) => regex.find(text, first.len_utf8())?,
                (Some(Range { end: 0, .. }), None) => None,
                (found, _) => found,
            }),
        }
    }

    fn split<'a>(&self, text: &'a str, mut piece: impl FnMut(&'a str)) -> Result<()> {
        match self {
            Self::Byte(byte) => {
                let mut start = 0;
                for end in memchr::memchr_iter(*byte, text.as_bytes()).chain([text.len()]) {
                    piece(&text[std::mem::replace(&mut start, end + 1)..end]);
                }
            }
            Self::Regex(regex) => regex.split(text, piece)?,
        }
        Ok(())
    }
}

fn like(text: Typed, pattern: Typed, environment: &Environment) -> Result<Typed> {
    let origin = Origin::new(Entry::named("like"), [&text, &pattern]);
    // To Hive a backslash is an escape only before a wildcard; to Arrow it always is.
    let pattern = Call::new(origin, "like pattern", vec![pattern], environment).write(Text, |pattern, out| {
        for (index, byte) in pattern.bytes().enumerate() {
            let is_literal = byte == b'\\' && !matches!(pattern.as_bytes().get(index + 1), Some(b'%' | b'_'));
            out.extend(std::iter::repeat_n(byte, 1 + usize::from(is_literal)));
        }
    })?;
    let text = cast(text, &HiveType::String, environment)?;
    Ok(native(Expr::Like(Like::new(false, text.expr.into(), pattern.expr.into(), None, false)), HiveType::Boolean))
}

fn like_each(mut call: Call) -> Result<Vec<Typed>> {
    call.expect_count(2..)?;
    if call.arguments.iter().any(Typed::is_null) {
        return Ok(vec![Typed::null(&HiveType::Boolean)?]);
    }
    call.expect_repeatable(call.arguments.len())?;
    let text = call.arguments.remove(0);
    call.arguments.into_iter().map(|pattern| like(text.clone(), pattern, call.environment)).collect()
}

fn locate(text: &str, part: &str, start: i32) -> Option<i32> {
    let skipped = usize::try_from(start).ok()?.checked_sub(1)?;
    if part.is_empty() {
        // Hive finds it at 1, from any start that is within the text's bytes.
        return (skipped <= text.len()).then_some(1);
    }
    let skipped = truncate_chars(text, skipped).len();
    let found = skipped + memchr::memmem::find(&text.as_bytes()[skipped..], part.as_bytes())?;
    Some(count_chars(&text[..found]) as i32 + 1)
}

fn substring_index<'a>(text: &'a str, delimiter: &str, count: i32) -> &'a str {
    let skipped = (count.unsigned_abs() as usize).saturating_sub(1);
    // As in Hive, delimiters may overlap.
    let (bytes, wanted) = (text.as_bytes(), delimiter.as_bytes());
    let starts = memchr::memchr_iter(wanted.first().copied().unwrap_or_default(), bytes);
    let mut places = starts.filter(|&at| bytes[at..].starts_with(wanted));
    match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => places.nth(skipped).map_or(text, |at| &text[..at]),
        _ => places.nth_back(skipped).map_or(text, |at| &text[at + delimiter.len()..]),
    }
}

/// The results of a batch, and what can be kept from row to row while the pattern stays the same.
struct Matches {
    values: StringViewBuilder,
    pattern: *const JavaRegex,
    groups: Groups,
    replacement: Option<(String, Replacement)>,
    text: String,
}

impl Matches {
    fn new(rows: usize) -> Self {
        let values = StringViewBuilder::with_capacity(rows);
        Self { values, pattern: std::ptr::null(), groups: Groups::default(), replacement: None, text: String::new() }
    }

    fn switch_to(&mut self, pattern: &JavaRegex) {
        if !std::ptr::eq(self.pattern, pattern) {
            (self.pattern, self.groups, self.replacement) = (pattern, Groups::default(), None);
        }
    }
}

impl Sink for Matches {
    fn push_null(&mut self) {
        self.values.push_null();
    }

    fn into_array(self) -> Result<ArrayRef> {
        self.values.into_array()
    }
}

fn regexp_extract(call: Call) -> Result<Typed> {
    let call = call.or_default(2, Typed::int(1));
    call.build((Text, regex(), INT), HiveType::String, Matches::new, |(text, regex, group), matches| {
        matches.switch_to(regex);
        let range = match regex.captures(text, 0, &mut matches.groups)? {
            None => Some(0..0),
            Some(_) if group as usize > regex.group_count() => bail!("the pattern has no group {group}"),
            Some(_) => matches.groups.get(group as usize),
        };
        Ok(range.map(|range| matches.values.append_value(&text[range])))
    })
}

fn regexp_replace(call: Call) -> Result<Typed> {
    call.build((Text, regex(), Text), HiveType::String, Matches::new, |(text, regex, with), matches| -> Result<()> {
        matches.switch_to(regex);
        let replacement = match matches.replacement.take() {
            Some(known) if known.0 == with => known,
            _ => match Replacement::new(with, regex) {
                Ok(replacement) => (with.to_owned(), replacement),
                // Java reads the replacement only at a match.
                Err(_) if !regex.is_match(text)? => return Ok(matches.values.try_append_value(text)?),
                Err(error) => return Err(error.into()),
            },
        };
        matches.text.clear();
        regex.replace_all(text, &matches.replacement.insert(replacement).1, &mut matches.groups, &mut matches.text)?;
        Ok(matches.values.try_append_value(&matches.text)?)
    })
}

fn str_to_map(mut call: Call) -> Result<Typed> {
    const FEW_PAIRS: usize = 16;
    for (index, default) in [(1, ","), (2, ":")] {
        call = call.or_default(index, Typed::string(default));
        if call.argument(index)?.is_null() {
            call.arguments[index] = Typed::string(default);
        }
    }
    let ty = HiveType::map(HiveType::String, HiveType::String);
    let inputs = (Nullable(Text), compiled(Separator::new), compiled(Separator::new));
    call.build(
        inputs,
        ty.clone(),
        move |rows| ColumnBuilder::new(&ty, rows),
        |(text, pairs, keys), maps| {
            let mut pieces = vec![];
            text.map(|text| pairs.split(text, |piece| pieces.push(piece))).transpose()?;
            while text != Some("") && pieces.pop_if(|piece| piece.is_empty()).is_some() {}
            let mut entries: Vec<(&str, Option<&str>)> = Vec::with_capacity(pieces.len());
            let mut places = (pieces.len() > FEW_PAIRS).then(foldhash::HashMap::default);
            for piece in pieces {
                let (key, value) =
                    keys.find(piece)?.map_or((piece, None), |at| (&piece[..at.start], Some(&piece[at.end..])));
                let place = match &mut places {
                    Some(places) => Some(*places.entry(key).or_insert(entries.len())),
                    None => entries.iter().position(|(known, _)| *known == key),
                };
                match place.and_then(|place| entries.get_mut(place)) {
                    Some(entry) => entry.1 = value,
                    None => entries.push((key, value)),
                }
            }
            let ColumnBuilder::Map(map) = maps else { bail!("the result is not a map") };
            for (key, value) in entries {
                push_text(&mut map.keys, Some(key));
                push_text(&mut map.values, value);
            }
            map.end_row();
            Ok(())
        },
    )
}

pub fn push_text(column: &mut ColumnBuilder, text: Option<&str>) {
    match (column, text) {
        (ColumnBuilder::Text(column), Some(text)) => column.append_value(text),
        (column, _) => column.append_null(),
    }
}
