//! The Java methods that `reflect` and `reflect2` can call.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::Int64Array;
use arrow::datatypes::Float32Type;
use combdb_types::HiveType::{self, BigInt, Binary, Boolean, Double, Float, Int, String as Str};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::escapes::{Charset, json_escape, url_decode, url_encode};
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, BIGINT, Bool, Bytes, DOUBLE, INT, Nullable, Number, Text};
use crate::scalar::crypto::digest;
use crate::scalar::encoding::write_digits;
use crate::{Result, Typed, cast, java_text};

/// Names with spaces between them, the parameters, and the code.
pub type Method = (&'static str, &'static [HiveType], fn(Call) -> Result<Typed>);

const FLOAT: Number<Float32Type> = Number::new(Float);

pub static STATIC_METHODS: &[(&str, &[Method])] = &[
    ("java.net.URLDecoder", &[("decode", &[Str], decode), ("decode", &[Str, Str], decode)]),
    ("java.net.URLEncoder", &[("encode", &[Str], encode), ("encode", &[Str, Str], encode)]),
    ("org.json.simple.JSONObject", ESCAPE),
    ("org.json.simple.JSONValue", ESCAPE),
    ("java.util.UUID", &[("randomUUID", &[], |call| builtin("uuid", call))]),
    ("java.lang.System", &[("currentTimeMillis", &[], current_time)]),
    ("java.lang.Math", MATH),
    ("java.lang.String", STRING),
    ("java.lang.Integer", INTEGER),
    ("java.lang.Long", LONG),
    ("org.apache.commons.codec.digest.DigestUtils", DIGESTS),
];

/// It returns Java's null for null, which `reflect` then prints.
const ESCAPE: &[Method] =
    &[("escape", &[Str], |call| call.write(Nullable(Text), |text, out| json_escape(text.unwrap_or("null"), out)))];

const MATH: &[Method] = &[
    ("abs", &[Int], |call| call.map(INT, INT, i32::wrapping_abs)),
    ("abs", &[BigInt], |call| call.map(BIGINT, BIGINT, i64::wrapping_abs)),
    ("abs", &[Float], |call| call.map(FLOAT, FLOAT, f32::abs)),
    ("abs", &[Double], |call| of_double(call, f64::abs)),
    ("max", &[Int, Int], |call| call.map((INT, INT), INT, |(a, b)| a.max(b))),
    ("max", &[BigInt, BigInt], |call| call.map((BIGINT, BIGINT), BIGINT, |(a, b)| a.max(b))),
    ("max", &[Double, Double], |call| call.map((DOUBLE, DOUBLE), DOUBLE, |(a, b)| greater(a, b))),
    ("min", &[Int, Int], |call| call.map((INT, INT), INT, |(a, b)| a.min(b))),
    ("min", &[BigInt, BigInt], |call| call.map((BIGINT, BIGINT), BIGINT, |(a, b)| a.min(b))),
    ("min", &[Double, Double], |call| call.map((DOUBLE, DOUBLE), DOUBLE, |(a, b)| -greater(-a, -b))),
    ("floorMod", &[Int, Int], |call| {
        call.map((INT, INT), INT, |(a, b)| floor_mod(a.into(), b.into()).map(|rest| rest as i32))
    }),
    ("floorMod", &[BigInt, BigInt], |call| call.map((BIGINT, BIGINT), BIGINT, |(a, b)| floor_mod(a, b))),
    ("round", &[Float], |call| call.map(FLOAT, INT, |x| half_up(x.into()) as i32)),
    ("round", &[Double], |call| call.map(DOUBLE, BIGINT, |x| half_up(x) as i64)),
    ("floor", &[Double], |call| of_double(call, f64::floor)),
    ("ceil", &[Double], |call| of_double(call, f64::ceil)),
    ("rint", &[Double], |call| of_double(call, f64::round_ties_even)),
    ("signum", &[Double], |call| of_double(call, |x| if x == 0.0 { x } else { x.signum() })),
    ("sqrt", &[Double], |call| of_double(call, f64::sqrt)),
    ("exp", &[Double], |call| of_double(call, f64::exp)),
    ("log", &[Double], |call| of_double(call, f64::ln)),
    ("log10", &[Double], |call| of_double(call, f64::log10)),
    ("pow", &[Double, Double], |call| call.map((DOUBLE, DOUBLE), DOUBLE, |(a, b)| power(a, b))),
    ("random", &[], |call| builtin("rand", call)),
];

const STRING: &[Method] = &[
    ("valueOf", &[Int], itself),
    ("valueOf", &[BigInt], itself),
    ("valueOf", &[Float], itself),
    ("valueOf", &[Double], itself),
    ("valueOf", &[Boolean], itself),
    ("valueOf", &[Str], |call| call.write(Nullable(Text), |text, out| out.push_str(text.unwrap_or("null")))),
    // Hive calls it on a new, empty string.
    ("isEmpty", &[], |_| Ok(Typed::boolean(true))),
];

const INTEGER: &[Method] = &[
    ("parseInt valueOf", &[Str], |call| call.map(Text, INT, |text| text.parse::<i32>().ok())),
    ("parseInt valueOf", &[Str, Int], |call| {
        call.map((Text, INT), INT, |(text, base)| i32::from_str_radix(text, radix(base)?).ok())
    }),
    ("toString valueOf", &[Int], itself),
    ("toString", &[Int, Int], in_radix),
    ("toHexString", &[Int], |call| unsigned(call, u32::MAX.into(), 16)),
    ("toOctalString", &[Int], |call| unsigned(call, u32::MAX.into(), 8)),
    ("toBinaryString", &[Int], |call| unsigned(call, u32::MAX.into(), 2)),
    ("bitCount", &[Int], |call| call.map(INT, INT, |number| number.count_ones() as i32)),
];

const LONG: &[Method] = &[
    ("parseLong valueOf", &[Str], |call| call.map(Text, BIGINT, |text| text.parse::<i64>().ok())),
    ("parseLong valueOf", &[Str, Int], |call| {
        call.map((Text, INT), BIGINT, |(text, base)| i64::from_str_radix(text, radix(base)?).ok())
    }),
    ("toString valueOf", &[BigInt], itself),
    ("toString", &[BigInt, Int], in_radix),
    ("toHexString", &[BigInt], |call| unsigned(call, u64::MAX, 16)),
    ("toOctalString", &[BigInt], |call| unsigned(call, u64::MAX, 8)),
    ("toBinaryString", &[BigInt], |call| unsigned(call, u64::MAX, 2)),
    ("bitCount", &[BigInt], |call| call.map(BIGINT, INT, |number| number.count_ones() as i32)),
];

const DIGESTS: &[Method] = &[
    ("md5Hex", &[Str], hex_digest::<Md5>),
    ("md5Hex", &[Binary], hex_digest::<Md5>),
    ("sha1Hex shaHex", &[Str], hex_digest::<Sha1>),
    ("sha1Hex shaHex", &[Binary], hex_digest::<Sha1>),
    ("sha256Hex", &[Str], hex_digest::<Sha256>),
    ("sha256Hex", &[Binary], hex_digest::<Sha256>),
    ("sha384Hex", &[Str], hex_digest::<Sha384>),
    ("sha384Hex", &[Binary], hex_digest::<Sha384>),
    ("sha512Hex", &[Str], hex_digest::<Sha512>),
    ("sha512Hex", &[Binary], hex_digest::<Sha512>),
];

/// The first parameter is the value whose method it is. Java counts places in UTF-16.
pub static METHODS_OF_VALUES: &[Method] = &[
    ("length", &[Str], |call| call.map(Text, INT, units)),
    ("isEmpty", &[Str], |call| call.map(Text, Bool, |text| text.is_empty())),
    ("toString", &[Str], itself),
    ("toUpperCase", &[Str], |call| call.write(Text, |text, out| out.push_str(&text.to_uppercase()))),
    ("toLowerCase", &[Str], |call| call.write(Text, |text, out| out.push_str(&text.to_lowercase()))),
    ("trim", &[Str], |call| call.write(Text, |text, out| out.push_str(text.trim_matches(|it| it <= ' ')))),
    ("equals", &[Str, Str], |call| call.map((Text, Nullable(Text)), Bool, |(a, b)| Some(a) == b)),
    ("concat", &[Str, Str], |call| builtin("concat", call)),
    ("contains", &[Str, Str], |call| call.map((Text, Text), Bool, |(text, part)| text.contains(part))),
    ("startsWith", &[Str, Str], |call| call.map((Text, Text), Bool, |(text, part)| text.starts_with(part))),
    ("endsWith", &[Str, Str], |call| call.map((Text, Text), Bool, |(text, part)| text.ends_with(part))),
    ("indexOf", &[Str, Str], |call| call.map((Text, Text), INT, |(text, part)| place(text, text.find(part)))),
    ("lastIndexOf", &[Str, Str], |call| call.map((Text, Text), INT, |(text, part)| place(text, text.rfind(part)))),
    ("replace", &[Str, Str, Str], |call| {
        call.write((Text, Text, Text), |(text, old, new), out| out.push_str(&text.replace(old, new)))
    }),
    ("substring", &[Str, Int], |call| {
        call.write((Text, INT), |(text, start), out| substring(text, start, units(text), out))
    }),
    ("substring", &[Str, Int, Int], |call| {
        call.write((Text, INT, INT), |(text, start, end), out| substring(text, start, end, out))
    }),
    ("toString", &[Int], printed),
    ("toString", &[BigInt], printed),
    ("toString", &[Double], printed),
    ("intValue", &[Int], itself),
    ("intValue", &[BigInt], |call| call.map(BIGINT, INT, |number| number as i32)),
    ("intValue", &[Double], |call| call.map(DOUBLE, INT, |number| number as i32)),
    ("longValue", &[Int], |call| converted(call, &BigInt)),
    ("longValue", &[BigInt], itself),
    ("longValue", &[Double], |call| call.map(DOUBLE, BIGINT, |number| number as i64)),
    ("doubleValue", &[Int], |call| converted(call, &Double)),
    ("doubleValue", &[BigInt], |call| converted(call, &Double)),
    ("doubleValue", &[Double], itself),
];

fn builtin(name: &str, call: Call) -> Result<Typed> {
    crate::call(name, call.arguments, call.environment)
}

fn itself(mut call: Call) -> Result<Typed> {
    call.take().map(|[value]| value)
}

fn printed(mut call: Call) -> Result<Typed> {
    call.take().and_then(|[value]| java_text(value, call.environment))
}

fn converted(mut call: Call, ty: &HiveType) -> Result<Typed> {
    call.take().and_then(|[value]| cast(value, ty, call.environment))
}

fn take_charset(call: &mut Call) -> Result<Charset> {
    let name = call.arguments.get(1).map_or(Some("UTF-8"), Typed::constant_text);
    let Some(name) = name else { bail!("the charset must be a constant string") };
    let charset = Charset::named(name)?;
    call.absorb_constants(1);
    Ok(charset)
}

fn decode(mut call: Call) -> Result<Typed> {
    let charset = take_charset(&mut call)?;
    call.write(Text, move |text, out| url_decode(text, charset, out))
}

fn encode(mut call: Call) -> Result<Typed> {
    let charset = take_charset(&mut call)?;
    call.write(Text, move |text, out| url_encode(text, charset, out))
}

fn current_time(call: Call) -> Result<Typed> {
    Ok(call.volatile(BigInt, |rows| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Arc::new(Int64Array::from_value(now.as_millis() as i64, rows))
    }))
}

fn of_double(call: Call, function: fn(f64) -> f64) -> Result<Typed> {
    call.map(DOUBLE, DOUBLE, function)
}

/// NaN wins, and 0.0 is greater than -0.0.
fn greater(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) }
}

fn floor_mod(a: i64, b: i64) -> Option<i64> {
    let rest = (b != 0).then(|| a.wrapping_rem(b))?;
    Some(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
}

fn half_up(x: f64) -> f64 {
    if x - x.floor() >= 0.5 { x.floor() + 1.0 } else { x.floor() }
}

/// C gives 1 for these.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

fn radix(base: i32) -> Option<u32> {
    (2..=36).contains(&base).then_some(base as u32)
}

fn write_lower_digits(out: &mut Vec<u8>, number: u64, base: u32) {
    write_digits(out, number, base.into());
    out.make_ascii_lowercase();
}

fn in_radix(call: Call) -> Result<Typed> {
    call.write((BIGINT, INT), |(number, base), out| {
        out.extend((number < 0).then_some(b'-'));
        write_lower_digits(out, number.unsigned_abs(), radix(base).unwrap_or(10));
    })
}

fn unsigned(call: Call, mask: u64, base: u32) -> Result<Typed> {
    call.write(BIGINT, move |number, out| write_lower_digits(out, number as u64 & mask, base))
}

fn hex_digest<D: Digest + 'static>(call: Call) -> Result<Typed> {
    call.write(Bytes, digest::<D>)
}

fn units(text: &str) -> i32 {
    text.encode_utf16().count() as i32
}

fn place(text: &str, byte: Option<usize>) -> i32 {
    byte.map_or(-1, |byte| units(&text[..byte]))
}

/// Half of a surrogate pair becomes `?`.
fn substring(text: &str, start: i32, end: i32, out: &mut Vec<u8>) -> Result<()> {
    if start < 0 || start > end || end > units(text) {
        bail!("the range from {start} to {end} is outside a string of length {}", units(text));
    }
    let part = text.encode_utf16().take(end as usize).skip(start as usize);
    char::decode_utf16(part).for_each(|character| out.push_char(character.unwrap_or('?')));
    Ok(())
}
