//! Numbers, sorts, moves and spills the rows of Arrow arrays. The operators' inner loops are here.
//!
//! Values are told apart by their bits, so floats and maps must come in their canonical form.

mod census;
mod choose;
mod hash;
mod key_filter;
mod moves;
mod nested;
mod numbering;
mod pile;
mod sort;
mod spill;
mod spread;
#[cfg(test)]
mod testing;
mod values;
mod vector;
mod weight;

pub use census::Census;
pub use choose::choose;
pub use hash::bucket_rows;
pub use key_filter::KeyFilter;
pub use moves::{
    concat, concat_batches, for_each_valid, set_places, take, take_batch, take_or_null, take_where, with_columns,
};
pub use numbering::{ABSENT, Numbering};
pub use pile::Pile;
pub use sort::{changes, sort_order, sort_prefixes};
pub use spill::{Piece, SpillFile};
pub use spread::spread;
pub use vector::{pack_bits, vectorised};
pub use weight::{compact, compact_batch, weight};

pub type Result<T> = std::result::Result<T, arrow::error::ArrowError>;
