//! `f(arguments) WITHIN GROUP (ORDER BY keys) FILTER (WHERE test)`.

use combdb_functions::{self as functions, Kind, Typed};
use combdb_hiveql::ast::Call;
use combdb_types::HiveType;
use datafusion_expr::{Expr, lit};

use super::call::COLLECTORS;
use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::{Error, Result, nodes};

impl Binder<'_> {
    /// Binds the arguments and calls `function`. `percentile_cont(fraction) WITHIN GROUP (ORDER BY x)` is
    /// `percentile_cont(x, fraction)`.
    pub(crate) fn with_ordered_set(
        &mut self,
        call: &Call,
        block: &mut Block,
        place: Place,
        function: impl FnOnce(Vec<Typed>) -> functions::Result<Typed>,
    ) -> Result<Typed> {
        if call.filter.is_some() && self.function_kind(&call.name.name)? != Kind::Aggregate {
            return Err(Error::new(format!("{} does not take FILTER", call.name)));
        }
        let mut arguments = self.arguments(call, block, place)?;
        let descending = match (call.within_group.as_slice(), call.name.name.as_str()) {
            ([], _) => false,
            (_, "rank" | "dense_rank" | "percent_rank" | "cume_dist") if call.over.is_none() => {
                return self.hypothetical_rank(call, arguments, block, place);
            }
            (_, name) if COLLECTORS.contains(&name) && call.over.is_none() => false,
            ([item], "percentile_cont" | "percentile_disc") => {
                let value = self.expr(&item.expr, block, place)?;
                arguments.insert(0, if item.descending { self.apply("negative", vec![value])? } else { value });
                item.descending
            }
            (_, name) => return Err(Error::new(format!("{name} does not take this WITHIN GROUP or ORDER BY"))),
        };
        if let Some(test) = &call.filter {
            let test = self.expr(test, block, place)?;
            self.filter_rows(&call.name.name, test, &mut arguments)?;
        }
        let bound = function(arguments).map_err(Error::wrong_arguments)?;
        if descending { self.apply("negative", vec![bound]) } else { Ok(bound) }
    }

    /// Every aggregate skips a row in which one certain argument is NULL.
    fn filter_rows(&self, name: &str, test: Typed, arguments: &mut Vec<Typed>) -> Result<()> {
        if arguments.is_empty() && name == "count" {
            arguments.push(Typed::boolean(true));
        }
        if let Some(deciding) = arguments.get_mut(usize::from(matches!(name, "max_by" | "min_by"))) {
            *deciding = self.apply("when", vec![test, deciding.clone()])?;
        }
        Ok(())
    }

    /// The rank that `row` would have if it were added to the group.
    fn hypothetical_rank(&mut self, call: &Call, row: Vec<Typed>, block: &mut Block, place: Place) -> Result<Typed> {
        if row.len() != call.within_group.len() || call.distinct {
            return Err(Error::new(format!("{} takes one value for each sort key, and no DISTINCT", call.name)));
        }
        let (mut sorts_before, mut ties, mut keys) = (lit(false), lit(true), vec![]);
        for (value, item) in row.into_iter().zip(&call.within_group) {
            let key = self.expr(&item.expr, block, place)?;
            let order = self.sort_key(key.expr.clone(), item);
            let compare = |operator| self.apply(operator, vec![key.clone(), value.clone()]).map(|test| test.expr);
            let (first, second) = if order.nulls_first { (&key, &value) } else { (&value, &key) };
            let by_null = first.expr.clone().is_null().and(second.expr.clone().is_not_null());
            sorts_before = sorts_before.or(ties.clone().and(compare(if order.asc { "<" } else { ">" })?.or(by_null)));
            ties = ties.and(compare("<=>")?);
            keys.push(key);
        }
        let count = |condition: Expr, value: Typed, distinct| {
            let value = Typed::new(nodes::case(vec![(condition, value.expr)], None), value.ty);
            functions::aggregate("count", vec![value], distinct, self.environment()).map(|count| count.expr)
        };
        let rows = |condition| count(condition, Typed::boolean(true), false);
        let bigint = |expr| Typed::new(expr, HiveType::BigInt);
        let one = || lit(1i64);
        match call.name.name.as_str() {
            "rank" => Ok(bigint(rows(sorts_before)? + one())),
            "dense_rank" => Ok(bigint(count(sorts_before, self.apply("struct", keys)?, true)? + one())),
            "percent_rank" => {
                let others = self.apply("greatest", vec![bigint(rows(lit(true))?), bigint(one())])?;
                self.apply("/", vec![bigint(rows(sorts_before)?), others])
            }
            _ => self.apply("/", vec![bigint(rows(sorts_before.or(ties))? + one()), bigint(rows(lit(true))? + one())]),
        }
    }
}
