//! format_number, by the patterns of Java's `DecimalFormat`.

use combdb_types::HiveType;

use super::numeral::Numeral;
use super::printf::printf;
use crate::call::Call;
use crate::decimal::Rounding;
use crate::error::bail;
use crate::kernel::{Append, INT, Text, compiled};
use crate::registry::define;
use crate::{Result, Typed};

/// Java shows no more of a double.
const MAX_PLACES: usize = 340;

define! { Scalar:
    "format_number", "format_number(x, places)",
        "A number with commas, rounded half to even. In place of places it takes a pattern such as `'#,##0.0#'`."
        => format_number;
    "printf", "printf(format, a, ...)", "The arguments as Java's `String.format` lays them out, without its `%t`." => printf;
}

fn format_number(mut call: Call) -> Result<Typed> {
    let is_binary = matches!(call.number(0)?, HiveType::Float | HiveType::Double);
    if is_binary {
        call.convert(0, &HiveType::Double)?;
    }
    if call.ty(1)?.is_text() {
        let inputs = (Text, compiled(Pattern::parse));
        return call.write(inputs, move |(number, pattern), out| pattern.write(number, is_binary, out));
    }
    call.write((Text, INT), move |(number, places), out| {
        let Ok(places) = usize::try_from(places) else { bail!("the number of places must not be negative") };
        let places = places.min(MAX_PLACES);
        Pattern { whole: 1, group: Some(3), least: places, most: places, ..Pattern::default() }
            .write(number, is_binary, out);
        Ok(())
    })
}

#[derive(Default)]
struct Pattern {
    /// What comes before and after the digits.
    affixes: [String; 2],
    negative_affixes: Option<[String; 2]>,
    whole: usize,
    group: Option<usize>,
    /// How many places are shown.
    least: usize,
    most: usize,
    exponent_digits: usize,
    /// The power of ten that `%` or `‰` multiplies by.
    shift: i32,
}

impl Pattern {
    fn parse(text: &str) -> Result<Self> {
        let (positive, negative) = text.split_once(';').map_or((text, None), |(first, second)| (first, Some(second)));
        let (affixes, digits) = split(positive);
        let (mantissa, exponent) = digits.split_once('E').unwrap_or((digits, ""));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.contains("0#")
            || fraction.trim_start_matches('0').contains(|c| c != '#')
            || fraction.len() > MAX_PLACES
        {
            bail!("'{text}' is not a pattern of a number");
        }
        let zeros = |part: &str| part.matches('0').count();
        // Java reads `#.#` as `0.#`, but `#.0` as it stands.
        let implied_zero = mantissa.contains('.') && zeros(mantissa) == 0 && !whole.is_empty();
        Ok(Self {
            shift: [('%', 2), ('‰', 3)]
                .iter()
                .find(|(sign, _)| positive.contains(*sign))
                .map_or(0, |(_, shift)| *shift),
            affixes,
            negative_affixes: negative.map(|negative| split(negative).0),
            whole: zeros(whole).max(implied_zero.into()),
            group: whole.rsplit_once(',').map(|(_, last)| last.len()).filter(|&size| size > 0),
            least: zeros(fraction),
            most: if digits.is_empty() { MAX_PLACES } else { fraction.len() },
            exponent_digits: zeros(exponent),
        })
    }

    /// `number` is the text that it is cast to. A binary number is rounded by its exact value.
    fn write(&self, number: &str, is_binary: bool, out: &mut Vec<u8>) {
        let is_negative = number.starts_with('-');
        let negative_affixes = if is_negative { self.negative_affixes.as_ref() } else { None };
        let [before, after] = negative_affixes.unwrap_or(&self.affixes);
        out.extend((is_negative && negative_affixes.is_none()).then_some(b'-'));
        out.push_str(before);
        match Numeral::parse(number) {
            Some(mut numeral) => {
                numeral.shift(self.shift);
                self.write_digits(numeral, if is_binary { number.parse().ok() } else { None }, out);
            }
            None => out.push_str(if number == "NaN" { "NaN" } else { "∞" }),
        }
        out.push_str(after);
    }

    fn write_digits(&self, mut numeral: Numeral, exact: Option<f64>, out: &mut Vec<u8>) {
        let exponent_of = |numeral: &Numeral| numeral.exponent() + 1 - self.whole.max(1) as i32;
        let mut exponent = 0;
        if self.exponent_digits > 0 {
            for _ in 0..2 {
                // Rounding can carry into a new first digit.
                let excess = exponent_of(&numeral);
                numeral.shift(-excess);
                numeral.round(self.most, Rounding::HalfEven);
                exponent += excess;
            }
        } else if let Some(exact) = exact
            && numeral.places() > self.most
        {
            let scaled = exact * 10_f64.powi(self.shift);
            numeral = Numeral::parse(&format!("{scaled:.*}", self.most)).unwrap_or(numeral);
        }
        numeral.round(self.most, Rounding::HalfEven);
        let places = numeral.places().max(self.least);
        numeral.write(out, self.whole.max((places == 0).into()), self.group, places);
        if self.exponent_digits > 0 {
            out.push_str(&format!("E{exponent:00$}", self.exponent_digits + usize::from(exponent < 0)));
        }
    }
}

/// The text before and after the digits, without its quotes, and the digits.
fn split(pattern: &str) -> ([String; 2], &str) {
    let is_digit = |c| matches!(c, '#' | '0' | ',' | '.');
    let mut is_quoted = false;
    let start = pattern.find(|c| {
        is_quoted ^= c == '\'';
        !is_quoted && is_digit(c)
    });
    let (before, rest) = pattern.split_at(start.unwrap_or(pattern.len()));
    let after = rest.trim_start_matches(is_digit);
    let after = after.strip_prefix("E0").map_or(after, |exponent| exponent.trim_start_matches('0'));
    let unquote = |text: &str| text.split("''").map(|part| part.replace('\'', "")).collect::<Vec<_>>().join("'");
    ([unquote(before), unquote(after)], &rest[..rest.len() - after.len()])
}
