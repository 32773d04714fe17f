//! The values of a file that its table's types cannot hold, on their way to the statement's warnings.

use std::sync::Arc;

use combdb_types::value::{TextBuilder, write_decimal};

use crate::Notices;

/// Counts one column's values by problem, so that a batch takes the statement's lock only once.
#[derive(Default)]
pub struct Misfits(Vec<(&'static str, u64, Vec<u8>)>);

impl Misfits {
    pub const READ_AS_NULL: &str = "did not fit the column's type and were read as NULL";
    pub const CUT: &str = "were longer than the column's type allows, and were cut";
    pub const FRACTION_DROPPED: &str = "lost their fraction, since the column holds integers";

    /// Only a problem's first value is printed.
    #[cold]
    pub fn add(&mut self, problem: &'static str, print: impl FnOnce(&mut Vec<u8>)) {
        match self.0.iter_mut().find(|(known, ..)| *known == problem) {
            Some((_, count, _)) => *count += 1,
            None => {
                let mut first = Vec::new();
                print(&mut first);
                self.0.push((problem, 1, first));
            }
        }
    }

    /// A decimal that has too many digits for its column.
    #[cold]
    pub fn add_decimal(&mut self, digits: i128, scale: i32) {
        self.add(Self::READ_AS_NULL, |out| match u8::try_from(scale) {
            Ok(scale) => write_decimal(out, digits, scale),
            Err(_) => out.extend(format!("{digits}E{}", -i64::from(scale)).bytes()),
        });
    }

    /// Appends text, and counts it if it is not UTF-8 or is too long.
    #[inline]
    pub fn append_text(&mut self, builder: &mut TextBuilder, text: &[u8]) {
        if !builder.append_bytes(text) {
            self.add(Notices::NOT_UTF8, |out| out.extend(text));
        }
        if builder.cuts(text) {
            self.add(Self::CUT, |out| out.extend(text));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first value that was added with any of these problems.
    pub fn first_of(&self, problems: &[&str]) -> Option<&[u8]> {
        self.0.iter().find(|(problem, ..)| problems.contains(problem)).map(|(.., first)| &first[..])
    }

    /// Reports them as whole lines, and leaves none.
    pub fn report_lines(&mut self, notices: &Notices, file: &str) {
        for (problem, count, first) in self.0.drain(..) {
            notices.report_lines(problem, count, file, &first);
        }
    }

    /// Leaves none.
    pub fn report(&mut self, notices: &Notices, column: &str, file: &str) {
        for (problem, count, first) in self.0.drain(..) {
            notices.report(column, problem, count, file, &first);
        }
    }
}

/// Where to say that one column's values were not read as they stood.
#[derive(Clone)]
pub struct Reporter {
    pub notices: Notices,
    pub column: Arc<str>,
    pub file: Arc<str>,
}

impl Reporter {
    /// Reports what `read` counts.
    pub fn watch<T>(&self, read: impl FnOnce(&mut Misfits) -> T) -> T {
        let mut misfits = Misfits::default();
        let result = read(&mut misfits);
        misfits.report(&self.notices, &self.column, &self.file);
        result
    }
}
