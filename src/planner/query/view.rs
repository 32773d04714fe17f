//! Views: fixing a query's `*` when the view is made, and reading one.

use combdb_hiveql::ast::{Ident, Position, Star};
use combdb_hiveql::parse_query;
use combdb_types::Column;
use combdb_types::fit::holds_all;

use crate::binder::Binder;
use crate::query::select::Item;
use crate::relation::{ColumnName, Field, Relation};
use crate::{Error, Result, View, ViewDefinition};

/// A piece of a view's text whose meaning is fixed when the view is made: a `*`, a relative path or a table's database.
#[derive(Clone)]
pub(crate) struct Fixed {
    position: Position,
    /// The piece runs from its position to the end of the first of these. A database replaces nothing.
    ending: String,
    text: String,
}

impl Binder<'_> {
    pub(crate) fn view(&mut self, view: &View) -> Result<Relation> {
        let query = parse_query(&view.text)?;
        let relation = self.expand_stored(&view.database, |binder| {
            binder.names.temporary_views = view.temporary_views.as_slice().into();
            binder.query(&query)
        })?;
        if relation.fields.len() != view.columns.len() {
            let (now, then) = (relation.fields.len(), view.columns.len());
            return Err(Error::new(format!("The query has {now} columns now, not {then}")));
        }
        // A table's column may have changed its type, and a file may have gained values that the old type cannot hold.
        let widened = |(field, column): (&Field, &Column)| match holds_all(&field.ty, &column.ty) {
            true => column.clone(),
            false => Column::new(&column.name, field.ty.clone()),
        };
        let columns: Vec<_> = relation.fields.iter().zip(&view.columns).map(widened).collect();
        self.converted(relation, &columns)
    }

    /// The same rows, under these names and in these types.
    pub(super) fn converted(&mut self, relation: Relation, columns: &[Column]) -> Result<Relation> {
        let items = relation.fields.iter().zip(columns).map(|(field, column)| {
            Ok(Item { name: column.name.clone(), table: None, value: self.cast(field.typed(), &column.ty)? })
        });
        let items = items.collect::<Result<_>>()?;
        self.project(relation.plan, items, relation.arrangement, false)
    }

    pub(crate) fn define_view(&mut self, text: &str) -> Result<ViewDefinition> {
        self.fixed = Some(vec![]);
        let relation = self.query(&parse_query(text)?)?;
        let columns = relation.fields.iter().map(Field::definition).collect();
        let fixed = self.fixed.take().unwrap_or_default();
        let expanded_text = write_out(text, fixed.iter().filter(|piece| !piece.ending.is_empty()).cloned().collect());
        Ok(ViewDefinition { expanded_text, qualified_text: write_out(text, fixed), columns })
    }

    pub(crate) fn note_database(&mut self, position: Position, database: &str) {
        let text = format!("{}.", quoted(database));
        self.fixed.iter_mut().for_each(|all| all.push(Fixed { position, ending: String::new(), text: text.clone() }));
    }

    pub(crate) fn note_star(&mut self, star: &Star, fields: &[Field], in_sight: &[Field]) {
        let Some(fixed) = &mut self.fixed else { return };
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
            let position = star.table.as_ref().map_or(star.position, |table| table.position);
            let ending = star.except.as_ref().map_or("*", |except| &except.text).to_owned();
            fixed.push(Fixed { position, ending, text: columns.join(", ") });
        }
    }

    pub(crate) fn note_path(&mut self, position: Position, written: &str, full_path: &str) {
        let text = format!("'{}'", full_path.replace('\\', "\\\\").replace('\'', "\\'"));
        self.fixed
            .iter_mut()
            .for_each(|all| all.push(Fixed { position, ending: written.to_owned(), text: text.clone() }));
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Replaces each fixed piece of the text.
fn write_out(text: &str, fixed: Vec<Fixed>) -> String {
    let mut expanded = String::with_capacity(text.len());
    let (mut line, mut column) = (1, 0);
    let mut replaced_end = 0;
    for (offset, character) in text.char_indices() {
        if let Some(piece) = fixed.iter().find(|piece| (piece.position.line, piece.position.column) == (line, column)) {
            if !expanded.ends_with(|c: char| c.is_whitespace() || c == '(') {
                expanded.push(' ');
            }
            expanded.push_str(&piece.text);
            replaced_end =
                text[offset..].find(&piece.ending).map_or(offset, |start| offset + start + piece.ending.len());
        }
        if offset >= replaced_end {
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
        let star = |line, column, text: &str| Fixed {
            position: Position { line, column },
            ending: "*".into(),
            text: text.into(),
        };
        let text = "select 'é*', t . *, 2*3\nfrom (select* from u) t";
        let expanded = write_out(text, vec![star(2, 12, "`u`.`a`"), star(1, 13, "`t`.`a`")]);
        assert_eq!(expanded, "select 'é*', `t`.`a`, 2*3\nfrom (select `u`.`a` from u) t");
    }
}
