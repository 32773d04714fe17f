//! Prints digits eight at a time. Appending a whole word and stepping back is quicker than copying a few bytes.

pub const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
pub const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number below [`EIGHT_DIGITS`], as bytes from 0 to 9. The first digit is the lowest byte.
#[inline(always)]
pub fn spread(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    spread_pairs(hundreds | (fours - hundreds * 100) << 16)
}

/// Splits each 16-bit part, which is below 100, into its two digits.
#[inline(always)]
fn spread_pairs(pairs: u64) -> u64 {
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

/// Two characters for each of four numbers below 100.
#[inline(always)]
pub fn four_pairs(values: [u32; 4]) -> [u8; 8] {
    let [first, second, third, fourth] = values.map(u64::from);
    (spread_pairs(first | second << 16 | third << 32 | fourth << 48) | ZEROS).to_le_bytes()
}

/// Appends the first `length` of `bytes`.
#[inline(always)]
pub fn write_first<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], length: usize) {
    let end = out.len() + length;
    // Unlike a slice, an array keeps its length known even where this call is not inlined.
    out.extend(bytes);
    out.truncate(end);
}

#[inline(always)]
fn write_short(out: &mut Vec<u8>, value: u32) {
    let digits = spread(value);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    write_first(out, ((digits | ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize);
}

#[inline(always)]
pub fn write_unsigned(out: &mut Vec<u8>, value: u64) {
    if value < EIGHT_DIGITS { write_short(out, value as u32) } else { write_long(out, value) }
}

fn write_long(out: &mut Vec<u8>, value: u64) {
    write_unsigned(out, value / EIGHT_DIGITS);
    out.extend_from_slice(&(spread((value % EIGHT_DIGITS) as u32) | ZEROS).to_le_bytes());
}

#[inline(always)]
pub fn write_sign(out: &mut Vec<u8>, negative: bool) {
    write_first(out, [b'-'], negative.into());
}

/// At least `width` digits, with zeros in front.
#[inline(always)]
pub fn write_zero_padded(out: &mut Vec<u8>, value: u64, width: usize) {
    let pair = |value: u64| [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8];
    match (width, value) {
        (2, ..100) => return out.extend(pair(value)),
        (4, ..10_000) => return out.extend_from_slice([pair(value / 100), pair(value % 100)].as_flattened()),
        _ => {}
    }
    let digits = value.checked_ilog10().unwrap_or(0) as usize + 1;
    out.resize(out.len() + width.saturating_sub(digits), b'0');
    write_unsigned(out, value);
}

/// Appends eight digits of a fraction without their trailing zeros, but at least `least` of them.
#[inline(always)]
pub fn write_fraction(out: &mut Vec<u8>, value: u32, least: usize) {
    let digits = spread(value);
    write_first(out, (digits | ZEROS).to_le_bytes(), least.max(8 - digits.leading_zeros() as usize / 8));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::seeded;
    use crate::value::{printed, write_decimal, write_double, write_integer};

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn numbers_print_as_the_standard_library_has_them(bits: i64, shift in 0..64, scale in 1..12u8) {
            let (value, power) = (bits >> shift, 10i64.pow(scale.into()));
            assert_eq!(printed(|out| write_integer(out, value)), value.to_string());

            let (sign, width) = (if value < 0 { "-" } else { "" }, usize::from(scale));
            let expected = format!("{sign}{}.{:0width$}", (value / power).abs(), (value % power).abs());
            assert_eq!(printed(|out| write_decimal(out, value.into(), scale)), expected);

            let double = value as f64 / power as f64;
            if (1e-3..1e7).contains(&double.abs()) {
                assert_eq!(printed(|out| write_double(out, double)), format!("{double:?}"));
            }
        }
    }
}
