//! Columns of primitive values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, BooleanArray, NullArray, PrimitiveArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use combdb_hiveql::HiveType;

use super::digits::{self, Fixed, POWERS_OF_TEN};
use super::evident::{Reading, Spellings};
use super::{ColumnReader, Text, nulls_of, strings};
use crate::Result;
use crate::arrays::arrow_type;
use crate::serdes::Span;
use crate::serdes::tally::Tally;
use crate::value::{self, civil};

pub const MISFIT: &str = "did not fit the column's type and were read as NULL";
const TIMESTAMP_MISFIT: &str = "were read as NULL; name their pattern in SERDEPROPERTIES ('timestamp.formats'='...')";
const FRACTION_DROPPED: &str = "lost their fraction, since the column holds integers";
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
}

impl ColumnReader {
    pub(super) fn scalars(&mut self, ty: &HiveType, text: &Text, spans: &mut [Span]) -> Result<ArrayRef> {
        if ty.is_text() {
            return Ok(Arc::new(strings::read(ty, text, spans, &mut self.tally)));
        }
        let spellings = &self.spellings;
        let mut fields = Fields { ty, bytes: text.bytes(), spans, spellings, tally: &mut self.tally };
        Ok(match *ty {
            HiveType::Boolean => fields.booleans(),
            HiveType::TinyInt => fields.integers::<Int8Type>(),
            HiveType::SmallInt => fields.integers::<Int16Type>(),
            HiveType::Int => fields.integers::<Int32Type>(),
            HiveType::BigInt => fields.integers::<Int64Type>(),
            HiveType::Float => fields.floats(),
            HiveType::Double => fields.doubles(),
            HiveType::Decimal { precision, scale } => fields.decimals(precision, scale),
            HiveType::Binary => fields.binaries(self.binary_is_base64),
            HiveType::Date => fields.array::<Date32Type>(digits::date, &|text, tally| {
                Some(civil::split_timestamp(noting(spellings.date(text)?, text, tally)).0)
            }),
            HiveType::Timestamp => fields.timestamps(),
            HiveType::TimestampLocalTz => {
                fields.array::<Decimal128Type>(|_, _| None, &|text, _| value::parse_timestamp_tz(text, spellings.zone))
            }
            HiveType::IntervalYearMonth => {
                fields.array::<Int32Type>(|_, _| None, &|text, _| value::parse_interval_year_month(text))
            }
            HiveType::IntervalDayTime => {
                fields.array::<Decimal128Type>(|_, _| None, &|text, _| value::parse_interval_day_time(text))
            }
            _ => Arc::new(NullArray::new(fields.spans.len())),
        })
    }
}

/// Parses any spelling of a value, and tallies what that loses.
type FullParser<'a, T> = &'a dyn Fn(&[u8], &mut Tally) -> Option<T>;

impl Fields<'_> {
    #[inline(always)]
    fn parse<T: Default>(&mut self, quick: impl Fn(&[u8], Span) -> Option<T>, full: FullParser<T>) -> Vec<T> {
        let Self { ty, bytes, ref mut tally, .. } = *self;
        let problem = if *ty == HiveType::Timestamp { TIMESTAMP_MISFIT } else { MISFIT };
        let value = |span: &mut Span| match quick(bytes, *span) {
            Some(value) => value,
            None if span.is_null() => T::default(),
            None => parse_in_full(bytes, span, full, problem, tally),
        };
        self.spans.iter_mut().map(value).collect()
    }

    #[inline(always)]
    fn array<T: ArrowPrimitiveType>(
        &mut self,
        quick: impl Fn(&[u8], Span) -> Option<T::Native>,
        full: FullParser<T::Native>,
    ) -> ArrayRef {
        let values = self.parse(quick, full);
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls_of(self.spans)).with_data_type(arrow_type(self.ty)))
    }

    fn booleans(&mut self) -> ArrayRef {
        let spellings = self.spellings;
        let quick = |bytes: &[u8], span: Span| {
            let head = bytes.get(span.start as usize..)?.first_chunk::<5>()?;
            let length = span.end - span.start;
            let is_true = (length == 4) & head.starts_with(b"true");
            (is_true | ((length == 5) & (head == b"false"))).then_some(is_true)
        };
        let values = self.parse(quick, &|text, _| spellings.boolean(text));
        Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |row| values[row]), nulls_of(self.spans)))
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(&mut self) -> ArrayRef {
        let spellings = self.spellings;
        self.array::<T>(|bytes, span| digits::integer(bytes, span)?.try_into().ok(), &|text, tally| {
            let integer = value::parse_integer(spellings.trimmed(text))?;
            if text.iter().skip_while(|&&byte| byte != b'.').any(|byte| matches!(byte, b'1'..=b'9')) {
                tally.add(FRACTION_DROPPED, text);
            }
            Some(integer)
        })
    }

    /// Digits and a power of ten that are both exact give a correctly rounded quotient.
    fn doubles(&mut self) -> ArrayRef {
        let exact = self.spellings.exact;
        let quick = |bytes: &[u8], span| {
            let Fixed { negative, digits, scale } =
                digits::fixed(bytes, span).filter(|fixed| fixed.digits <= 1 << 53)?;
            let magnitude = digits as i64 as f64 / POWERS_OF_TEN[scale] as i64 as f64;
            Some(f64::from_bits(magnitude.to_bits() | u64::from(negative) << 63))
        };
        self.array::<Float64Type>(quick, &|text, _| value::parse_double(text).or_else(|| non_finite(text, exact)))
    }

    fn floats(&mut self) -> ArrayRef {
        let exact = self.spellings.exact;
        let quick = |bytes: &[u8], span| {
            let fixed = digits::fixed(bytes, span).filter(|fixed| fixed.digits <= 1 << 24 && fixed.scale <= 10)?;
            let magnitude = fixed.digits as i32 as f32 / POWERS_OF_TEN[fixed.scale] as i64 as f32;
            Some(f32::from_bits(magnitude.to_bits() | u32::from(fixed.negative) << 31))
        };
        self.array::<Float32Type>(quick, &|text, _| value::parse_float(text).or_else(|| non_finite(text, exact)))
    }

    fn decimals(&mut self, precision: u8, scale: u8) -> ArrayRef {
        let spellings = self.spellings;
        let limit = value::POWERS_OF_TEN[usize::from(precision.min(HiveType::MAX_PRECISION))];
        let quick = |bytes: &[u8], span| {
            let fixed = digits::fixed(bytes, span)?;
            let factor = *POWERS_OF_TEN.get(usize::from(scale).wrapping_sub(fixed.scale))?;
            let unscaled = i128::from(fixed.digits) * i128::from(factor);
            (unscaled < limit).then_some(if fixed.negative { -unscaled } else { unscaled })
        };
        self.array::<Decimal128Type>(quick, &|text, _| {
            value::parse_decimal(text, precision, scale).filter(|_| !spellings.exact || value::trim(text) == text)
        })
    }

    fn timestamps(&mut self) -> ArrayRef {
        let spellings = self.spellings;
        let separators = [b' ', if spellings.exact { b' ' } else { b'T' }];
        // A pattern comes first, and may read the usual layout in another way.
        let quick =
            |bytes: &[u8], span| digits::timestamp(bytes, span, separators).filter(|_| !spellings.has_patterns());
        self.array::<Decimal128Type>(quick, &|text, tally| Some(noting(spellings.timestamp(text)?, text, tally)))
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
        if !matches!(value::trim(text), b"" | b"NULL" | b"null" | b"\\N") {
            tally.add(problem, text);
        }
        *span = Span::NULL;
        T::default()
    })
}

fn noting(reading: Reading, text: &[u8], tally: &mut Tally) -> i128 {
    if reading.rolled_over {
        tally.add(ROLLED_OVER, text);
    }
    reading.nanos
}

/// `inf` and `nan`, as languages other than Java print them.
fn non_finite<T: std::str::FromStr>(text: &[u8], exact: bool) -> Option<T> {
    str::from_utf8(value::trim(text)).ok().filter(|_| !exact)?.parse().ok()
}
