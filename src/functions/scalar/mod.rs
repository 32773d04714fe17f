//! Operators and scalar functions. Each file lists its own in `FUNCTIONS`.

pub mod arithmetic;
pub mod array;
pub mod collection;
pub mod comparison;
pub mod conditional;
pub mod date;
pub mod hash;
pub mod interval;
pub mod logic;
pub mod math;
pub mod rounding;
pub mod search;
pub mod session;
pub mod string;
pub mod structure;
