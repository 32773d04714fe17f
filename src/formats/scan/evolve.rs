//! Reads data under a schema other than the one that it was written with.
//!
//! Columns and struct fields are matched by name or position, and one that the file lacks is NULL. A value that does
//! not fit its new type is NULL too, and is counted in [`Misfits`].

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::cast;
use combdb_types::arrays::arrow_type;
use combdb_types::fit::keeps_values;
use combdb_types::nested::{convert_parts, parts};
use combdb_types::value::{self, ColumnBuilder, ColumnView, POWERS_OF_TEN, TextRules, Values, Zone, civil, evident};
use combdb_types::{Column, HiveType};

use crate::{Error, FileFormat, Misfits, Properties, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// In any case. Fields that are all named `_col0`, `_col1` and so on, as old Hive wrote them, go by position.
    Name,
    Position,
    /// By the names that field ids have given them.
    Id,
}

/// For each of the table's columns, or a struct's fields, which of the file's holds it.
pub fn match_fields<'a>(
    file: impl IntoIterator<Item = &'a str>,
    table: &[Column],
    matching: Matching,
) -> Vec<Option<usize>> {
    let file: Vec<&str> = file.into_iter().collect();
    if matching == Matching::Position || (matching == Matching::Name && has_placeholder_names(file.iter().copied())) {
        return (0..table.len()).map(|position| (position < file.len()).then_some(position)).collect();
    }
    let mut by_name = None;
    let find = |(position, column): (usize, &Column)| {
        if file.get(position) == Some(&column.name.as_str()) {
            return Some(position);
        }
        let lower_case = || file.iter().enumerate().rev().map(|(at, name)| (name.to_lowercase(), at)).collect();
        let by_name: &HashMap<_, _> = by_name.get_or_insert_with(lower_case);
        by_name.get(&column.name.to_lowercase()).copied()
    };
    table.iter().enumerate().map(find).collect()
}

pub fn has_placeholder_names<'a>(mut names: impl Iterator<Item = &'a str>) -> bool {
    names.all(|name| name.strip_prefix("_col").is_some_and(|number| number.parse::<u32>().is_ok()))
}

/// With a column's name after it, the property that lists the names that it had before, the latest first.
pub const FORMER_NAMES: &str = "combdb.written.names.";

/// Finds, under their former names, the columns that [`match_fields`] did not. A file that has a former name is older
/// than the change, so any column that has since taken that name is not the one in the file.
pub fn follow_renames(file: &[&str], table: &[Column], properties: &Properties, sources: &mut [Option<usize>]) {
    let mut unmatched: Vec<usize> = (0..table.len()).filter(|&column| sources[column].is_none()).collect();
    let mut claimed = Vec::new();
    while let Some(column) = unmatched.pop() {
        let names = properties.get(&format!("{FORMER_NAMES}{}", table[column].name));
        let find =
            |name: &str| file.iter().position(|own| own.eq_ignore_ascii_case(name)).filter(|at| !claimed.contains(at));
        let Some(found) = names.and_then(|names| names.split(',').find_map(find)) else { continue };
        if let Some(successor) = sources.iter().position(|source| *source == Some(found)) {
            sources[successor] = None;
            unmatched.push(successor);
        }
        sources[column] = Some(found);
        claimed.push(found);
    }
}

/// How arrays are converted from one Hive type to another.
#[derive(Clone, Copy, Debug)]
pub struct Evolution {
    /// How the fields of structs are matched.
    pub fields: Matching,
    /// How text is read, and the zone in which an instant becomes a wall clock.
    pub text: TextRules,
}

/// Hive's Parquet reader has conversions of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rules {
    Common,
    /// A number with a fraction is no integer, a FLOAT widens by its bits, and a BOOLEAN's text is in lower case.
    Parquet,
}

impl Evolution {
    pub fn of(format: &FileFormat, fields: Matching) -> Self {
        Self { fields, text: TextRules { exact: format.is_exact(), zone: format.time_zone } }
    }

    /// Fails if no value of `from` can be read as `to`, even for an empty array.
    pub fn convert(self, array: &ArrayRef, from: &HiveType, to: &HiveType) -> Result<ArrayRef> {
        self.read(array, from, to, &mut Misfits::default())
    }

    /// [`Self::convert`], for a file's values, whose losses the user is told of.
    pub fn read(self, array: &ArrayRef, from: &HiveType, to: &HiveType, misfits: &mut Misfits) -> Result<ArrayRef> {
        self.read_by(Rules::Common, array, from, to, misfits)
    }

    /// [`Self::read`], by the rules of a format.
    pub(crate) fn read_by(
        self,
        rules: Rules,
        array: &ArrayRef,
        from: &HiveType,
        to: &HiveType,
        misfits: &mut Misfits,
    ) -> Result<ArrayRef> {
        use HiveType::{Array, Map, Struct, Union, Void};
        if keeps_values(from, to) {
            return Ok(if from == to { array.clone() } else { cast(array, &arrow_type(to))? });
        }
        let mut old = parts(from);
        let in_order = |count: usize| (0..parts(to).len()).map(|at| (at < count).then_some(at)).collect();
        let sources = match (from, to) {
            (Void, _) => return Ok(new_null_array(&arrow_type(to), array.len())),
            (Array(_), Array(_)) | (Map(..), Map(..)) => in_order(old.len()),
            // Parquet stores a map as a list of pairs, and Hive reads any list of structs as one.
            (Array(pair), Map(..))
                if rules == Rules::Parquet && matches!(&**pair, Struct(fields) if fields.len() >= 2) =>
            {
                old = parts(pair);
                in_order(2)
            }
            (Struct(old), Struct(new)) => match_fields(old.iter().map(|field| field.name.as_str()), new, self.fields),
            (Union(variants), Union(new)) if variants.len() <= new.len() => in_order(old.len()),
            _ if is_convertible(from, to) => {
                let source = ColumnView::new(array, from)?;
                return Scalars { source, rules, reading: self.text, text: Vec::new() }.convert(
                    array.len(),
                    to,
                    misfits,
                );
            }
            _ => return Err(mismatch(from, to)),
        };
        convert_parts(array, to, sources, |source, part, to| self.read_by(rules, part, old[source], to, misfits))
    }
}

pub fn mismatch(from: &HiveType, to: &HiveType) -> Error {
    Error::invalid(format!("values that were written as {from} cannot be read as {to}"))
}

fn is_convertible(from: &HiveType, to: &HiveType) -> bool {
    use HiveType::{Binary, Boolean, Date, Timestamp, TimestampLocalTz};
    let is_timestamp = |ty: &HiveType| matches!(ty, Timestamp | TimestampLocalTz);
    let is_number = |ty: &HiveType| ty.is_numeric() || *ty == Boolean || is_timestamp(ty);
    let is_time = |ty: &HiveType| *ty == Date || is_timestamp(ty);
    let is_scalar = |ty: &HiveType| is_number(ty) || ty.is_text() || matches!(ty, Date | Binary);
    (is_number(from) && is_number(to))
        || (is_time(from) && is_time(to))
        || (from.is_text() && is_scalar(to))
        || (is_scalar(from) && to.is_text())
}

/// Converts primitive values, one at a time. As a number, a timestamp is its seconds since 1970.
struct Scalars {
    source: ColumnView,
    rules: Rules,
    reading: TextRules,
    text: Vec<u8>,
}

impl Scalars {
    fn convert(mut self, rows: usize, to: &HiveType, misfits: &mut Misfits) -> Result<ArrayRef> {
        let is_integer = to.is_integer();
        let mut builder = ColumnBuilder::new(to, rows);
        for row in 0..rows {
            if self.source.is_null(row) {
                builder.append_null();
            } else if let ColumnBuilder::Text(out) = &mut builder {
                misfits.append_text(out, self.text(row));
            } else if self.append(row, &mut builder).is_none() {
                builder.append_null();
                misfits.add(Misfits::READ_AS_NULL, |out| out.extend(self.text(row)));
            } else if is_integer && self.has_fraction(row) {
                misfits.add(Misfits::FRACTION_DROPPED, |out| out.extend(self.text(row)));
            }
        }
        Ok(builder.finish()?)
    }

    fn has_fraction(&self, row: usize) -> bool {
        match &self.source.values {
            Values::Float(values) => values[row].fract() != 0.0,
            Values::Double(values) => values[row].fract() != 0.0,
            Values::Decimal { values, scale } => values[row] % POWERS_OF_TEN[usize::from(*scale)] != 0,
            Values::Text { values, .. } => {
                let fraction = values.value(row).split_once('.').map_or("", |(_, fraction)| fraction);
                fraction.contains(|digit| matches!(digit, '1'..='9'))
            }
            _ => false,
        }
    }

    /// For any type but text. Appends nothing, and gives `None`, if the value has no counterpart.
    fn append(&mut self, row: usize, builder: &mut ColumnBuilder) -> Option<()> {
        match builder {
            ColumnBuilder::Boolean(out) => out.append_value(self.boolean(row)?),
            ColumnBuilder::TinyInt(out) => out.append_value(self.integer(row)?),
            ColumnBuilder::SmallInt(out) => out.append_value(self.integer(row)?),
            ColumnBuilder::Int(out) => out.append_value(self.integer(row)?),
            ColumnBuilder::BigInt(out) => out.append_value(self.integer(row)?),
            ColumnBuilder::Float(out) => out.append_value(self.float(row)?),
            ColumnBuilder::Double(out) => out.append_value(self.double(row)?),
            ColumnBuilder::Decimal { values, precision, scale } => {
                values.append_value(self.decimal(row, *precision, *scale)?);
            }
            ColumnBuilder::Binary(out) => out.append_value(self.text(row)),
            ColumnBuilder::Date(out) => out.append_value(self.days(row)?),
            ColumnBuilder::Timestamp(out) => out.append_value(self.wall_clock(row)?),
            ColumnBuilder::TimestampLocalTz(out) => out.append_value(match &self.source.values {
                Values::Text { values, .. } => self.reading.instant(values.value(row).as_bytes())?,
                Values::Date(_) | Values::Timestamp(_) => {
                    Zone::from(self.reading.zone).to_instant(self.wall_clock(row)?)
                }
                _ => self.wall_clock(row)?,
            }),
            _ => return None,
        }
        Some(())
    }

    /// The digits and scale of a number that is held exactly.
    fn exact(&self, row: usize) -> Option<(i128, u8)> {
        Some(match &self.source.values {
            Values::Boolean(values) => (values.value(row).into(), 0),
            Values::TinyInt(values) => (values[row].into(), 0),
            Values::SmallInt(values) => (values[row].into(), 0),
            Values::Int(values) => (values[row].into(), 0),
            Values::BigInt(values) => (values[row].into(), 0),
            Values::Decimal { values, scale } => (values[row], *scale),
            Values::Timestamp(values) | Values::TimestampLocalTz(values) => (values[row], 9),
            _ => return None,
        })
    }

    fn text(&mut self, row: usize) -> &[u8] {
        self.text.clear();
        match &self.source.values {
            Values::Text { values, .. } => return values.value(row).as_bytes(),
            Values::Boolean(values) if self.rules == Rules::Common => {
                return if values.value(row) { b"TRUE" } else { b"FALSE" };
            }
            Values::Decimal { values, scale } => value::write_decimal_trimmed(&mut self.text, values[row], *scale),
            _ => self.source.print(row, self.reading.zone, &mut self.text),
        }
        &self.text
    }

    fn boolean(&mut self, row: usize) -> Option<bool> {
        let parse = if self.reading.exact { value::parse_boolean } else { evident::boolean };
        parse(self.text(row)).or_else(|| Some(self.double(row)? != 0.0))
    }

    fn integer<T: TryFrom<i64> + TryFrom<i128>>(&mut self, row: usize) -> Option<T> {
        let truncates = self.rules == Rules::Common;
        let whole = match &self.source.values {
            Values::Text { .. } => return value::parse_integer(value::trim(self.text(row))),
            Values::Timestamp(values) | Values::TimestampLocalTz(values) => civil::split_seconds(values[row]).0.into(),
            Values::Float(_) | Values::Double(_) => {
                self.double(row).filter(|value| !value.is_nan() && (truncates || value.fract() == 0.0))? as i128
            }
            _ => {
                let (digits, scale) = self.exact(row)?;
                let unit = POWERS_OF_TEN[usize::from(scale)];
                (truncates || digits % unit == 0).then(|| digits / unit)?
            }
        };
        T::try_from(whole).ok()
    }

    fn float(&mut self, row: usize) -> Option<f32> {
        let wide = self.double(row)?;
        Some(wide as f32).filter(|narrow| self.rules == Rules::Common || narrow.is_finite() == wide.is_finite())
    }

    /// By the common rules a FLOAT goes by its printed digits, so 1.1 stays 1.1.
    fn double(&mut self, row: usize) -> Option<f64> {
        match (&self.source.values, self.exact(row)) {
            (Values::Double(values), _) => return Some(values[row]),
            (Values::Float(values), _) if self.rules == Rules::Parquet => return Some(values[row].into()),
            (_, Some((digits, 0))) => return Some(digits as f64),
            (_, None) => return self.reading.double(self.text(row)),
            (_, Some((digits, scale))) => {
                self.text.clear();
                value::write_decimal(&mut self.text, digits, scale);
            }
        }
        value::parse_double(&self.text)
    }

    fn decimal(&mut self, row: usize, precision: u8, scale: u8) -> Option<i128> {
        match self.exact(row) {
            Some((digits, old_scale)) => value::rescale_decimal(digits, old_scale.into(), precision, scale),
            None => value::parse_decimal(self.text(row), precision, scale),
        }
    }

    fn days(&mut self, row: usize) -> Option<i32> {
        match self.source.values {
            Values::Text { .. } if !self.reading.exact => Some(evident::date(self.text(row))?.value),
            _ => Some(civil::split_timestamp(self.wall_clock(row)?).0),
        }
    }

    fn wall_clock(&mut self, row: usize) -> Option<i128> {
        match &self.source.values {
            Values::Date(values) => Some(civil::join_timestamp(values[row], 0)),
            Values::Timestamp(values) => Some(values[row]),
            Values::TimestampLocalTz(values) => Some(Zone::from(self.reading.zone).to_wall_clock(values[row])),
            Values::Text { values, .. } if !self.reading.exact => {
                Some(evident::timestamp(values.value(row).as_bytes(), self.reading.zone.into())?.value)
            }
            Values::Text { .. } => {
                let text = value::trim(self.text(row));
                value::parse_timestamp(text).or_else(|| Some(civil::join_timestamp(value::parse_date(text)?, 0)))
            }
            _ => {
                let years = [1, 10_000].map(|year| civil::join_timestamp(civil::days_from_civil(year, 1, 1), 0));
                self.decimal(row, HiveType::MAX_PRECISION, 9).filter(|nanos| (years[0]..years[1]).contains(nanos))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use HiveType::{BigInt, Boolean, Char, Date, Double, Float, Int, Timestamp, TinyInt, Varchar};
    use arrow::array::{StringViewArray, StructArray};
    use arrow::buffer::OffsetBuffer;
    use chrono_tz::Tz;
    use combdb_types::arrays::struct_fields;
    use combdb_types::nested::map_array;
    use combdb_types::value::Printer;

    use super::*;

    const BY_NAME: Evolution = Evolution { fields: Matching::Name, text: TextRules { exact: false, zone: Tz::UTC } };
    const STRING: HiveType = HiveType::String;

    fn strings(values: &[&str]) -> ArrayRef {
        Arc::new(StringViewArray::from(values.to_vec()))
    }

    fn shown(array: &ArrayRef, ty: &HiveType) -> String {
        let mut text = Vec::new();
        Printer::new(array, ty, Tz::UTC).unwrap().print(0, &mut text);
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn fields_match_by_name_in_any_case_or_by_position() {
        let table = ["a", "b", "c"].map(|name| Column::new(name, Int));
        assert_eq!(match_fields(["C", "a"], &table, Matching::Name), [Some(1), None, Some(0)]);
        assert_eq!(match_fields(["C", "a"], &table, Matching::Position), [Some(0), Some(1), None]);
        assert_eq!(match_fields(["_col0", "_col1"], &table, Matching::Name), [Some(0), Some(1), None]);
    }

    #[test]
    fn primitives_convert_or_become_null() {
        let cases = [
            ("5", Int, BigInt, "5"),
            ("300", Int, TinyInt, "NULL"),
            ("1.1", Float, Double, "1.1"),
            ("-1e10", Double, BigInt, "-10000000000"),
            ("NaN", Double, Int, "NULL"),
            ("1.255", HiveType::decimal(5, 3), HiveType::decimal(3, 2), "1.26"),
            ("12.5", HiveType::decimal(5, 3), HiveType::decimal(3, 2), "NULL"),
            ("1.5", HiveType::decimal(5, 3), STRING, "1.5"),
            ("true", Boolean, STRING, "TRUE"),
            ("2", Int, Boolean, "true"),
            ("abcdef", STRING, Varchar(3), "abc"),
            ("ab", Char(5), STRING, "ab"),
            ("x", STRING, Int, "NULL"),
            ("2020-01-02", Date, Timestamp, "2020-01-02 00:00:00"),
            ("1969-12-31 23:59:59.5", Timestamp, Date, "1969-12-31"),
            ("1969-12-31 23:59:59.5", Timestamp, Int, "-1"),
            ("61.5", Double, Timestamp, "1970-01-01 00:01:01.5"),
        ];
        for (text, from, to, expected) in cases {
            let written = BY_NAME.convert(&strings(&[text]), &STRING, &from).unwrap();
            assert_eq!(shown(&BY_NAME.convert(&written, &from, &to).unwrap(), &to), expected, "{from} to {to}");
        }
    }

    #[test]
    fn nested_values_convert_and_lose_null_keys() {
        let offsets = OffsetBuffer::from_lengths([2]);
        let map = map_array(&STRING, &STRING, offsets, [strings(&["x", "1"]), strings(&["a", "b"])], None).unwrap();
        let old = vec![Column::new("M", HiveType::map(STRING, STRING))];
        let row: ArrayRef = Arc::new(StructArray::new(struct_fields(&old), vec![map], None));
        let old = HiveType::Struct(old);
        let new = HiveType::Struct(vec![Column::new("n", Int), Column::new("m", HiveType::map(Int, STRING))]);
        assert_eq!(shown(&BY_NAME.convert(&row, &old, &new).unwrap(), &new), r#"{"n":null,"m":{1:"b"}}"#);
        let refusal = BY_NAME.convert(&row, &old, &Int).unwrap_err().to_string();
        assert_eq!(refusal, "values that were written as struct<M:map<string,string>> cannot be read as int");
    }
}
