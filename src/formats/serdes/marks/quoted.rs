//! Follows quotes in the bit masks, so that only the delimiters and line ends outside them are marked.

use super::{MarkLines, Search, Seen, Sightings, Vector, mark};

/// The most that some rows have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    /// Quotes round whole fields, and nothing else.
    Plain,
    Intricate,
}

/// Gives `None` if the text has an escape, or a quote that is neither doubled nor at an end of its field.
pub(super) struct MarkQuoted<'a>(pub MarkLines<'a>);

impl Search for MarkQuoted<'_> {
    type Found = Option<Seen>;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> Option<Seen> {
        let MarkLines { bytes, range, needles, marks } = self.0;
        let mut sightings = Sightings::default();
        let (mut any_quotes, mut doubled, mut beyond_masks) = (0, 0, 0);
        // What the last chunk's last byte was.
        let (mut in_quotes, mut after_break, mut after_closing) = (0u64, 1, 0);
        // SAFETY: the caller's promise.
        unsafe {
            mark(
                bytes,
                range,
                marks,
                #[inline(always)]
                |chunk: V, inside| {
                    let quotes = chunk.matches([needles.specials[0]]) & inside;
                    let quoted = chunk.prefix_parity(quotes) ^ in_quotes.wrapping_neg();
                    let line_ends = sightings.line_ends(chunk, inside & !quoted);
                    let breaks = chunk.matches([needles.delimiter]) & !quoted | line_ends;
                    let (openings, closings) = (quotes & quoted, quotes & !quoted);
                    sightings.non_ascii |= chunk.non_ascii() & inside;
                    any_quotes |= quotes;
                    let after_closings = closings << 1 | after_closing;
                    doubled |= openings & after_closings;
                    // Only a break or a quote may follow a closing quote, and come before an opening one.
                    let misplaced = (openings & !(breaks << 1 | after_break)) ^ (after_closings & !breaks);
                    beyond_masks |= chunk.matches([needles.specials[1]]) & inside | misplaced;
                    (in_quotes, after_break, after_closing) = (quoted >> 63, breaks >> 63, closings >> 63);
                    breaks
                },
            );
        }
        let quoting = match (any_quotes, doubled) {
            (0, _) => Quoting::Bare,
            (_, 0) => Quoting::Plain,
            _ => Quoting::Intricate,
        };
        (beyond_masks == 0).then(|| Seen { quoting: Some(quoting), ..sightings.seen() })
    }
}
