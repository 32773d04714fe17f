//! Cuts arrays and objects into their children.

use combdb_types::value::{parse_integer, trim};
use combdb_types::{Column, HiveType};

use super::lenient::write_lowered;
use super::names::Names;
use super::scanner::{MAX_DEPTH, Scanner};
use crate::scan::strings::Text;
use crate::serdes::Span;
use crate::serdes::columns::Nesting;

pub struct JsonNesting {
    pub names: Names,
    pub is_openx: bool,
}

impl JsonNesting {
    pub fn lowers_keys(&self) -> bool {
        self.is_openx && self.names.ignores_case
    }

    /// `{"1":value}`.
    fn tagged_variant(&self, bytes: &[u8], union: Span) -> Option<(usize, Span)> {
        let (mut tags, mut values) = (Vec::new(), Vec::new());
        self.entries(bytes, union, 0, &mut tags, &mut values)?;
        let (&[tag], &[value]) = (&tags[..], &values[..]) else { return None };
        Some((parse_integer(&bytes[tag.start as usize + 1..tag.end as usize - 1])?, value))
    }
}

pub fn elements(bytes: &[u8], array: Span, elements: &mut Vec<Span>) -> Option<()> {
    Scanner::of_file(bytes, array)
        .items(b"[]", |scanner| scanner.value(MAX_DEPTH).map(|element| elements.push(element)))
}

/// Whether a value has the shape of this type, which is how OpenX picks a union's variant.
fn has_shape(value: &[u8], ty: &HiveType) -> bool {
    match ty {
        HiveType::Array(_) => value.starts_with(b"["),
        HiveType::Map(..) | HiveType::Struct(_) => value.starts_with(b"{"),
        HiveType::Boolean => matches!(value, b"true" | b"false"),
        HiveType::Float | HiveType::Double | HiveType::Decimal { .. } => matches!(value, [b'-' | b'0'..=b'9', ..]),
        _ if ty.is_numeric() => !value.contains(&b'.') && parse_integer::<i64>(value).is_some(),
        _ => ty.is_text() || value.starts_with(b"\""),
    }
}

/// These see only values that have been scanned once, so they can fail only at the first byte.
impl Nesting for JsonNesting {
    /// OpenX takes a blank string, and `[]` for a struct, to say that there is nothing.
    fn find_absent(&self, bytes: &[u8], ty: &HiveType, spans: &mut [Span]) {
        if !self.is_openx {
            return;
        }
        for span in spans {
            let is_absent = match (bytes.get(span.range()), ty) {
                (Some([b'"', inside @ .., b'"']), HiveType::Array(_)) => inside.is_empty(),
                (Some([b'"', inside @ .., b'"']), HiveType::Map(..) | HiveType::Struct(_))
                | (Some([b'[', inside @ .., b']']), HiveType::Struct(_)) => trim(inside).is_empty(),
                _ => false,
            };
            if is_absent {
                *span = Span::NULL;
            }
        }
    }

    fn elements(&self, bytes: &[u8], array: Span, _: usize, spans: &mut Vec<Span>) -> Option<()> {
        if self.is_openx && bytes[array.start as usize] != b'[' {
            spans.push(array);
            return Some(());
        }
        elements(bytes, array, spans)
    }

    fn entries(&self, bytes: &[u8], map: Span, _: usize, keys: &mut Vec<Span>, values: &mut Vec<Span>) -> Option<()> {
        Scanner::of_file(bytes, map).items(b"{}", |scanner| {
            keys.push(scanner.key()?);
            scanner.value(MAX_DEPTH).map(|value| values.push(value))
        })
    }

    fn fold_keys(&self, bytes: &[u8], keys: &mut [Span]) -> Option<Text> {
        let may_be_upper = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'\\' || !byte.is_ascii();
        if !self.lowers_keys() || !keys.iter().any(|key| bytes[key.range()].iter().any(may_be_upper)) {
            return None;
        }
        Some(Text::rewrite(bytes, keys, write_lowered))
    }

    fn fields(&self, bytes: &[u8], value: Span, _: usize, fields: &[Column], spans: &mut [Span]) -> Option<()> {
        if self.is_openx && bytes[value.start as usize] == b'[' {
            let mut values = Vec::new();
            elements(bytes, value, &mut values)?;
            spans.iter_mut().zip(values).for_each(|(span, value)| *span = value);
            return Some(());
        }
        let mut next = 0;
        Scanner::of_file(bytes, value).items(b"{}", |scanner| {
            let (key, value) = (scanner.key()?, scanner.value(MAX_DEPTH)?);
            if let Some(field) = self.names.position(&bytes[key.range()], fields, next) {
                (spans[field], next) = (value, field + 1);
                self.names.sharing_key(fields, field).for_each(|other| spans[other] = value);
            }
            Some(())
        })
    }

    fn variant(&self, bytes: &[u8], union: Span, _: usize, variants: &[HiveType]) -> Option<(usize, Span)> {
        let tagged = self.tagged_variant(bytes, union).filter(|(tag, _)| *tag < variants.len());
        if tagged.is_some() || !self.is_openx {
            return tagged;
        }
        Some((variants.iter().position(|ty| has_shape(&bytes[union.range()], ty))?, union))
    }

    fn last_key_wins(&self) -> bool {
        true
    }
}
