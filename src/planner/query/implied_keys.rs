//! GROUP BY keys that stand for select items: ALL, and positions.

use combdb_functions::Kind;
use combdb_hiveql::ast::{self, GroupBy, Grouping, Ident, SelectItem};

use super::position_in;
use crate::Result;
use crate::binder::Binder;
use crate::block::Block;

impl Binder<'_> {
    /// The same clause with those keys written out.
    pub(crate) fn with_implied_keys(&self, group_by: &GroupBy, items: &[SelectItem], block: &Block) -> Result<GroupBy> {
        let is_number = |key: &ast::Expr| !matches!(position_in(key, items, ""), Ok(None));
        let GroupBy { keys, grouping } = group_by;
        if *grouping != Grouping::All && !keys.iter().any(is_number) {
            return Ok(group_by.clone());
        }
        let items = written_out(items, block)?;
        if *grouping == Grouping::All {
            let keys = items.into_iter().filter(|item| self.can_be_key(item)).collect();
            return Ok(GroupBy { keys, grouping: Grouping::Plain });
        }
        // To Hive a number is a constant. Then the item is an error, unless the other keys determine it, and in that
        // case one more key makes the same groups. That is not so in grouping sets.
        let changes_no_answer = *grouping == Grouping::Plain || keys.iter().all(is_number);
        let key = |key: &ast::Expr| match position_in(key, &items, "GROUP BY") {
            Ok(Some(item)) if changes_no_answer && self.can_be_key(item) => item.clone(),
            _ => key.clone(),
        };
        let grouping = match grouping {
            Grouping::Sets(sets) => Grouping::Sets(sets.iter().map(|set| set.iter().map(key).collect()).collect()),
            other => other.clone(),
        };
        Ok(GroupBy { keys: keys.iter().map(key).collect(), grouping })
    }

    /// Whether it reads a column, and calls no aggregate, window or table function.
    fn can_be_key(&self, item: &ast::Expr) -> bool {
        let (mut pending, mut reads_a_column) = (vec![item], false);
        while let Some(expr) = pending.pop() {
            match expr {
                ast::Expr::Call(call) if self.catalog.find_macro(&call.name.name).is_some() => {}
                ast::Expr::Call(call) if call.name.name == "grouping" => return false,
                ast::Expr::Call(call) if self.function_kind(&call.name.name).is_ok_and(|it| it != Kind::Scalar) => {
                    return false;
                }
                ast::Expr::Column(name) if name.name == "grouping__id" => return false,
                ast::Expr::Column(_) | ast::Expr::Star(_) => reads_a_column = true,
                _ => {}
            }
            pending.extend(expr.children());
        }
        reads_a_column
    }
}

/// The select list with a column in each place that a `*` fills.
fn written_out(items: &[SelectItem], block: &Block) -> Result<Vec<ast::Expr>> {
    let mut exprs = Vec::new();
    for SelectItem { expr, .. } in items {
        let ast::Expr::Star(star) = expr else {
            exprs.push(expr.clone());
            continue;
        };
        let ident = |name: &str| Ident { name: name.to_owned(), position: star.position };
        exprs.extend(super::star::columns_of(star, block)?.iter().map(|field| match field.table_name() {
            Some(table) => {
                ast::Expr::Field { base: Box::new(ast::Expr::Column(ident(table))), name: ident(&field.name) }
            }
            None => ast::Expr::Column(ident(&field.name)),
        }));
    }
    Ok(exprs)
}
