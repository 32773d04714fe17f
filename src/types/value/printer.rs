//! Prints values as Hive's command line shows them.

use arrow::array::{Array, ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use chrono_tz::Tz;

use super::digits::write_first;
use super::{
    ColumnView, Values, write_boolean, write_date, write_decimal, write_decimal_trimmed, write_double, write_float,
    write_integer, write_interval_day_time, write_interval_year_month, write_padded, write_timestamp,
    write_timestamp_tz,
};
use crate::{HiveType, Result};

/// Prints the rows of one array.
pub struct Printer {
    column: ColumnView,
    zone: Tz,
}

impl Printer {
    /// `zone` is the one that a TIMESTAMP WITH LOCAL TIME ZONE is shown in.
    pub fn new(array: &dyn Array, ty: &HiveType, zone: Tz) -> Result<Self> {
        Ok(Self { column: ColumnView::new(array, ty)?, zone })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.column.is_null(row)
    }

    /// Appends one value: NULL as `NULL`, and BINARY as its bytes, which need not be UTF-8.
    pub fn print(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            out.extend_from_slice(b"NULL");
        } else {
            self.column.print(row, self.zone, out);
        }
    }
}

impl ColumnView {
    /// Appends a value that is not NULL. Decimals and CHARs are padded, and nested values look like JSON.
    #[inline(always)]
    pub fn print(&self, row: usize, zone: Tz, out: &mut Vec<u8>) {
        match &self.values {
            Values::Void => {}
            Values::Boolean(values) => write_boolean(out, values.value(row)),
            Values::TinyInt(values) => write_integer(out, values[row].into()),
            Values::SmallInt(values) => write_integer(out, values[row].into()),
            Values::Int(values) => write_integer(out, values[row].into()),
            Values::BigInt(values) => write_integer(out, values[row]),
            Values::Float(values) => write_float(out, values[row]),
            Values::Double(values) => write_double(out, values[row]),
            Values::Decimal { values, scale } => write_decimal(out, values[row], *scale),
            Values::Text { values, padded_length: 0 } => write_string(out, values, row),
            Values::Text { values, padded_length } => write_padded(out, values.value(row), *padded_length),
            Values::Binary(values) => out.extend_from_slice(values.value(row)),
            Values::Date(values) => write_date(out, values[row]),
            Values::Timestamp(values) => write_timestamp(out, values[row]),
            Values::TimestampLocalTz(values) => write_timestamp_tz(out, values[row], zone),
            Values::IntervalYearMonth(values) => write_interval_year_month(out, values[row]),
            Values::IntervalDayTime(values) => write_interval_day_time(out, values[row]),
            Values::Array { .. } | Values::Map { .. } | Values::Struct(_) | Values::Union { .. } => {
                self.print_nested(row, zone, out);
            }
        }
    }

    /// Appends a value as it is shown inside an array, a map or a struct.
    pub fn print_nested(&self, row: usize, zone: Tz, out: &mut Vec<u8>) {
        match &self.values {
            _ if self.is_null(row) => out.extend_from_slice(b"null"),
            Values::Decimal { values, scale } => write_decimal_trimmed(out, values[row], *scale),
            Values::Text { values, padded_length } => {
                write_json_string(out, values.value(row).as_bytes());
                if *padded_length > 0 {
                    out.pop();
                    out.resize(out.len() + padded_length.saturating_sub(values.value(row).chars().count()), b' ');
                    out.push(b'"');
                }
            }
            Values::Date(_) | Values::Timestamp(_) | Values::TimestampLocalTz(_) => {
                out.push(b'"');
                self.print(row, zone, out);
                out.push(b'"');
            }
            Values::Array { offsets, elements } => {
                write_list(out, b"[]", Self::children(offsets, row), |out, at| elements.print_nested(at, zone, out));
            }
            Values::Map { offsets, keys, values } => write_list(out, b"{}", Self::children(offsets, row), |out, at| {
                keys.print_nested(at, zone, out);
                out.push(b':');
                values.print_nested(at, zone, out);
            }),
            Values::Struct(fields) => write_list(out, b"{}", fields, |out, (name, field)| {
                write_json_string(out, name.as_bytes());
                out.push(b':');
                field.print_nested(row, zone, out);
            }),
            Values::Union { tags, variants } => write_list(out, b"{}", [tags[row]], |out, tag| {
                write_integer(out, tag.into());
                out.push(b':');
                variants[tag as usize].print_nested(row, zone, out);
            }),
            _ => self.print(row, zone, out),
        }
    }
}

/// A copy of a fixed size, cut back afterwards, saves a call for most strings.
#[inline(always)]
fn write_string(out: &mut Vec<u8>, strings: &StringViewArray, row: usize) {
    let view = strings.views()[row];
    let ByteView { length, buffer_index, offset, .. } = view.into();
    let length = length as usize;
    if length <= MAX_INLINE_VIEW_LEN as usize {
        return write_first(out, (view >> 32).to_le_bytes(), length);
    }
    let rest = &strings.data_buffers()[buffer_index as usize][offset as usize..];
    match rest.first_chunk::<64>() {
        Some(&stride) if length <= stride.len() => write_first(out, stride, length),
        _ => out.extend_from_slice(&rest[..length]),
    }
}

/// The items between two brackets, with commas.
pub fn write_list<T>(
    out: &mut Vec<u8>,
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(brackets[1]);
}

/// In double quotes, with JSON's escapes.
pub fn write_json_string(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.extend_from_slice(&text[..at]);
        out.push(b'\\');
        match text[at] {
            byte @ (b'"' | b'\\') => out.push(byte),
            0x08 => out.push(b'b'),
            0x0c => out.push(b'f'),
            b'\n' => out.push(b'n'),
            b'\r' => out.push(b'r'),
            b'\t' => out.push(b't'),
            byte => out.extend([b'u', b'0', b'0', b'0' + byte / 16, b"0123456789abcdef"[usize::from(byte % 16)]]),
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;
    use crate::value::{ColumnBuilder, printed};

    #[test]
    fn built_values_print_like_json() {
        let price =
            HiveType::Struct(vec![Column::new("Net", HiveType::decimal(5, 2)), Column::new("d", HiveType::Date)]);
        let ty = HiveType::map(HiveType::Char(3), price);
        let mut builder = ColumnBuilder::new(&ty, 0);
        let ColumnBuilder::Map(map) = &mut builder else { panic!() };
        let (ColumnBuilder::Text(keys), ColumnBuilder::Struct(prices)) = (&mut map.keys, &mut map.values) else {
            panic!()
        };
        keys.append_value("\"\u{1} cut");
        let ColumnBuilder::Decimal { values, .. } = &mut prices.fields[0] else { panic!() };
        values.append_value(150);
        prices.end_row();
        map.keys.append_null();
        map.values.append_null();
        map.end_row();
        builder.append_null();

        let printer = Printer::new(&builder.finish().unwrap(), &ty, Tz::UTC).unwrap();
        assert_eq!(printed(|out| printer.print(0, out)), r#"{"\"\u0001 ":{"Net":1.5,"d":null}}"#);
        assert_eq!(printed(|out| printer.print(1, out)), "NULL");
    }
}
