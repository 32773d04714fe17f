//! A value of any type, as it arrived.

use thrift::protocol::{TFieldIdentifier, TListIdentifier, TMapIdentifier, TOutputProtocol, TType};

use crate::{Thrift, Writer};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    /// With its width.
    Integer(TType, i64),
    Double(f64),
    Bytes(Vec<u8>),
    /// With the type of its items, as is a set.
    List(TType, Vec<Value>),
    Set(TType, Vec<Value>),
    /// With the types of its keys and values.
    Map([TType; 2], Vec<(Value, Value)>),
    Struct(Vec<(i16, Value)>),
}

impl Value {
    pub fn fields(&self) -> &[(i16, Self)] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    /// A struct's field, or the default if it has no such field of that type.
    pub fn field<T: Thrift + Default>(&self, id: i16) -> T {
        self.fields().iter().find(|(found, _)| *found == id).and_then(|(_, value)| T::read(value)).unwrap_or_default()
    }

    pub fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::Integer(kind, _) => *kind,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
            Self::Struct(_) => TType::Struct,
        }
    }

    pub(crate) fn write_field(&self, id: i16, out: &mut Writer) -> thrift::Result<()> {
        out.write_field_begin(&TFieldIdentifier { name: None, field_type: self.kind(), id: Some(id) })?;
        self.write(out)
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        match self {
            Self::Bool(flag) => out.write_bool(*flag),
            Self::Integer(TType::I08, number) => out.write_i8(*number as i8),
            Self::Integer(TType::I16, number) => out.write_i16(*number as i16),
            Self::Integer(TType::I32, number) => out.write_i32(*number as i32),
            Self::Integer(_, number) => out.write_i64(*number),
            Self::Double(number) => out.write_double(*number),
            Self::Bytes(bytes) => out.write_bytes(bytes),
            Self::List(kind, items) | Self::Set(kind, items) => {
                out.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out))
            }
            Self::Map([keys, values], entries) => {
                out.write_map_begin(&TMapIdentifier::new(*keys, *values, entries.len() as i32))?;
                entries.iter().try_for_each(|(key, value)| key.write(out).and_then(|()| value.write(out)))
            }
            Self::Struct(fields) => {
                fields.iter().try_for_each(|(id, value)| value.write_field(*id, out))?;
                out.write_field_stop()
            }
        }
    }
}
