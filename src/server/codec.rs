//! Rust's types as Thrift's, and the macro that declares Thrift's structs.

use thrift::protocol::{TFieldIdentifier, TListIdentifier, TMapIdentifier, TOutputProtocol, TType};

use crate::wire::{Value, Writer};

pub(crate) trait Thrift: Sized {
    const KIND: TType;

    /// `None` if the value is of another type. Thrift's readers skip such values.
    fn read(value: &Value) -> Option<Self>;

    fn write(&self, out: &mut Writer) -> thrift::Result<()>;

    fn write_field(&self, id: i16, out: &mut Writer) -> thrift::Result<()> {
        out.write_field_begin(&TFieldIdentifier { name: None, field_type: Self::KIND, id: Some(id) })?;
        self.write(out)
    }
}

/// Declares structs by the id, name and type of each field. A field that is missing reads as its default.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($id:literal $field:ident: $ty:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct $name { $(pub $field: $ty),* }

        impl $crate::codec::Thrift for $name {
            const KIND: thrift::protocol::TType = thrift::protocol::TType::Struct;

            fn read(value: &$crate::wire::Value) -> Option<Self> {
                let $crate::wire::Value::Struct(_) = value else { return None };
                Some(Self { $($field: value.field($id)),* })
            }

            fn write(&self, out: &mut $crate::wire::Writer) -> thrift::Result<()> {
                $($crate::codec::Thrift::write_field(&self.$field, $id, out)?;)*
                thrift::protocol::TOutputProtocol::write_field_stop(out)
            }
        }
    )*};
}
pub(crate) use structs;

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
    i8: I08, Value::Integer(number) => (*number).try_into().ok()?, |number, out| out.write_i8(*number);
    i16: I16, Value::Integer(number) => (*number).try_into().ok()?, |number, out| out.write_i16(*number);
    i32: I32, Value::Integer(number) => (*number).try_into().ok()?, |number, out| out.write_i32(*number);
    i64: I64, Value::Integer(number) => *number, |number, out| out.write_i64(*number);
    f64: Double, Value::Double(number) => *number, |number, out| out.write_double(*number);
    String: String, Value::Bytes(bytes) => String::from_utf8(bytes.clone()).ok()?, |text, out| out.write_string(text);
    Binary: String, Value::Bytes(bytes) => Binary(bytes.clone()), |binary, out| out.write_bytes(&binary.0);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Binary(pub Vec<u8>);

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
        let Value::List(items) = value else { return None };
        Some(items.iter().filter_map(T::read).collect())
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        out.write_list_begin(&TListIdentifier::new(T::KIND, self.len() as i32))?;
        self.iter().try_for_each(|item| item.write(out))
    }
}

/// A map with strings as keys, in the order in which it was sent.
pub(crate) type Map<T> = Vec<(String, T)>;

impl<T: Thrift> Thrift for Map<T> {
    const KIND: TType = TType::Map;

    fn read(value: &Value) -> Option<Self> {
        let Value::Map(entries) = value else { return None };
        Some(entries.iter().filter_map(|(key, value)| String::read(key).zip(T::read(value))).collect())
    }

    fn write(&self, out: &mut Writer) -> thrift::Result<()> {
        out.write_map_begin(&TMapIdentifier::new(TType::String, T::KIND, self.len() as i32))?;
        self.iter().try_for_each(|(key, value)| key.write(out).and_then(|()| value.write(out)))
    }
}

/// A list of strings in one buffer, so that a result's column takes no allocation for each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Strings {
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
