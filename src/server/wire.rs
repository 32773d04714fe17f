//! Thrift messages as trees of values. Fields go by their numbers in Hive's `TCLIService.thrift`.

use std::io::{self, Read};

use combdb_hiveql::limits::MAX_STATEMENT_BYTES;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};
use thrift::{ApplicationError, ApplicationErrorKind, TConfiguration};

/// Room for the longest statement.
const MAX_CALL_BYTES: usize = MAX_STATEMENT_BYTES + (1 << 20);
const MAX_CALL_VALUES: usize = 100_000;
const MAX_CALL_DEPTH: usize = 16;

pub(crate) type Writer<'a> = TBinaryOutputProtocol<&'a mut Vec<u8>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    /// A field that is not there.
    Absent,
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Struct(Vec<(i16, Value)>),
    /// A struct that is encoded already.
    Encoded(Vec<u8>),
}

pub(crate) struct Call {
    pub method: String,
    pub request: Value,
    sequence_number: i32,
}

/// A struct with these fields.
pub(crate) fn fields<const N: usize>(fields: [(i16, Value); N]) -> Value {
    Value::Struct(fields.into_iter().filter(|(_, value)| *value != Value::Absent).collect())
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl Value {
    pub fn field(&self, number: i16) -> &Value {
        let Self::Struct(fields) = self else { return &Self::Absent };
        fields.iter().find(|(found, _)| *found == number).map_or(&Self::Absent, |(_, value)| value)
    }

    /// `None` unless it is a string in UTF-8.
    pub fn text(&self) -> Option<&str> {
        let Self::Bytes(bytes) = self else { return None };
        std::str::from_utf8(bytes).ok()
    }

    /// 0 unless it is a whole number.
    pub fn integer(&self) -> i64 {
        match *self {
            Self::I16(number) => number.into(),
            Self::I32(number) => number.into(),
            Self::I64(number) => number,
            _ => 0,
        }
    }

    pub fn items(&self) -> &[Value] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The entries of a map of strings.
    pub fn text_pairs(&self) -> Vec<(String, String)> {
        let Self::Map(entries) = self else { return vec![] };
        entries.iter().filter_map(|(key, value)| Some((key.text()?.to_owned(), value.text()?.to_owned()))).collect()
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::List(_) => TType::List,
            Self::Map(_) => TType::Map,
            Self::Absent | Self::Struct(_) | Self::Encoded(_) => TType::Struct,
        }
    }

    /// An empty list is one of structs, and an empty map one of strings, as all are in this service's replies.
    fn write(&self, out: &mut Vec<u8>) -> thrift::Result<()> {
        match self {
            Self::Absent => writer(out).write_field_stop(),
            Self::Bool(value) => writer(out).write_bool(*value),
            Self::I8(value) => writer(out).write_i8(*value),
            Self::I16(value) => writer(out).write_i16(*value),
            Self::I32(value) => writer(out).write_i32(*value),
            Self::I64(value) => writer(out).write_i64(*value),
            Self::Double(value) => writer(out).write_double(*value),
            Self::Bytes(bytes) => writer(out).write_bytes(bytes),
            Self::List(items) => {
                let kind = items.first().map_or(TType::Struct, Self::kind);
                writer(out).write_list_begin(&TListIdentifier::new(kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out))
            }
            Self::Map(entries) => {
                let (keys, values) =
                    entries.first().map_or((TType::String, TType::String), |(k, v)| (k.kind(), v.kind()));
                writer(out).write_map_begin(&TMapIdentifier::new(keys, values, entries.len() as i32))?;
                entries.iter().try_for_each(|(key, value)| key.write(out).and_then(|()| value.write(out)))
            }
            Self::Struct(fields) => {
                for (number, value) in fields {
                    begin_field(&mut writer(out), *number, value.kind())?;
                    value.write(out)?;
                }
                writer(out).write_field_stop()
            }
            Self::Encoded(bytes) => Ok(io::Write::write_all(out, bytes)?),
        }
    }
}

pub(crate) fn writer(out: &mut Vec<u8>) -> Writer<'_> {
    TBinaryOutputProtocol::with_config(out, true, TConfiguration::no_limits())
}

pub(crate) fn begin_field(out: &mut Writer, number: i16, kind: TType) -> thrift::Result<()> {
    out.write_field_begin(&TFieldIdentifier { name: None, field_type: kind, id: Some(number) })
}

pub(crate) fn read_call(source: impl Read) -> io::Result<Call> {
    let (header, arguments) = read_message(source)?;
    let request = match arguments {
        Value::Struct(mut fields) => fields.pop().map_or(Value::Absent, |(_, request)| request),
        _ => Value::Absent,
    };
    Ok(Call { method: header.name, request, sequence_number: header.sequence_number })
}

pub(crate) fn read_message(source: impl Read) -> io::Result<(TMessageIdentifier, Value)> {
    let read = || {
        let limits = TConfiguration::builder().max_string_size(Some(MAX_CALL_BYTES)).build()?;
        let input = TBinaryInputProtocol::with_config(source.take(MAX_CALL_BYTES as u64), true, limits);
        let mut reader = Reader { input, values_left: MAX_CALL_VALUES };
        Ok((reader.input.read_message_begin()?, reader.value(TType::Struct, 0)?))
    };
    read().map_err(|cause| {
        io::Error::other(format!("the call is cut short, malformed or too large: {}", describe(&cause)))
    })
}

/// The reply to `call`, or without a response, the exception for a method that there is not.
pub(crate) fn reply(call: &Call, response: Option<Value>) -> io::Result<Vec<u8>> {
    let (kind, body) = match response {
        Some(response) => (TMessageType::Reply, fields([(0, response)])),
        None => {
            let message = format!("Invalid method name: '{}'", call.method);
            let unknown = Value::I32(ApplicationErrorKind::UnknownMethod as i32);
            (TMessageType::Exception, fields([(1, message.as_str().into()), (2, unknown)]))
        }
    };
    message(&TMessageIdentifier::new(&call.method, kind, call.sequence_number), &body)
}

pub(crate) fn message(header: &TMessageIdentifier, body: &Value) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    let written = writer(&mut out).write_message_begin(header).and_then(|()| body.write(&mut out));
    written.map(|()| out).map_err(|cause| io::Error::other(describe(&cause)))
}

/// The crate's own `Display` gives only the kind.
pub(crate) fn describe(error: &thrift::Error) -> String {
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
            TType::I08 => Value::I8(self.input.read_i8()?),
            TType::I16 => Value::I16(self.input.read_i16()?),
            TType::I32 => Value::I32(self.input.read_i32()?),
            TType::I64 => Value::I64(self.input.read_i64()?),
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

    fn any_struct() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::Bool),
            any::<i64>().prop_map(Value::I64),
            any::<Vec<u8>>().prop_map(Value::Bytes),
        ];
        let value = leaf.prop_recursive(3, 16, 3, |inner| {
            prop_oneof![
                (inner.clone(), 0..3usize).prop_map(|(item, count)| Value::List(vec![item; count])),
                (inner.clone(), inner.clone()).prop_map(|entry| Value::Map(vec![entry])),
                prop::collection::vec((any::<i16>(), inner), 0..3).prop_map(Value::Struct),
            ]
        });
        value.prop_map(|value| fields([(1, value)]))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_read_back_and_cut_ones_fail(body in any_struct(), cut in any::<prop::sample::Index>()) {
            let header = TMessageIdentifier::new("Method", TMessageType::Call, 3);
            let bytes = message(&header, &body).unwrap();
            prop_assert_eq!(read_message(&bytes[..]).unwrap(), (header, body));
            prop_assert!(read_message(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }

    #[test]
    fn oversized_calls_are_refused() {
        let header = TMessageIdentifier::new("Method", TMessageType::Call, 0);
        let deep = (0..20).fold(Value::I8(0), |inner, _| fields([(1, inner)]));
        let long = fields([(1, Value::List(vec![Value::I8(0); MAX_CALL_VALUES]))]);
        for body in [deep, long] {
            assert!(read_message(&message(&header, &body).unwrap()[..]).unwrap_err().to_string().contains("too many"));
        }
        let huge_name = [0x80, 1, 0, 1, 0x7f, 0xff, 0xff, 0xff];
        assert!(read_message(&huge_name[..]).unwrap_err().to_string().contains("exceeds maximum"));
    }
}
