//! What a file seems to mean but does not say. The rows are read as they stand, and the user is warned.

use crate::serdes::columns::Kinds;

const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "n.a.", "none", "-", "?", "."];
const TOTALS: [&str; 5] = ["total", "totals", "grand total", "subtotal", "sum"];

/// As text, such a column would be compared letter by letter, and its odd values would add nothing to a sum.
pub fn of_column(name: &str, kinds: &Kinds) -> Option<String> {
    if kinds.may_be_grouped() {
        return Some(format!(
            "column {name} is text, since a point before three digits may group thousands; if it starts a fraction, \
             add ('combdb.csv.decimal.comma'='false')"
        ));
    }
    let value = kinds.first_text.as_deref()?;
    let cure = if kinds.has_typed_values() && MISSING.contains(&value.trim().to_lowercase().as_str()) {
        format!("if that means NULL, add ('serialization.null.format'='{value}')")
    } else if is_formatted_number(value.trim()) {
        "to compute with it, first make plain numbers of its values, as with regexp_replace".to_owned()
    } else {
        return None;
    };
    Some(format!("column {name} is text, because of {value:?}; {cure}"))
}

/// As in `1,200.50`, `1 200`, `1,5`, `$12` or `12%`.
fn is_formatted_number(text: &str) -> bool {
    let bare = text.trim_matches(['$', '€', '£', '¥', '%', '-', ' ', '\u{a0}']);
    let groups = Vec::from_iter(bare.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']));
    let are_digits = groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    are_digits
        && match &groups[..] {
            _ if text.contains(['$', '€', '£', '¥', '%']) => true,
            [_, last] => bare.contains(',') || (last.len() == 3 && !bare.starts_with('0')),
            [first, middle @ .., _] => {
                first.len() <= 3
                    && middle.iter().all(|it| it.len() == 3)
                    && groups.len() < 4 + bare.matches(',').count()
            }
            _ => false,
        }
}

pub fn of_last_row(row: &[u8]) -> Option<String> {
    let row = String::from_utf8_lossy(row);
    let label =
        row.split([',', ';', '\t', '|']).map(|field| field.trim_matches([' ', '"', ':'])).find(|it| !it.is_empty())?;
    TOTALS.contains(&label.to_lowercase().as_str()).then(|| {
        format!("the last row starts with {label:?}; if it is no row of data, add ('skip.footer.line.count'='1')")
    })
}
