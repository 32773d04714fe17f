//! Rust's types as Thrift's, and the macro that declares Thrift's structs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thrift::protocol::{TFieldIdentifier, TListIdentifier, TMapIdentifier, TOutputProtocol, TType};

use crate::message::encoded;
use crate::{Value, Writer};

pub trait Thrift: Sized {
    const KIND: TType;

    /// `None` if the value is of another type. Thrift's readers skip such values.
    fn read(value: &Value) -> Option<Self>;

    fn write(&self, out: &mut Writer) -> thrift::Result<()>;

    fn write_field(&self, id: i16, out: &mut Writer) -> thrift::Result<()> {
        out.write_field_begin(&TFieldIdentifier { name: None, field_type: Self::KIND, id: Some(id) })?;
        self.write(out)
    }
}

/// Declares structs by the id, name and type of each field. A field that is missing reads as its default. A last name
/// after a semicolon keeps the [`OtherFields`].
#[macro_export]
macro_rules! structs {
    ($($(#[$meta:meta])* $name:ident { $($id:literal $field:ident: $ty:ty),* $(; $others:ident)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct $name { $(pub $field: $ty,)* $(pub $others: $crate::OtherFields)? }

        impl $crate::Thrift for $name {
            const KIND: $crate::thrift::protocol::TType = $crate::thrift::protocol::TType::Struct;

            fn read(value: &$crate::Value) -> Option<Self> {
                let $crate::Value::Struct(_) = value else { return None };
                let _known: &[i16] = &[$($id),*];
                Some(Self { $($field: value.field($id),)* $($others: $crate::OtherFields::of(value, _known)?)? })
            }

            fn write(&self, out: &mut $crate::Writer) -> $crate::thrift::Result<()> {
                $($crate::Thrift::write_field(&self.$field, $id, out)?;)*
                $(self.$others.write(out)?;)?
                $crate::thrift::protocol::TOutputProtocol::write_field_stop(out)
            }
        }
    )*};
}

/// The fields that a struct does not declare, encoded. They are written back, so a newer server loses nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OtherFields(Vec<u8>);

impl OtherFields {
    pub fn of(record: &Value, known: &[i16]) -> Option<Self> {
        let mut others = record.fields().iter().filter(|(id, _)| !known.contains(id));
        encoded(|out| others.try_for_each(|(id, value)| value.write_field(*id, out))).ok().map(Self)
    }

    pub fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        self.0.iter().try_for_each(|byte| out.write_byte(*byte))
    }
}

/// Each entry has the type, its kind, how it is read from a `Value`, and how it is written.
macro_rules! types {
    ($($ty:ty: $kind:ident, $value:pat => $read:expr, |$this:ident, $out:ident| $write:expr;)*) => {$(
        impl Thrift for $ty {
            const KIND: TType = TType::$kind;

            fn read(value: &Value) -> Option<Self> {
                let $value = value else { return None };
                Some($read)
            }

            fn write(&self, $out: &mut Writer) -> thrift::Result<()> {
                let $this = self;
                $write
            }
        }
    )*};
}

types! {
    bool: Bool, Value::Bool(flag) => *flag, |flag, out| out.write_bool(*flag);
    i8: I08, Value::Integer(_, number) => (*number).try_into().ok()?, |number, out| out.write_i8(*number);
    i16: I16, Value::Integer(_, number) => (*number).try_into().ok()?, |number, out| out.write_i16(*number);
    i32: I32, Value::Integer(_, number) => (*number).try_into().ok()?, |number, out| out.write_i32(*number);
    i64: I64, Value::Integer(_, number) => *number, |number, out| out.write_i64(*number);
    f64: Double, Value::Double(number) => *number, |number, out| out.write_double(*number);
    String: String, Value::Bytes(bytes) => String::from_utf8(bytes.clone()).ok()?, |text, out| out.write_string(text);
    Binary: String, Value::Bytes(bytes) => Binary(bytes.clone()), |binary, out| out.write_bytes(&binary.0);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Binary(pub Vec<u8>);

/// A field that is left out when it is `None`.
impl<T: Thrift> Thrift for Option<T> {
    const KIND: TType = T::KIND;

    fn read(value: &Value) -> Option<Self> {
        Some(T::read(value))
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        self.iter().try_for_each(|value| value.write(out))
    }

    fn write_field(&self, id: i16, out: &mut Writer) -> thrift::Result<()> {
        self.iter().try_for_each(|value| value.write_field(id, out))
    }
}

impl<T: Thrift> Thrift for Vec<T> {
    const KIND: TType = TType::List;

    fn read(value: &Value) -> Option<Self> {
        let Value::List(_, items) = value else { return None };
        Some(items.iter().filter_map(T::read).collect())
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        out.write_list_begin(&TListIdentifier::new(T::KIND, self.len() as i32))?;
        self.iter().try_for_each(|item| item.write(out))
    }
}

/// A map with strings as keys, in the order in which it was sent.
pub type Map<T> = Vec<(String, T)>;

impl<K: Thrift, T: Thrift> Thrift for Vec<(K, T)> {
    const KIND: TType = TType::Map;

    fn read(value: &Value) -> Option<Self> {
        let Value::Map(_, entries) = value else { return None };
        Some(entries.iter().filter_map(|(key, value)| K::read(key).zip(T::read(value))).collect())
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        out.write_map_begin(&TMapIdentifier::new(K::KIND, T::KIND, self.len() as i32))?;
        self.iter().try_for_each(|(key, value)| key.write(out).and_then(|()| value.write(out)))
    }
}

impl Thrift for BTreeMap<String, String> {
    const KIND: TType = TType::Map;

    fn read(value: &Value) -> Option<Self> {
        Map::read(value).map(Self::from_iter)
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        Map::from_iter(self.clone()).write(out)
    }
}

/// A list of strings in one buffer, so that a result's column takes no allocation for each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Strings {
    bytes: Vec<u8>,
    places: Vec<std::ops::Range<usize>>,
}

impl Strings {
    pub fn push(&mut self, string: &[u8]) {
        self.places.push(self.bytes.len()..self.bytes.len() + string.len());
        self.bytes.extend_from_slice(string);
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.places.iter().map(|place| &self.bytes[place.clone()])
    }
}

impl Thrift for Strings {
    const KIND: TType = TType::List;

    fn read(value: &Value) -> Option<Self> {
        let mut strings = Self::default();
        Vec::<Binary>::read(value)?.iter().for_each(|string| strings.push(&string.0));
        Some(strings)
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        out.write_list_begin(&TListIdentifier::new(TType::String, self.places.len() as i32))?;
        self.iter().try_for_each(|string| out.write_bytes(string))
    }
}
