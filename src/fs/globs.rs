//! Hadoop's globs: `*`, `?`, `[a-c]`, `[^a]` and `{a,b}`.

use std::path::Path;

use glob::Pattern;

use crate::{Error, FileSystem, IoContext, Location, Result, map_files};

/// Each `{a,b}` doubles the patterns.
const MAX_PATTERNS: usize = 10_000;

/// The alternatives of a glob, each with a pattern for each level of folders.
pub struct Glob(Vec<Vec<Pattern>>);

impl Glob {
    pub const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

    pub fn new(text: &str) -> Result<Self, &'static str> {
        let levels = |pattern: String| {
            let pattern = pattern.replace("[^", "[!");
            pattern.split('/').map(|name| Pattern::new(name).map_err(|error| error.msg)).collect()
        };
        let patterns = alternatives(text).ok_or("it has too many alternatives")?;
        patterns.into_iter().map(levels).collect::<Result<_, _>>().map(Self)
    }
}

impl FileSystem {
    /// What a glob matches below `folder`, sorted. A confined statement finds only what it may name.
    pub fn matching(&self, folder: &Location, Glob(alternatives): &Glob) -> Result<Vec<Location>> {
        let mut found = Vec::new();
        for levels in alternatives {
            found.extend(match folder {
                Location::Local(path) => local_matches(path, levels)?,
                _ => self.listed_matches(folder, levels)?,
            });
        }
        found.retain(|location| self.may_name(location));
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    fn listed_matches(&self, folder: &Location, levels: &[Pattern]) -> Result<Vec<Location>> {
        let levels: Vec<_> = levels.iter().filter(|pattern| !pattern.as_str().is_empty()).collect();
        let mut found = vec![folder.clone()];
        for (level, pattern) in levels.iter().enumerate() {
            let is_last = level + 1 == levels.len();
            let matches_in = |folder: &Location| -> Result<Vec<Location>> {
                let mut entries = self.entries(folder)?;
                entries.retain(|(name, it)| (it.is_folder || is_last) && pattern.matches(&name.to_string_lossy()));
                Ok(entries.into_iter().map(|(name, _)| folder.join(name)).collect())
            };
            found = map_files(&found, |folder| folder, matches_in)?.concat();
        }
        Ok(found)
    }
}

fn local_matches(folder: &Path, levels: &[Pattern]) -> Result<Vec<Location>> {
    let below = Vec::from_iter(levels.iter().map(Pattern::as_str)).join("/");
    let paths = glob::glob(&format!("{}/{below}", Pattern::escape(&folder.to_string_lossy())));
    let located = |found: glob::GlobResult| match found {
        Ok(path) => Ok(Location::Local(path)),
        Err(error) => Err(error.error().kind().into()).context("list", error.path()),
    };
    paths.map_err(|error| Error::Refused(error.msg.to_owned()))?.map(located).collect()
}

fn alternatives(pattern: &str) -> Option<Vec<String>> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let innermost = pattern.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        match innermost {
            Some(((before, choices), after)) => {
                pending.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(pattern),
        }
        if pending.len() + done.len() > MAX_PATTERNS {
            return None;
        }
    }
    Some(done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_multiply_out_within_a_limit() {
        let mut patterns = alternatives("{a,b{1,2}}.*").unwrap();
        patterns.sort();
        patterns.dedup();
        assert_eq!(patterns, ["a.*", "b1.*", "b2.*"]);
        assert_eq!(alternatives(&"{a,b}".repeat(40)), None);
    }
}
