//! Calls and replies.

use std::io::{self, Read};

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};
use thrift::{ApplicationError, ApplicationErrorKind, TConfiguration};

use crate::{Thrift, Value};

const MAX_DEPTH: usize = 16;

pub type Writer<'a> = TBinaryOutputProtocol<&'a mut Vec<u8>>;

/// The most that one message may hold.
#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    pub values: usize,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub header: TMessageIdentifier,
    /// A struct: a call's arguments, or a reply's result or exception.
    pub body: Value,
}

impl Message {
    pub fn read(source: impl Read, limits: Limits) -> io::Result<Self> {
        let read = || {
            let config =
                TConfiguration::builder().max_string_size(Some(limits.bytes)).max_message_size(None).build()?;
            let input = TBinaryInputProtocol::with_config(source.take(limits.bytes as u64), true, config);
            let mut reader = Reader { input, values_left: limits.values };
            Ok(Self { header: reader.input.read_message_begin()?, body: reader.value(TType::Struct, 0)? })
        };
        read().map_err(failure)
    }
}

impl Value {
    pub fn of(record: &impl Thrift) -> io::Result<Self> {
        let header = TMessageIdentifier::new("", TMessageType::Call, 0);
        let bytes = encode(&header, |out| record.write(out))?;
        Ok(Message::read(&bytes[..], Limits { bytes: bytes.len(), values: usize::MAX })?.body)
    }
}

pub fn encode(
    header: &TMessageIdentifier,
    body: impl FnOnce(&mut Writer) -> thrift::Result<()>,
) -> io::Result<Vec<u8>> {
    encoded(|out| out.write_message_begin(header).and_then(|()| body(out)))
}

pub(crate) fn encoded(write: impl FnOnce(&mut Writer) -> thrift::Result<()>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write(&mut TBinaryOutputProtocol::with_config(&mut bytes, true, TConfiguration::no_limits())).map_err(failure)?;
    Ok(bytes)
}

/// The crate's own `Display` gives only the kind.
fn failure(error: thrift::Error) -> io::Error {
    io::Error::other(match error {
        thrift::Error::Transport(error) => error.message,
        thrift::Error::Protocol(error) => error.message,
        thrift::Error::Application(error) => error.message,
        thrift::Error::User(error) => error.to_string(),
    })
}

struct Reader<R: Read> {
    input: TBinaryInputProtocol<R>,
    values_left: usize,
}

impl<R: Read> Reader<R> {
    fn value(&mut self, kind: TType, depth: usize) -> thrift::Result<Value> {
        let refusal = |cause: &str| ApplicationError::new(ApplicationErrorKind::ProtocolError, cause).into();
        if self.values_left == 0 || depth > MAX_DEPTH {
            return Err(refusal("it has too many values, or they are nested too deep"));
        }
        self.values_left -= 1;
        Ok(match kind {
            TType::Bool => Value::Bool(self.input.read_bool()?),
            TType::I08 => Value::Integer(kind, self.input.read_i8()?.into()),
            TType::I16 => Value::Integer(kind, self.input.read_i16()?.into()),
            TType::I32 => Value::Integer(kind, self.input.read_i32()?.into()),
            TType::I64 => Value::Integer(kind, self.input.read_i64()?),
            TType::Double => Value::Double(self.input.read_double()?),
            TType::String => Value::Bytes(self.input.read_bytes()?),
            TType::List | TType::Set => {
                let TListIdentifier { element_type, size } = self.input.read_list_begin()?;
                let items = (0..size).map(|_| self.value(element_type, depth + 1)).collect::<thrift::Result<_>>()?;
                if kind == TType::Set { Value::Set(element_type, items) } else { Value::List(element_type, items) }
            }
            TType::Map => {
                let TMapIdentifier { key_type, value_type, size } = self.input.read_map_begin()?;
                let kinds = [key_type, value_type].map(|kind| kind.unwrap_or(TType::Void));
                let entry = |_| Ok((self.value(kinds[0], depth + 1)?, self.value(kinds[1], depth + 1)?));
                Value::Map(kinds, (0..size).map(entry).collect::<thrift::Result<_>>()?)
            }
            TType::Struct => {
                let mut fields = Vec::new();
                loop {
                    match self.input.read_field_begin()? {
                        TFieldIdentifier { field_type: TType::Stop, .. } => break Value::Struct(fields),
                        field => fields.push((field.id.unwrap_or(0), self.value(field.field_type, depth + 1)?)),
                    }
                }
            }
            _ => return Err(refusal("a value has a type that Hive does not use")),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::structs;

    structs! {
        Newer { 1 name: String, 2 small: i8, 3 numbers: Vec<i64>, 4 pairs: BTreeMap<String, String>, 5 flag: Option<bool> }
        Older { 1 name: String; others }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn unknown_fields_are_written_back(name: String, small: i8, numbers: Vec<i64>, pairs: BTreeMap<String, String>, flag: Option<bool>) {
            let newer = Newer { name, small, numbers, pairs, flag };
            let older = Older::read(&Value::of(&newer).unwrap()).unwrap();
            prop_assert_eq!(Newer::read(&Value::of(&older).unwrap()), Some(newer));
        }
    }
}
