//! Calls and replies in Thrift's binary protocol. A call is read whole, within limits, before it is given a type.

use std::io::{self, Read};

use combdb_hiveql::limits::MAX_STATEMENT_BYTES;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};
use thrift::{ApplicationError, ApplicationErrorKind, TConfiguration};

use crate::codec::Thrift;

/// Room for the longest statement.
const MAX_CALL_BYTES: usize = MAX_STATEMENT_BYTES + (1 << 20);
const MAX_CALL_VALUES: usize = 100_000;
const MAX_CALL_DEPTH: usize = 16;

pub(crate) type Writer<'a> = TBinaryOutputProtocol<&'a mut Vec<u8>>;

/// A value as it arrived.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Bool(bool),
    Integer(i64),
    Double(f64),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Struct(Vec<(i16, Value)>),
}

impl Value {
    /// A struct's field, or the default if it has no such field of that type.
    pub fn field<T: Thrift + Default>(&self, id: i16) -> T {
        let Self::Struct(fields) = self else { return T::default() };
        fields.iter().find(|(found, _)| *found == id).and_then(|(_, value)| T::read(value)).unwrap_or_default()
    }
}

/// A message's body is a struct, with the request or the response in one of these fields.
pub(crate) const REQUEST: i16 = 1;
pub(crate) const RESPONSE: i16 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub header: TMessageIdentifier,
    pub body: Value,
}

impl Message {
    pub fn read(source: impl Read) -> io::Result<Self> {
        let read = || {
            let limits = TConfiguration::builder().max_string_size(Some(MAX_CALL_BYTES)).build()?;
            let input = TBinaryInputProtocol::with_config(source.take(MAX_CALL_BYTES as u64), true, limits);
            let mut reader = Reader { input, values_left: MAX_CALL_VALUES };
            Ok(Self { header: reader.input.read_message_begin()?, body: reader.value(TType::Struct, 0)? })
        };
        read().map_err(|cause| {
            io::Error::other(format!("the call is cut short, malformed or too large: {}", describe(&cause)))
        })
    }

    pub fn request<T: Thrift + Default>(&self) -> T {
        self.body.field(REQUEST)
    }

    pub fn reply(&self, response: impl Thrift) -> io::Result<Vec<u8>> {
        let header = TMessageIdentifier { message_type: TMessageType::Reply, ..self.header.clone() };
        encode(&header, RESPONSE, response)
    }

    /// The reply to a call of a method that there is not.
    pub fn refusal(&self) -> io::Result<Vec<u8>> {
        let header = TMessageIdentifier { message_type: TMessageType::Exception, ..self.header.clone() };
        let message = format!("Invalid method name: '{}'", header.name);
        let error = ApplicationError::new(ApplicationErrorKind::UnknownMethod, message);
        encode_with(&header, |out| thrift::Error::write_application_error_to_out_protocol(&error, out))
    }
}

/// A message whose body has one field.
pub(crate) fn encode(header: &TMessageIdentifier, id: i16, field: impl Thrift) -> io::Result<Vec<u8>> {
    encode_with(header, |out| field.write_field(id, out).and_then(|()| out.write_field_stop()))
}

fn encode_with(
    header: &TMessageIdentifier,
    body: impl FnOnce(&mut Writer) -> thrift::Result<()>,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut out = TBinaryOutputProtocol::with_config(&mut bytes, true, TConfiguration::no_limits());
    out.write_message_begin(header)
        .and_then(|()| body(&mut out))
        .map_err(|cause| io::Error::other(describe(&cause)))?;
    Ok(bytes)
}

/// The crate's own `Display` gives only the kind.
fn describe(error: &thrift::Error) -> String {
    match error {
        thrift::Error::Transport(error) => error.message.clone(),
        thrift::Error::Protocol(error) => error.message.clone(),
        thrift::Error::Application(error) => error.message.clone(),
        thrift::Error::User(error) => error.to_string(),
    }
}

struct Reader<R: Read> {
    input: TBinaryInputProtocol<R>,
    values_left: usize,
}

impl<R: Read> Reader<R> {
    fn value(&mut self, kind: TType, depth: usize) -> thrift::Result<Value> {
        let refusal = |cause: &str| ApplicationError::new(ApplicationErrorKind::ProtocolError, cause).into();
        if self.values_left == 0 || depth > MAX_CALL_DEPTH {
            return Err(refusal("it has too many values, or they are nested too deep"));
        }
        self.values_left -= 1;
        Ok(match kind {
            TType::Bool => Value::Bool(self.input.read_bool()?),
            TType::I08 => Value::Integer(self.input.read_i8()?.into()),
            TType::I16 => Value::Integer(self.input.read_i16()?.into()),
            TType::I32 => Value::Integer(self.input.read_i32()?.into()),
            TType::I64 => Value::Integer(self.input.read_i64()?),
            TType::Double => Value::Double(self.input.read_double()?),
            TType::String => Value::Bytes(self.input.read_bytes()?),
            TType::List | TType::Set => {
                let TListIdentifier { element_type, size } = self.input.read_list_begin()?;
                Value::List((0..size).map(|_| self.value(element_type, depth + 1)).collect::<thrift::Result<_>>()?)
            }
            TType::Map => {
                let TMapIdentifier { key_type, value_type, size } = self.input.read_map_begin()?;
                let mut part = |kind: Option<TType>| self.value(kind.unwrap_or(TType::Void), depth + 1);
                Value::Map((0..size).map(|_| Ok((part(key_type)?, part(value_type)?))).collect::<thrift::Result<_>>()?)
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
            _ => return Err(refusal("a value has a type that TCLIService does not use")),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tcli::{TExecuteStatementReq, TGetTablesReq};

    fn call(request: impl Thrift) -> Vec<u8> {
        encode(&TMessageIdentifier::new("Method", TMessageType::Call, 3), REQUEST, request).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_read_back_and_cut_ones_fail(
            statement: Option<String>, conf_overlay: Vec<(String, String)>, run_async: bool, query_timeout: i64,
            cut: prop::sample::Index,
        ) {
            let session_handle = Default::default();
            let request = TExecuteStatementReq { session_handle, statement, conf_overlay, run_async, query_timeout };
            let bytes = call(request.clone());
            prop_assert_eq!(Message::read(&bytes[..]).unwrap().request::<TExecuteStatementReq>(), request);
            prop_assert!(Message::read(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }

    #[test]
    fn oversized_calls_are_refused() {
        // A header with no name, and then a struct as the first field of each of 20 structs.
        let deep = [&[0x80, 1, 0, 1][..], &[0; 8], &[12, 0, 1].repeat(20), &[0; 21]].concat();
        let long = call(TGetTablesReq { table_types: vec![String::new(); MAX_CALL_VALUES], ..Default::default() });
        for bytes in [deep, long] {
            assert!(Message::read(&bytes[..]).unwrap_err().to_string().contains("too many"));
        }
        let huge_name = [0x80, 1, 0, 1, 0x7f, 0xff, 0xff, 0xff];
        assert!(Message::read(&huge_name[..]).unwrap_err().to_string().contains("exceeds maximum"));
    }
}
