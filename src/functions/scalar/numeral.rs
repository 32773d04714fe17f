//! A number as its decimal digits, for formatting.

use crate::decimal::Rounding;

/// The value is `0.digits * 10^point`. The digits have no zeros at either end.
#[derive(Clone, Debug)]
pub struct Numeral {
    pub is_negative: bool,
    digits: Vec<u8>,
    point: i32,
}

impl Numeral {
    /// From the text that a number of any type is cast to. `None` for NaN and the infinities.
    pub fn parse(text: &str) -> Option<Self> {
        let (is_negative, text) = text.strip_prefix('-').map_or((false, text), |text| (true, text));
        let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = Some(all.trim_start_matches('0')).filter(|all| all.bytes().all(|c| c.is_ascii_digit()))?;
        let point = significant.len() as i32 - fraction.len() as i32 + i32::from(exponent.parse::<i16>().ok()?);
        Some(Self { is_negative, digits: significant.trim_end_matches('0').into(), point })
    }

    /// The power of ten of the first digit.
    pub fn exponent(&self) -> i32 {
        if self.digits.is_empty() { 0 } else { self.point - 1 }
    }

    /// Multiplies by a power of ten.
    pub fn shift(&mut self, exponent: i32) {
        self.point += exponent;
    }

    pub fn places(&self) -> usize {
        if self.digits.is_empty() { 0 } else { (self.digits.len() as i32 - self.point).max(0) as usize }
    }

    /// To one of the half-way rules.
    pub fn round(&mut self, places: usize, rounding: Rounding) {
        let Ok(kept) = usize::try_from(self.point + places as i32) else { return self.digits.clear() };
        let Some(dropped) = self.digits.get(kept..) else { return };
        let is_even = kept == 0 || self.digits[kept - 1].is_multiple_of(2);
        let goes_up = dropped >= &b"5"[..] && !(rounding == Rounding::HalfEven && dropped == b"5" && is_even);
        self.digits.truncate(kept);
        while self.digits.pop_if(|digit| *digit == if goes_up { b'9' } else { b'0' }).is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(goes_up),
            None if goes_up => (self.digits, self.point) = (vec![b'1'], self.point + 1),
            None => {}
        }
    }

    /// Without the sign, with at least `whole` digits before the point and a comma after each `group` of them.
    pub fn write(&self, out: &mut Vec<u8>, whole: usize, group: Option<usize>, places: usize) {
        let digit = |position: i32| self.digits.get(position as usize).copied().unwrap_or(b'0');
        let whole = (whole as i32).max(if self.digits.is_empty() { 0 } else { self.point });
        for remaining in (0..whole).rev() {
            out.push(digit(self.point - 1 - remaining));
            out.extend(group.filter(|&size| remaining > 0 && (remaining as usize).is_multiple_of(size)).map(|_| b','));
        }
        out.extend((places > 0).then_some(b'.'));
        out.extend((0..places as i32).map(|place| digit(self.point + place)));
    }
}
