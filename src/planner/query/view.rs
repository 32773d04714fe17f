//! Views: fixing a query's `*` when the view is made, and reading one.

use combdb_hiveql::ast::{Ident, Position};
use combdb_hiveql::parse_query;

use crate::binder::Binder;
use crate::query::select::Item;
use crate::relation::{ColumnName, Field, Relation};
use crate::{Error, Result, View, ViewDefinition};

/// A `*` in the text, and the columns that it stands for.
pub(crate) struct Star {
    position: Position,
    columns: String,
}

impl Binder<'_> {
    pub(crate) fn view(&mut self, view: &View) -> Result<Relation> {
        let query = parse_query(&view.text)?;
        let Relation { plan, fields, arrangement } =
            self.expand_stored(&view.database, |binder| binder.query(&query))?;
        if fields.len() != view.columns.len() {
            return Err(Error::new(format!("The query has {} columns now, not {}", fields.len(), view.columns.len())));
        }
        let items = fields.iter().zip(&view.columns).map(|(field, column)| {
            Ok(Item { name: column.name.clone(), table: None, value: self.cast(field.typed(), &column.ty)? })
        });
        let items = items.collect::<Result<_>>()?;
        self.project(plan, items, arrangement, false)
    }

    pub(crate) fn define_view(&mut self, text: &str) -> Result<ViewDefinition> {
        self.stars = Some(vec![]);
        let relation = self.query(&parse_query(text)?)?;
        let columns = relation.fields.iter().map(Field::definition).collect();
        Ok(ViewDefinition { expanded_text: write_out(text, self.stars.take().unwrap_or_default()), columns })
    }

    pub(crate) fn note_star(
        &mut self,
        table: Option<&Ident>,
        position: Position,
        fields: &[Field],
        in_sight: &[Field],
    ) {
        let Some(stars) = &mut self.stars else { return };
        let quoted = |name: &str| format!("`{}`", name.replace('`', "``"));
        let columns = fields.iter().map(|field| {
            let name = Ident::new(&field.name);
            ColumnName { table: field.table_name(), ..ColumnName::bare(&name) }.find(in_sight).ok()?;
            Some(match field.table_name() {
                Some(table) => format!("{}.{}", quoted(table), quoted(&field.name)),
                None => quoted(&field.name),
            })
        });
        // Two columns of one name cannot be written out. They come from a subquery, whose own list is fixed.
        if let Some(columns) = columns.collect::<Option<Vec<_>>>() {
            stars.push(Star { position: table.map_or(position, |table| table.position), columns: columns.join(", ") });
        }
    }
}

/// Replaces the text from each star's position up to and with its `*`.
fn write_out(text: &str, stars: Vec<Star>) -> String {
    let mut expanded = String::with_capacity(text.len());
    let (mut line, mut column) = (1, 0);
    let mut skipping = false;
    for character in text.chars() {
        if let Some(star) = stars.iter().find(|star| (star.position.line, star.position.column) == (line, column)) {
            if !expanded.ends_with(|c: char| c.is_whitespace() || c == '(') {
                expanded.push(' ');
            }
            expanded.push_str(&star.columns);
            skipping = true;
        }
        if skipping {
            skipping = character != '*';
        } else {
            expanded.push(character);
        }
        (line, column) = if character == '\n' { (line + 1, 0) } else { (line, column + 1) };
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_are_replaced_by_line_and_column() {
        let star = |line, column, columns: &str| Star { position: Position { line, column }, columns: columns.into() };
        let text = "select 'é*', t . *, 2*3\nfrom (select* from u) t";
        let expanded = write_out(text, vec![star(2, 12, "`u`.`a`"), star(1, 13, "`t`.`a`")]);
        assert_eq!(expanded, "select 'é*', `t`.`a`, 2*3\nfrom (select `u`.`a` from u) t");
    }
}
