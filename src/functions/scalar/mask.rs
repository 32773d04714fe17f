//! Functions that hide the characters of text, the digits of integers and the parts of dates.

use std::ops::{Range, RangeInclusive};

use combdb_types::HiveType;
use combdb_types::value::civil;
use sha2::{Sha256, Sha512};

use super::crypto::digest;
use super::string::count_chars;
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Append, BIGINT, Bytes, DATE, Text};
use crate::registry::define;
use crate::{Result, Typed, cast};

/// In place of a character or a part of a date, this keeps it.
const KEEP: i64 = -1;

define! { Scalar:
    "mask", "mask(a[, upper[, lower[, digit[, other[, number[, day[, month[, year]]]]]]]])",
        "Text with capitals as X, small letters as x and digits as n, or as given; -1 keeps them. Also integers and dates."
        => |call| mask(call, 1, |length| 0..length);
    "mask_first_n", "mask_first_n(a[, n, ...])", "As mask, for the first n characters; by default 4."
        => |call| mask_part(call, |n, _| 0..n);
    "mask_last_n", "mask_last_n(a[, n, ...])", "As mask, for the last n characters."
        => |call| mask_part(call, |n, length| length.saturating_sub(n)..length);
    "mask_show_first_n", "mask_show_first_n(a[, n, ...])", "As mask, for all but the first n characters."
        => |call| mask_part(call, |n, length| n..length);
    "mask_show_last_n", "mask_show_last_n(a[, n, ...])", "As mask, for all but the last n characters."
        => |call| mask_part(call, |n, length| 0..length.saturating_sub(n));
    "mask_hash", "mask_hash(text)", "The SHA-256 digest of text; NULL for other types." => |mut call| {
        let ty = call.ty(0)?;
        if !ty.is_text() {
            return Typed::null(&ty);
        }
        call.convert(0, &HiveType::String)?;
        let environment = call.environment;
        let digest = if environment.masks_with_sha512 { digest::<Sha512> } else { digest::<Sha256> };
        cast(call.write(Bytes, digest)?, &longest(&ty), environment)
    };
}

/// Hive gives a masked CHAR or VARCHAR the greatest length.
fn longest(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::Char(_) => HiveType::Char(255),
        HiveType::Varchar(_) => HiveType::Varchar(65_535),
        _ => ty.clone(),
    }
}

/// A constant argument: a number, or else text that `from_text` reads.
fn option(call: &Call, index: usize, default: i64, from_text: fn(&str) -> Option<i64>) -> Result<i64> {
    let Some(argument) = call.arguments.get(index) else { return Ok(default) };
    if argument.constant().is_none() {
        bail!("argument {} must be a constant", index + 1);
    }
    Ok(argument.constant_integer().or_else(|| from_text(argument.constant_text()?)).unwrap_or(default))
}

fn number(call: &Call, index: usize, default: i64, allowed: RangeInclusive<i64>) -> Result<i64> {
    Ok(Some(option(call, index, default, |text| text.parse().ok())?).filter(|n| allowed.contains(n)).unwrap_or(default))
}

fn mask_part(call: Call, hidden: fn(usize, usize) -> Range<usize>) -> Result<Typed> {
    let count = number(&call, 1, 4, i64::MIN..=i64::MAX)?.max(0) as usize;
    mask(call, 2, move |length| hidden(count, length))
}

/// The options start at argument `first`. `hidden` says which of so many characters or digits to hide.
fn mask(mut call: Call, first: usize, hidden: impl Fn(usize) -> Range<usize> + Send + Sync + 'static) -> Result<Typed> {
    call.expect_count(1..=first + 8)?;
    let character = |offset: usize, default: i64| -> Result<Option<char>> {
        let code = option(&call, first + offset, default, |text| text.chars().next().map(|c| c as i64))?;
        Ok(u32::try_from(code).ok().and_then(char::from_u32))
    };
    let [upper, lower, digit] = [character(0, 'X' as i64)?, character(1, 'x' as i64)?, character(2, 'n' as i64)?];
    let (other, new_digit) = (character(3, KEEP)?, number(&call, first + 4, 1, 0..=9)?);
    let new_day = Some(number(&call, first + 5, 1, KEEP..=31)?).filter(|&day| day != 0).unwrap_or(1);
    let [new_month, new_year] = [number(&call, first + 6, 0, KEEP..=11)?, number(&call, first + 7, 0, KEEP..=9999)?];
    call.absorb_constants(1);

    let (ty, environment) = (call.ty(0)?, call.environment);
    if let HiveType::Char(_) = ty {
        // Its padding is masked too, and only its bytes have that.
        call.convert(0, &HiveType::Binary)?;
    }
    let masked = match ty {
        _ if ty.is_text() => call.write(Text, move |text, out| {
            let hidden = hidden(count_chars(text));
            for (index, c) in text.chars().enumerate() {
                let kinds = [(c.is_uppercase(), upper), (c.is_lowercase(), lower), (c.is_numeric(), digit)];
                let replacement = kinds.iter().find(|(is_kind, _)| *is_kind).map_or(other, |(_, with)| *with);
                out.push_char(if hidden.contains(&index) { replacement.unwrap_or(c) } else { c });
            }
        }),
        _ if ty.is_integer() => call.map(BIGINT, BIGINT, move |value| {
            let digits = value.unsigned_abs().to_string();
            let hidden = hidden(digits.len());
            let digit =
                |(index, digit): (usize, u8)| if hidden.contains(&index) { new_digit } else { (digit - b'0').into() };
            let masked = digits
                .bytes()
                .enumerate()
                .map(digit)
                .fold(0_i64, |so_far, digit| so_far.wrapping_mul(10).wrapping_add(digit));
            if value < 0 { masked.wrapping_neg() } else { masked }
        }),
        HiveType::Date => call.map(DATE, DATE, move |days| {
            let (year, month, day) = civil::civil_from_days(days);
            let part = |new: i64, old: i32| if new == KEEP { old } else { new as i32 };
            civil::days_from_civil(
                part(new_year, year),
                part(new_month, month as i32 - 1) + 1,
                part(new_day, day as i32),
            )
        }),
        _ => Typed::null(&ty),
    };
    cast(masked?, &longest(&ty), environment)
}
