//! Thrift's binary protocol, for HiveServer2 and the metastore. A [`Message`] is read whole, within limits, as a tree of
//! [`Value`]s. The [`structs`] macro then gives it types.

#![forbid(unsafe_code)]

mod codec;
mod message;
mod value;

pub use codec::{Binary, Map, OtherFields, Strings, Thrift};
pub use message::{Limits, Message, Writer, encode};
pub use thrift;
pub use value::Value;
