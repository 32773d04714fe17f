//! Cuts a JSON object into its keys and values, as text, by our scanner and by serde_json.

use combdb_formats::{JsonScanner, MAX_JSON_DEPTH};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

pub type Members<'a> = Vec<(&'a str, &'a str)>;

pub fn ours<'a>(text: &'a str, members: &mut Members<'a>) -> Option<()> {
    let mut scanner = JsonScanner::new(text.as_bytes(), (0..text.len()).into());
    scanner.items(b"{}", |scanner| {
        members.push((&text[scanner.key()?.range()], &text[scanner.value(MAX_JSON_DEPTH)?.range()]));
        Some(())
    })?;
    scanner.peek().is_none().then_some(())
}

pub fn theirs<'a>(text: &'a str, members: &mut Members<'a>) -> Option<()> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(Collect(members)).ok()?;
    parser.end().ok()
}

struct Collect<'m, 'a>(&'m mut Members<'a>);

impl<'a> Visitor<'a> for Collect<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.push((key.get(), value.get()));
        }
        Ok(())
    }
}
