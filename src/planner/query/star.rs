//! The columns that a `*` stands for.

use combdb_hiveql::ast::{Ident, Star};

use crate::binder::Binder;
use crate::block::Block;
use crate::expr::unknown_column;
use crate::relation::{ColumnName, Field, Visibility};
use crate::{Error, Result, nearest};

impl Binder<'_> {
    pub(crate) fn star(&mut self, star: &Star, block: &mut Block) -> Result<Vec<Field>> {
        let fields = columns_of(star, block)?;
        for field in &fields {
            self.note_use(field);
            block.mentions.push((field.column.clone(), Ident { name: field.name.clone(), position: star.position }));
        }
        self.note_star(star, &fields, &block.fields);
        Ok(fields)
    }
}

pub(super) fn columns_of(Star { table, except, position }: &Star, block: &Block) -> Result<Vec<Field>> {
    let any = Ident::new("");
    let name = ColumnName { table: table.as_ref().map(|table| table.name.as_str()), ..ColumnName::bare(&any) };
    let fields = block.fields.iter().filter(|field| field.visibility != Visibility::Virtual && name.admits(field));
    let mut fields: Vec<_> = fields.cloned().collect();
    match table {
        _ if !fields.is_empty() => {}
        Some(table) => {
            let nearest = nearest(&table.name, block.fields.iter().filter_map(Field::table_name));
            return Err(Error::coded(10009, format!("Invalid table alias '{table}'"))
                .at(table.position)
                .suggest(nearest));
        }
        None => return Err(Error::new("* needs a FROM clause").at(*position)),
    }
    let Some(left_out) = except.as_ref().map(|except| &except.node) else { return Ok(fields) };
    if let Some(unknown) = left_out.iter().find(|name| fields.iter().all(|field| field.name != name.name)) {
        return Err(unknown_column(unknown, fields.iter().map(|field| field.name.as_str()).collect()));
    }
    fields.retain(|field| left_out.iter().all(|name| name.name != field.name));
    if fields.is_empty() { Err(Error::new("EXCEPT leaves no column").at(*position)) } else { Ok(fields) }
}
