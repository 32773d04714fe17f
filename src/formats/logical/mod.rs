//! The logical types that Avro and Parquet share: dates, timestamps and decimals.

pub mod clock;
pub mod wide_decimal;
