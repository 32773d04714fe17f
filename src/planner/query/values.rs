//! VALUES. Constants go straight into arrays, and are converted there.

use std::collections::HashMap;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use combdb_functions::Typed;
use combdb_functions::rules::common_type;
use combdb_hiveql::ast;
use combdb_types::arrays::{arrow_schema, arrow_type};
use combdb_types::{Column, HiveType};
use datafusion_common::{ScalarValue, TableReference};
use datafusion_expr::Expr;

use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::query::select::Item;
use crate::relation::{Arrangement, PlanColumn, Relation};
use crate::{Error, Result, nodes};

/// The column of a table that a column of VALUES is inserted into.
pub(crate) struct Destination {
    pub column: Column,
    pub default: Typed,
}

/// The cells of one column that are converted alike: its constants of one type, or all that repeat one expression.
struct Variant {
    ty: HiveType,
    computed: Option<Expr>,
    /// Each row with its constant, or with TRUE where it has `computed`.
    cells: Vec<(usize, ScalarValue)>,
}

impl Binder<'_> {
    /// With `destinations`, each cell is converted to its column's type. Without, a column has its cells' common type.
    pub(crate) fn values(&mut self, rows: &[Vec<ast::Expr>], destinations: Option<&[Destination]>) -> Result<Relation> {
        let table = TableReference::bare(self.fresh("values").name);
        let (mut stored, mut arrays, mut items) = (vec![], vec![], vec![]);
        for index in 0..rows.first().map_or(0, Vec::len) {
            let destination = destinations.and_then(|destinations| destinations.get(index));
            let name = format!("col{}", index + 1);
            let variants = self.variants(rows.iter().filter_map(|row| row.get(index)), destination)?;
            let ty = match destination {
                Some(destination) => destination.column.ty.clone(),
                None => variants.iter().try_fold(HiveType::Void, |ty, variant| {
                    let message = || format!("Column {} of VALUES has both {ty} and {}", index + 1, variant.ty);
                    common_type(&ty, &variant.ty).ok_or_else(|| Error::new(message()))
                })?,
            };

            let mut branches = vec![];
            for Variant { ty: own, computed, cells } in variants {
                let column = Column::new(
                    self.fresh(&name).name,
                    if computed.is_some() { HiveType::Boolean } else { own.clone() },
                );
                let cell = Expr::Column(PlanColumn::new(Some(table.clone()), &column.name));
                arrays.push(spread(cells, rows.len(), &column.ty)?);
                stored.push(column);
                let value = Typed::new(computed.unwrap_or_else(|| cell.clone()), own);
                let value = match destination {
                    Some(destination) => self.convert(value, &destination.column)?,
                    None => self.cast(value, &ty)?,
                };
                branches.push((cell, value.expr));
            }
            let expr = match branches.as_slice() {
                [] => Typed::null(&ty)?.expr,
                [(cell, value)] if cell.try_as_col().is_some_and(|cell| value.column_refs().contains(cell)) => {
                    value.clone()
                }
                _ => nodes::case(branches.into_iter().map(|(cell, value)| (cell.is_not_null(), value)).collect(), None),
            };
            items.push(Item { name, table: None, value: Typed::new(expr, ty) });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let batch = RecordBatch::try_new_with_options(arrow_schema(&stored), arrays, &options)?;
        let plan = crate::query::table::scan(table, self.catalog.constant_rows(batch)?)?;
        self.project(plan, items, Arrangement::default(), false)
    }

    fn variants<'e>(
        &mut self,
        cells: impl Iterator<Item = &'e ast::Expr>,
        destination: Option<&Destination>,
    ) -> Result<Vec<Variant>> {
        let mut block = Block::default();
        let mut variants: Vec<Variant> = vec![];
        let mut indexes = HashMap::new();
        for (row, cell) in cells.enumerate() {
            let Typed { expr, ty } = match (cell, destination) {
                (ast::Expr::Default(_), Some(destination)) => destination.default.clone(),
                _ => self.expr(cell, &mut block, Place::scalar("VALUES"))?,
            };
            let (computed, value) = match expr {
                _ if ty == HiveType::Void => continue,
                Expr::Literal(value, _) => (None, value),
                computed => (Some(computed), ScalarValue::from(true)),
            };
            let index = *indexes.entry((ty, computed)).or_insert_with_key(|(ty, computed)| {
                variants.push(Variant { ty: ty.clone(), computed: computed.clone(), cells: vec![] });
                variants.len() - 1
            });
            variants[index].cells.push((row, value));
        }
        Ok(variants)
    }
}

/// An array of `length` values that is NULL except at `cells`.
fn spread(cells: Vec<(usize, ScalarValue)>, length: usize, ty: &HiveType) -> Result<ArrayRef> {
    let null = ScalarValue::try_new_null(&arrow_type(ty))?;
    let mut cells = cells.into_iter().peekable();
    let value = |row| cells.next_if(|(at, _)| *at == row).map_or_else(|| null.clone(), |(_, value)| value);
    Ok(ScalarValue::iter_to_array((0..length).map(value))?)
}
