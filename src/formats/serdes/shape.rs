//! What the values of a column have been like, nested ones too.

use combdb_types::{Column, HiveType};

use super::columns::{Kinds, Spellings};
use super::json::scanner::{MAX_DEPTH, Scanner, unescape};

/// Objects with more different keys than this hold them as data, and so are maps.
const MOST_FIELDS: usize = 256;
pub const MOST_COLUMNS: usize = 4096;
/// What is nested more deeply stays JSON text.
const MOST_LEVELS: usize = 24;

#[derive(Clone, Debug)]
pub enum Shape {
    Scalar(Kinds),
    Array(Box<Shape>),
    /// The names are in lower case.
    Struct(Vec<(String, Shape)>),
    Map(Box<Shape>),
}

impl Default for Shape {
    fn default() -> Self {
        Self::Scalar(Kinds::default())
    }
}

impl Shape {
    fn text() -> Self {
        Self::Scalar(Kinds::text())
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Scalar(kinds) if kinds.is_empty())
    }

    /// `empty` is the type of what has had no value.
    pub fn ty(&self, empty: &HiveType) -> HiveType {
        match self {
            Self::Scalar(kinds) if kinds.is_empty() => empty.clone(),
            Self::Scalar(kinds) => kinds.ty(),
            Self::Array(element) => HiveType::array(element.ty(empty)),
            Self::Struct(fields) if fields.is_empty() => HiveType::map(HiveType::String, empty.clone()),
            Self::Struct(fields) => {
                HiveType::Struct(fields.iter().map(|(name, shape)| Column::new(name, shape.ty(empty))).collect())
            }
            Self::Map(value) => HiveType::map(HiveType::String, value.ty(empty)),
        }
    }

    /// `later` is of rows that follow these. `level` is 0 for whole rows.
    pub fn merge(&mut self, later: Self, level: usize) {
        match (&mut *self, later) {
            (_, later) if later.is_empty() => {}
            (own, later) if own.is_empty() => *own = later,
            (Self::Scalar(own), Self::Scalar(later)) => own.merge(later),
            (Self::Array(own), Self::Array(later)) | (Self::Map(own), Self::Map(later)) => own.merge(*later, level + 1),
            (Self::Map(own), Self::Struct(later)) => later.into_iter().for_each(|(_, it)| own.merge(it, level + 1)),
            (Self::Struct(_), later @ Self::Map(_)) => {
                self.make_map(level);
                self.merge(later, level);
            }
            (Self::Struct(own), Self::Struct(later)) => {
                for (guess, (name, shape)) in later.into_iter().enumerate() {
                    let place = place_of(own, name, guess);
                    own[place].1.merge(shape, level + 1);
                }
                if own.len() > most_fields(level) {
                    self.make_map(level);
                }
            }
            _ => *self = Self::text(),
        }
    }

    fn make_map(&mut self, level: usize) {
        let fields = std::mem::replace(self, Self::Map(Box::default()));
        self.merge(fields, level);
    }

    /// Takes one value. `None` if it is not JSON.
    pub fn add_json(&mut self, bytes: &[u8], scanner: &mut Scanner, level: usize, spellings: &Spellings) -> Option<()> {
        let first = scanner.peek()?;
        let is_nested = matches!(first, b'[' | b'{');
        if is_nested && self.is_empty() && level < MOST_LEVELS {
            *self = if first == b'[' { Self::Array(Box::default()) } else { Self::Struct(Vec::new()) };
        }
        match (&mut *self, first) {
            (Self::Array(element), b'[') => {
                scanner.items(b"[]", |scanner| element.add_json(bytes, scanner, level + 1, spellings))
            }
            (Self::Map(value), b'{') => scanner.items(b"{}", |scanner| {
                scanner.key()?;
                value.add_json(bytes, scanner, level + 1, spellings)
            }),
            (Self::Struct(_), b'{') => self.add_object(bytes, scanner, level, spellings),
            (shape, _) => {
                match (shape, &bytes[scanner.value(MAX_DEPTH)?.range()]) {
                    (_, b"null") => {}
                    (Self::Scalar(kinds), _) if kinds.is_text() => {}
                    (Self::Scalar(kinds), [b'"', inside @ .., b'"']) => kinds.add_json_string(inside, spellings),
                    (Self::Scalar(kinds), literal) if !is_nested => kinds.add_json_literal(literal),
                    (shape, _) => *shape = Self::text(),
                }
                Some(())
            }
        }
    }

    /// Two keys of one object that differ at most in case would share a field. Then the object stays text.
    fn add_object(&mut self, bytes: &[u8], scanner: &mut Scanner, level: usize, spellings: &Spellings) -> Option<()> {
        let (mut next, mut filled, mut has_twins) = (0, 0u128, false);
        scanner.items(b"{}", |scanner| {
            let key = &bytes[scanner.key()?.range()];
            if matches!(self, Self::Struct(fields) if fields.len() > most_fields(level)) {
                self.make_map(level);
            }
            let shape = match self {
                Self::Struct(fields) => {
                    let is_next = |(name, _): &(String, _)| key[1..key.len() - 1].eq_ignore_ascii_case(name.as_bytes());
                    let place =
                        if fields.get(next).is_some_and(is_next) { next } else { place_of(fields, name(key), next) };
                    let bit = 1u128.checked_shl(place as u32).unwrap_or(0);
                    (next, has_twins, filled) = (place + 1, has_twins || filled & bit != 0, filled | bit);
                    &mut fields[place].1
                }
                Self::Map(value) => value,
                Self::Scalar(_) | Self::Array(_) => return None,
            };
            shape.add_json(bytes, scanner, level + 1, spellings)
        })?;
        match self {
            _ if has_twins => *self = Self::text(),
            Self::Struct(fields) if fields.len() > most_fields(level) => self.make_map(level),
            _ => {}
        }
        Some(())
    }
}

fn most_fields(level: usize) -> usize {
    if level == 0 { MOST_COLUMNS } else { MOST_FIELDS }
}

/// The name for a key, which has its quotes.
fn name(key: &[u8]) -> String {
    let mut text = Vec::new();
    let text = if unescape(key, &mut text).is_ok() { &text } else { &key[1..key.len() - 1] };
    String::from_utf8_lossy(text).to_lowercase()
}

/// Adds the field if it is new. `guess` is tried first.
fn place_of(fields: &mut Vec<(String, Shape)>, name: String, guess: usize) -> usize {
    let mut places = (guess..fields.len()).chain(0..guess.min(fields.len()));
    places.find(|&place| fields[place].0 == name).unwrap_or_else(|| {
        fields.push((name, Shape::default()));
        fields.len() - 1
    })
}
