//! OpenCSVSerde. A quote inside quotes is doubled or escaped, and a quoted value may hold line ends.

mod origin;
mod quotes;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use self::origin::Origin;
pub use self::quotes::{Dialect, NULL_FORMAT, QuoteTracker, UNCLOSED};
pub use self::read::{CsvReader, SKIP_BLANK_ROWS};
pub use self::write::CsvWriter;
