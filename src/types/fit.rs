//! Whether the values of one type fit another. Each question is answered from the one classification, [`Fit`].

use crate::HiveType::{self, *};

/// What becomes of every value of one type in another.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// The same value in the same Arrow array: the type is the same, or is text that may be longer.
    AsItStands,
    WiderInteger,
    /// A decimal of the same scale.
    MoreDigits,
    /// The nearest FLOAT or DOUBLE to an integer or a FLOAT.
    Floating,
    /// Some value of another form, but never NULL.
    Converted,
    /// Some values may be lost, or there is no conversion.
    Partly,
}

fn fit(from: &HiveType, to: &HiveType) -> Fit {
    match (from, to) {
        _ if from == to => Fit::AsItStands,
        (Char(_) | Varchar(_), String) => Fit::AsItStands,
        (Char(old), Char(new) | Varchar(new)) | (Varchar(old), Varchar(new)) if old <= new => Fit::AsItStands,
        (TinyInt, SmallInt | Int | BigInt) | (SmallInt, Int | BigInt) | (Int, BigInt) => Fit::WiderInteger,
        (TinyInt | SmallInt | Int | BigInt | Float, Float | Double) => Fit::Floating,
        (Decimal { precision: old, scale: old_scale }, Decimal { precision, scale })
            if old_scale <= scale && old + scale <= precision + old_scale =>
        {
            if old_scale == scale {
                Fit::MoreDigits
            } else {
                Fit::Converted
            }
        }
        (Decimal { .. }, Double) | (Date, Timestamp) => Fit::Converted,
        (_, String) if from.is_primitive() => Fit::Converted,
        _ => Fit::Partly,
    }
}

/// Whether an array of `from` is, as it stands, an array of `to`.
pub fn is_held_alike(from: &HiveType, to: &HiveType) -> bool {
    match (from, to) {
        (Array(from), Array(to)) => is_held_alike(from, to),
        _ => fit(from, to) == Fit::AsItStands,
    }
}

/// Whether every value keeps its digits or its text, so that a file's statistics still apply.
pub fn keeps_values(from: &HiveType, to: &HiveType) -> bool {
    matches!(fit(from, to), Fit::AsItStands | Fit::WiderInteger | Fit::MoreDigits)
}

/// Whether an integer or a FLOAT becomes a wider kind of number, which Arrow's own cast does without fail.
pub fn is_widening(from: &HiveType, to: &HiveType) -> bool {
    matches!(fit(from, to), Fit::WiderInteger | Fit::Floating)
}

/// Whether a column may change from `from` to `to` with no warning that old values could read as NULL.
pub fn holds_all(from: &HiveType, to: &HiveType) -> bool {
    match fit(from, to) {
        Fit::Floating => *to == Double,
        other => other != Fit::Partly,
    }
}

/// Whether a file's column of `from` loses nothing when it is written again as `to`. Fields match by name.
pub fn survives_rewrite(from: &HiveType, to: &HiveType) -> bool {
    match (from, to) {
        (Void, _) => true,
        (Array(old), Array(new)) => survives_rewrite(old, new),
        (Map(old_key, old), Map(key, new)) => survives_rewrite(old_key, key) && survives_rewrite(old, new),
        (Struct(old), Struct(new)) => old.iter().all(|old| {
            new.iter().any(|new| new.name.eq_ignore_ascii_case(&old.name) && survives_rewrite(&old.ty, &new.ty))
        }),
        // Parquet records no length for text.
        (String, _) => to.is_text(),
        _ => keeps_values(from, to),
    }
}
