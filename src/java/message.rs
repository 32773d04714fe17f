//! The parts of a message, all little-endian. `bridge/Types.java` describes a type.

use combdb_types::{Column, HiveType, nested};

use crate::{Error, Result};

const MOST_TYPE_DEPTH: usize = 100;

#[derive(Default)]
pub(crate) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn flag(&mut self, value: bool) {
        self.0.push(value.into());
    }

    /// A number too large for this makes the message too large to be sent.
    pub fn count(&mut self, count: usize) {
        self.0.extend((count as u32).to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.count(bytes.as_ref().len());
        self.0.extend_from_slice(bytes.as_ref());
    }

    pub fn ty(&mut self, ty: &HiveType) {
        self.bytes(ty.to_string().split('<').next().unwrap_or_default());
        let parts: Vec<_> = match ty {
            HiveType::Struct(fields) => fields.iter().map(|field| (field.name.as_str(), &field.ty)).collect(),
            HiveType::Union(variants) => variants.iter().map(|variant| ("", variant)).collect(),
            _ => nested::parts(ty).into_iter().map(|part| ("", part)).collect(),
        };
        self.count(parts.len());
        for (name, part) in parts {
            self.bytes(name);
            self.ty(part);
        }
    }
}

pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(damaged)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| damaged())
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.array()? != [0])
    }

    pub fn count(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn ty(&mut self) -> Result<HiveType> {
        self.type_at(0)
    }

    fn type_at(&mut self, depth: usize) -> Result<HiveType> {
        if depth > MOST_TYPE_DEPTH {
            return Err(Error(format!("the result's type is nested more than {MOST_TYPE_DEPTH} deep")));
        }
        let (name, mut parts) = (self.text()?, Vec::new());
        for _ in 0..self.count()? {
            parts.push(Column::new(self.text()?, self.type_at(depth + 1)?));
        }
        match (name.as_str(), &parts[..]) {
            ("array", [element]) => Ok(HiveType::array(element.ty.clone())),
            ("map", [key, value]) => Ok(HiveType::map(key.ty.clone(), value.ty.clone())),
            ("struct", [_, ..]) => Ok(HiveType::Struct(parts)),
            ("uniontype", [_, ..]) => Ok(HiveType::Union(parts.into_iter().map(|part| part.ty).collect())),
            _ => primitive_type(&name).ok_or_else(|| Error(format!("the result has the unknown type {name}"))),
        }
    }
}

fn primitive_type(name: &str) -> Option<HiveType> {
    use HiveType::*;
    let Some((name, sizes)) = name.strip_suffix(')').and_then(|name| name.split_once('(')) else {
        let numbers = [TinyInt, SmallInt, Int, BigInt, Float, Double];
        let times = [Date, Timestamp, TimestampLocalTz, IntervalYearMonth, IntervalDayTime];
        return [Void, Boolean, String, Binary]
            .into_iter()
            .chain(numbers)
            .chain(times)
            .find(|ty| ty.to_string() == name);
    };
    match (name, sizes.split_once(',')) {
        ("decimal", Some((precision, scale))) => Some(HiveType::decimal(precision.parse().ok()?, scale.parse().ok()?)),
        ("varchar", None) => sizes.parse().ok().map(Varchar),
        ("char", None) => sizes.parse().ok().map(Char),
        ("timestamp with local time zone", _) => Some(TimestampLocalTz),
        _ => None,
    }
}

pub(crate) fn damaged() -> Error {
    Error("the JVM's answer is damaged".to_owned())
}
