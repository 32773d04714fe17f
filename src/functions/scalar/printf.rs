//! printf, by the conversions of Java's `Formatter`.

use combdb_types::HiveType;
use combdb_types::value::truncate_chars;

use super::encoding::write_digits;
use super::numeral::Numeral;
use super::string::count_chars;
use crate::call::Call;
use crate::decimal::Rounding;
use crate::error::bail;
use crate::kernel::{Append, Bytes, Rest, Text, compiled};
use crate::{Error, Result, Typed};

pub fn printf(mut call: Call) -> Result<Typed> {
    call.expect_count(1..)?;
    let mut types = vec![];
    for index in 1..call.arguments.len() {
        if let HiveType::Decimal { .. } = call.ty(index)? {
            call.convert(index, &HiveType::Double)?;
        }
        types.push(call.ty(index)?);
        if call.ty(index)? == HiveType::Binary {
            let bytes = call.step("spaced hex", vec![call.arguments[index].clone()]);
            call.arguments[index] = bytes.write(Bytes, |bytes, out| {
                out.push_str(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "));
            })?;
        }
    }
    call.write((compiled(parse), Rest(Text)), move |(format, arguments), out| -> Result<()> {
        let arguments: Vec<_> = arguments.zip(&types).collect();
        for part in format {
            match part {
                Part::Literal(text) => out.push_str(text),
                Part::Field(field) => {
                    let Some(&(text, ty)) = arguments.get(field.argument) else {
                        bail!("the format needs more arguments")
                    };
                    field.write(text, ty, out)?;
                }
            }
        }
        Ok(())
    })
}

enum Part {
    Literal(String),
    Field(Field),
}

/// `%[argument$][flags][width][.precision]conversion`
struct Field {
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

fn parse(format: &str) -> Result<Vec<Part>> {
    let invalid = || Error(format!("'{format}' is not a valid format"));
    // Widths and precisions stop at 65,535.
    let number = |text: &str| text.parse::<u16>().map(usize::from).map_err(|_| invalid());
    let (mut parts, mut rest, mut next, mut argument) = (vec![], format, 0.., 0);
    while let Some((literal, after)) = rest.split_once('%') {
        parts.push(Part::Literal(literal.to_owned()));
        let (options, after) =
            after.split_at(after.find(|c: char| c.is_ascii_alphabetic() || c == '%').ok_or_else(invalid)?);
        let conversion = char::from(after.as_bytes()[0]);
        rest = &after[1..];
        if let '%' | 'n' = conversion {
            parts.push(Part::Literal(if conversion == 'n' { "\n" } else { "%" }.to_owned()));
            continue;
        }
        let (position, options) = options.split_once('$').unwrap_or(("", options));
        let (flags, size) = options.split_at(options.find(|c| !"-#+ 0,(<".contains(c)).unwrap_or(options.len()));
        let (width, precision) = size.split_once('.').map_or((size, None), |(width, places)| (width, Some(places)));
        if !position.is_empty() {
            argument = number(position)?.checked_sub(1).ok_or_else(invalid)?;
        } else if !flags.contains('<') {
            argument = next.next().unwrap_or_default();
        }
        let (width, precision) =
            (if width.is_empty() { 0 } else { number(width)? }, precision.map(number).transpose()?);
        parts.push(Part::Field(Field { argument, flags: flags.to_owned(), width, precision, conversion }));
    }
    parts.push(Part::Literal(rest.to_owned()));
    Ok(parts)
}

impl Field {
    /// `text` is what the argument is cast to.
    fn write(&self, text: Option<&str>, ty: &HiveType, out: &mut Vec<u8>) -> Result<()> {
        let is_float = matches!(ty, HiveType::Float | HiveType::Double);
        let cut = |text: &str| truncate_chars(text, self.precision.unwrap_or(usize::MAX)).to_owned();
        let integer = if ty.is_integer() { text.and_then(|text| text.parse::<i64>().ok()) } else { None };
        let mut shown = match (self.conversion.to_ascii_lowercase(), text, integer) {
            ('b' | 's', Some(text), _) if *ty == HiveType::Boolean => cut(&text.to_ascii_lowercase()),
            ('b', text, _) => cut(&text.is_some().to_string()),
            (_, None, _) => cut("null"),
            ('s', Some(text), _) => cut(text),
            ('h', _, Some(integer)) => {
                format!("{:x}", if *ty == HiveType::BigInt { integer ^ (integer >> 32) } else { integer } as i32)
            }
            ('h', Some(text), _) if ty.is_text() => {
                format!(
                    "{:x}",
                    text.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
                )
            }
            ('c', _, Some(code)) => char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER).into(),
            ('x', _, Some(integer)) => self.bits(integer, ty, 16, "0x"),
            ('o', _, Some(integer)) => self.bits(integer, ty, 8, "0"),
            ('d', Some(text), Some(_)) => self.decimal(text),
            ('e' | 'f' | 'g', Some(text), _) if is_float => self.decimal(text),
            ('a', Some(text), _) if is_float => text.parse().map_or_else(|_| text.to_owned(), hexadecimal),
            _ => bail!("%{} cannot show a value of {ty}", self.conversion),
        };
        if self.conversion.is_ascii_uppercase() {
            shown = shown.to_uppercase();
        }
        let padding = " ".repeat(self.width.saturating_sub(count_chars(&shown)));
        out.push_joined(
            if self.flags.contains('-') { [shown, padding] } else { [padding, shown] }.iter().map(String::as_str),
            "",
        );
        Ok(())
    }

    fn zero_padded(&self, before: &str, digits: &[u8], after: &str) -> String {
        let room = if self.flags.contains('0') { self.width.saturating_sub(before.len() + after.len()) } else { 0 };
        format!("{before}{:0>room$}{after}", String::from_utf8_lossy(digits))
    }

    fn bits(&self, integer: i64, ty: &HiveType, base: u64, prefix: &str) -> String {
        let unsigned = match ty {
            HiveType::TinyInt => (integer as u8).into(),
            HiveType::SmallInt => (integer as u16).into(),
            HiveType::Int => (integer as u32).into(),
            _ => integer as u64,
        };
        let mut digits = vec![];
        write_digits(&mut digits, unsigned, base);
        self.zero_padded(if self.flags.contains('#') { prefix } else { "" }, &digits.to_ascii_lowercase(), "")
    }

    fn decimal(&self, text: &str) -> String {
        let Some(mut numeral) = Numeral::parse(text) else { return text.to_owned() };
        let (precision, conversion) = (self.precision.unwrap_or(6), self.conversion.to_ascii_lowercase());
        let mut places = if conversion == 'd' { 0 } else { precision };
        let mut exponent = None;
        if let 'e' | 'g' = conversion {
            places -= usize::from(conversion == 'g' && places > 0);
            let first = numeral.exponent();
            numeral.shift(-first);
            numeral.round(places, Rounding::HalfUp);
            numeral.shift(first);
            if conversion == 'g' && (-4..=places as i32).contains(&numeral.exponent()) {
                places = (places as i32 - numeral.exponent()) as usize;
            } else {
                numeral.shift(-*exponent.insert(numeral.exponent()));
            }
        }
        numeral.round(places, Rounding::HalfUp);
        let mut digits = vec![];
        numeral.write(&mut digits, 1, self.flags.contains(',').then_some(3), places);
        digits.push_str(&exponent.map(|exponent| format!("e{exponent:+03}")).unwrap_or_default());
        let (before, after) = match numeral.is_negative {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => (["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or(""), ""),
        };
        self.zero_padded(before, &digits, after)
    }
}

/// As Java's `Double.toHexString`.
fn hexadecimal(value: f64) -> String {
    let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
    let digits = format!("{fraction:013x}");
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let power = if value == 0.0 { 0 } else { exponent.max(1) - 1023 };
    format!("{sign}0x{}.{:0<1}p{power}", exponent.min(1), digits.trim_end_matches('0'))
}
