//! Columns of primitive values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, BooleanArray, NullArray, PrimitiveArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use combdb_types::arrays::arrow_type;
use combdb_types::value::evident::Reading;
use combdb_types::{HiveType, value};

use super::digits::{self, Fixed, POWERS_OF_TEN};
use super::lanes::{Draft, Short};
use super::spellings::Spellings;
use super::{ColumnReader, nulls_of, strings};
use crate::scan::strings::Text;
use crate::serdes::Span;
use crate::serdes::tally::Tally;
use crate::{Misfits, Result};

pub const MISFIT: &str = Misfits::READ_AS_NULL;
const TIMESTAMP_MISFIT: &str = "were read as NULL; name their pattern in SERDEPROPERTIES ('timestamp.formats'='...')";
const DATE_MISFIT: &str = "were read as NULL; declare the column TIMESTAMP, and name their pattern in SERDEPROPERTIES ('timestamp.formats'='...')";
pub const MISFITS: [&str; 3] = [MISFIT, TIMESTAMP_MISFIT, DATE_MISFIT];
const FRACTION_DROPPED: &str = Misfits::FRACTION_DROPPED;
const OVERFLOWED: &str = "were too large for the column's type, and were read as Infinity";
const SERIAL_DATE: &str = "were read as days since 1970; if a spreadsheet wrote them, declare the column INT, \
    and use date_add('1899-12-30', ...)";
const OTHER_UNIT: &str = "were read as milliseconds, and fell in 1970; if they are seconds, declare the column BIGINT, \
    and use from_unixtime";
const ROLLED_OVER: &str = "named a day or time that does not exist, and were rolled over";

const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The fields of one column. Those that cannot be parsed become [`Span::NULL`].
struct Fields<'a> {
    ty: &'a HiveType,
    bytes: &'a [u8],
    spans: &'a mut [Span],
    spellings: &'a Spellings,
    tally: &'a mut Tally,
    /// It is still around the few fields that have it.
    quote: Option<u8>,
    doubtful: Option<&'a mut Vec<Span>>,
}

impl ColumnReader {
    pub(super) fn scalars(
        &mut self,
        ty: &HiveType,
        text: &Text,
        spans: &mut [Span],
        quote: Option<u8>,
    ) -> Result<ArrayRef> {
        if ty.is_text() {
            return Ok(Arc::new(strings::read(ty, text, spans, &mut self.tally)));
        }
        let spellings = &self.spellings;
        let mut fields = Fields {
            ty,
            bytes: text.bytes(),
            spans,
            spellings,
            tally: &mut self.tally,
            quote,
            doubtful: self.doubtful.as_mut(),
        };
        Ok(match *ty {
            HiveType::Boolean => fields.booleans(),
            HiveType::TinyInt => fields.narrow_integers::<Int8Type>(i8::MAX.into(), |value| value as i8),
            HiveType::SmallInt => fields.narrow_integers::<Int16Type>(i16::MAX.into(), |value| value as i16),
            HiveType::Int => fields.narrow_integers::<Int32Type>(i32::MAX.into(), |value| value as i32),
            HiveType::BigInt => {
                let values = fields.integers(i64::MAX);
                fields.array::<Int64Type>(values)
            }
            HiveType::Float => fields.floats(),
            HiveType::Double => fields.doubles(),
            HiveType::Decimal { precision, scale } => fields.decimals(precision, scale),
            HiveType::Binary => fields.binaries(self.binary_is_base64),
            HiveType::Date => fields.one_by_one::<Date32Type>(digits::date, &|text, tally| {
                let days = noting(spellings.date(text)?, text, tally);
                if spellings.may_be_serial_date(text) {
                    tally.add(SERIAL_DATE, text);
                }
                Some(days)
            }),
            HiveType::Timestamp => fields.timestamps(),
            HiveType::TimestampLocalTz => {
                let quick = |bytes: &[u8], span| if spellings.exact { None } else { digits::utc_instant(bytes, span) };
                fields.one_by_one::<Decimal128Type>(quick, &|text, _| spellings.rules().instant(text))
            }
            HiveType::IntervalYearMonth => {
                fields.one_by_one::<Int32Type>(|_, _| None, &|text, _| value::parse_interval_year_month(text))
            }
            HiveType::IntervalDayTime => {
                fields.one_by_one::<Decimal128Type>(|_, _| None, &|text, _| value::parse_interval_day_time(text))
            }
            _ => Arc::new(NullArray::new(fields.spans.len())),
        })
    }
}

/// Parses any spelling of a value, and tallies what that loses.
type FullParser<'a, T> = &'a dyn Fn(&[u8], &mut Tally) -> Option<T>;

impl Fields<'_> {
    /// Parses the draft's pending values: in the `quick` way if they allow it, and else in `full`.
    #[inline(always)]
    fn finish<T: Default>(
        &mut self,
        draft: Draft<T>,
        quick: impl Fn(&[u8], Span) -> Option<T>,
        full: FullParser<T>,
    ) -> Vec<T> {
        const RUN: usize = 32;
        let Self { ty, bytes, quote, ref mut tally, ref mut doubtful, .. } = *self;
        // The quick way takes numbers with leading zeros, and with more digits than a DOUBLE keeps.
        let is_number = ty.is_numeric();
        let Draft { mut values, pending } = draft;
        let problem = match ty {
            HiveType::Timestamp => TIMESTAMP_MISFIT,
            HiveType::Date => DATE_MISFIT,
            _ => MISFIT,
        };
        let runs = pending.chunks(RUN).zip(self.spans.chunks_mut(RUN)).zip(values.chunks_mut(RUN));
        for ((pending, spans), values) in runs.filter(|((pending, _), _)| **pending != [0; RUN]) {
            for ((&pending, span), value) in pending.iter().zip(spans).zip(values) {
                if pending != 0 && !span.is_null() {
                    if quote.is_some() && span.end - span.start >= 2 && bytes.get(span.start as usize) == quote.as_ref()
                    {
                        *span = Span { start: span.start + 1, end: span.end - 1 };
                    }
                    let parsed = quick(bytes, *span);
                    if let Some(doubtful) = doubtful.as_mut().filter(|_| is_number || parsed.is_none()) {
                        doubtful.push(*span);
                    }
                    *value = match parsed {
                        Some(value) => value,
                        None => parse_in_full(bytes, span, full, problem, tally),
                    };
                }
            }
        }
        values
    }

    fn array<T: ArrowPrimitiveType>(&self, values: Vec<T::Native>) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls_of(self.spans)).with_data_type(arrow_type(self.ty)))
    }

    #[inline(always)]
    fn one_by_one<T: ArrowPrimitiveType>(
        &mut self,
        quick: impl Fn(&[u8], Span) -> Option<T::Native>,
        full: FullParser<T::Native>,
    ) -> ArrayRef {
        let values = self.finish(Draft::blank(self.spans.len()), quick, full);
        self.array::<T>(values)
    }

    fn booleans(&mut self) -> ArrayRef {
        let spellings = self.spellings;
        let quick = |bytes: &[u8], span: Span| {
            let head = bytes.get(span.start as usize..)?.first_chunk::<5>()?;
            let length = span.end - span.start;
            let is_true = (length == 4) & head.starts_with(b"true");
            (is_true | ((length == 5) & (head == b"false"))).then_some(is_true)
        };
        let values = self.finish(Draft::blank(self.spans.len()), quick, &|text, _| spellings.boolean(text));
        Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |row| values[row]), nulls_of(self.spans)))
    }

    fn integers(&mut self, max: i64) -> Vec<i64> {
        let (spellings, fits) = (self.spellings, move |value: &i64| (*value <= max) & (*value >= -max - 1));
        let value = |short: Short| short.signed(short.digits.into());
        let draft = if self.doubtful.is_some() {
            Draft::of_short_numbers(self.bytes, self.spans, move |it| (value(it), !it.has_point & !it.has_leading_zero))
        } else {
            Draft::of_short_numbers(self.bytes, self.spans, move |it| (value(it), (it.power == 1) & fits(&value(it))))
        };
        self.finish(draft, |bytes, span| digits::integer(bytes, span).filter(fits), &|text, tally| {
            let integer = spellings.integer(text).filter(fits)?;
            if text.iter().skip_while(|&&byte| byte != b'.').any(|byte| matches!(byte, b'1'..=b'9')) {
                tally.add(FRACTION_DROPPED, text);
            }
            Some(integer)
        })
    }

    fn narrow_integers<T: ArrowPrimitiveType>(&mut self, max: i64, narrow: impl Fn(i64) -> T::Native) -> ArrayRef {
        let values = self.integers(max).iter().map(|&value| narrow(value)).collect();
        self.array::<T>(values)
    }

    /// Digits and a power of ten that are both exact give a correctly rounded quotient.
    fn doubles(&mut self) -> ArrayRef {
        let (spellings, rules) = (self.spellings, self.spellings.rules());
        let draft = if self.doubtful.is_some() {
            Draft::of_short_numbers(self.bytes, self.spans, |short| (short.double(), !short.has_leading_zero))
        } else {
            Draft::of_short_numbers(self.bytes, self.spans, |short| (short.double(), true))
        };
        let quick = |bytes: &[u8], span| {
            let Fixed { negative, digits, scale } =
                digits::fixed(bytes, span).filter(|fixed| fixed.digits <= 1 << 53)?;
            let magnitude = digits as i64 as f64 / POWERS_OF_TEN[scale] as i64 as f64;
            Some(f64::from_bits(magnitude.to_bits() | u64::from(negative) << 63))
        };
        let values = self.finish(draft, quick, &|text, tally| {
            rules.double(&spellings.with_point(text)).inspect(|&value| note_overflow(value, text, tally))
        });
        self.array::<Float64Type>(values)
    }

    /// A quotient of two exact floats may be rounded to a double first.
    fn floats(&mut self) -> ArrayRef {
        let (spellings, rules) = (self.spellings, self.spellings.rules());
        let draft =
            Draft::of_short_numbers(self.bytes, self.spans, |short| (short.double() as f32, short.digits <= 1 << 24));
        let values = self.finish(draft, |_, _| None, &|text, tally| {
            rules.float(&spellings.with_point(text)).inspect(|&value| note_overflow(value.into(), text, tally))
        });
        self.array::<Float32Type>(values)
    }

    fn decimals(&mut self, precision: u8, scale: u8) -> ArrayRef {
        let spellings = self.spellings;
        let limit = value::POWERS_OF_TEN[usize::from(precision.min(HiveType::MAX_PRECISION))];
        // Below this, a double holds every integer; and added to it, an integer fills the low bits.
        const EXACT: f64 = (1u64 << 52) as f64;
        let (unit, short_limit) =
            (value::POWERS_OF_TEN[usize::from(scale.min(HiveType::MAX_PRECISION))] as f64, EXACT.min(limit as f64));
        let Draft { values, pending } = Draft::of_short_numbers(self.bytes, self.spans, move |short| {
            let unscaled = f64::from(short.digits) * (unit / f64::from(short.power));
            let fits = (f64::from(short.power) <= unit) & (unscaled < short_limit);
            (short.signed((unscaled + EXACT).to_bits().wrapping_sub(EXACT.to_bits()) as i64), fits)
        });
        let draft = Draft { values: values.into_iter().map(i128::from).collect(), pending };
        let quick = |bytes: &[u8], span| {
            let fixed = digits::fixed(bytes, span)?;
            let factor = *POWERS_OF_TEN.get(usize::from(scale).wrapping_sub(fixed.scale))?;
            let unscaled = i128::from(fixed.digits) * i128::from(factor);
            (unscaled < limit).then_some(if fixed.negative { -unscaled } else { unscaled })
        };
        let values = self.finish(draft, quick, &|text, _| {
            if spellings.exact && value::trim(text) != text {
                return None;
            }
            value::parse_decimal(&spellings.with_point(text), precision, scale)
        });
        self.array::<Decimal128Type>(values)
    }

    fn timestamps(&mut self) -> ArrayRef {
        let spellings = self.spellings;
        let separators = [b' ', if spellings.exact { b' ' } else { b'T' }];
        // A pattern comes first, and may read the usual layout in another way.
        let quick = |bytes: &[u8], span| {
            if spellings.has_patterns() { None } else { digits::timestamp(bytes, span, separators) }
        };
        self.one_by_one::<Decimal128Type>(quick, &|text, tally| {
            let nanos = noting(spellings.timestamp(text)?, text, tally);
            if spellings.may_be_other_unit(text, nanos) {
                tally.add(OTHER_UNIT, text);
            }
            Some(nanos)
        })
    }

    /// As in Hive, text that is not base64 is read as it stands.
    fn binaries(&mut self, base64: bool) -> ArrayRef {
        let mut values = BinaryViewBuilder::with_capacity(self.spans.len());
        let mut decoded = Vec::new();
        for span in &*self.spans {
            decoded.clear();
            match self.bytes.get(span.range()) {
                Some(text) if base64 && LENIENT_BASE64.decode_vec(text, &mut decoded).is_ok() => {
                    values.append_value(&decoded)
                }
                text => values.append_option(text),
            }
        }
        Arc::new(values.finish())
    }
}

#[inline(never)]
fn parse_in_full<T: Default>(
    bytes: &[u8],
    span: &mut Span,
    parse: FullParser<T>,
    problem: &'static str,
    tally: &mut Tally,
) -> T {
    let text = &bytes[span.range()];
    let parsed = if text.is_empty() { None } else { parse(text, tally) };
    parsed.unwrap_or_else(|| {
        if !matches!(text.trim_ascii(), b"" | b"NULL" | b"null" | b"\\N") {
            tally.add(problem, text);
        }
        *span = Span::NULL;
        T::default()
    })
}

fn note_overflow(value: f64, text: &[u8], tally: &mut Tally) {
    if value.is_infinite() && text.iter().any(u8::is_ascii_digit) {
        tally.add(OVERFLOWED, text);
    }
}

fn noting<T>(reading: Reading<T>, text: &[u8], tally: &mut Tally) -> T {
    if reading.rolled_over {
        tally.add(ROLLED_OVER, text);
    }
    reading.value
}
