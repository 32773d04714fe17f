//! UNION, INTERSECT and EXCEPT.

use combdb_functions::canonical;
use combdb_functions::rules::union_type;
use combdb_hiveql::ast::SetOperator;
use combdb_types::HiveType;
use datafusion_expr::{Expr, LogicalPlan, lit};
use datafusion_functions_aggregate::expr_fn::{max, min};

use crate::binder::Binder;
use crate::relation::{Field, Relation};
use crate::{Error, Result, nodes};

impl Binder<'_> {
    pub(crate) fn set_operation(
        &mut self,
        operator: SetOperator,
        all: bool,
        inputs: Vec<Relation>,
    ) -> Result<Relation> {
        inputs.iter().for_each(|input| self.note_renamed(input));
        let types = common_types(&inputs)?;
        let first = inputs.first().ok_or_else(|| Error::new("UNION needs a query"))?;
        let field = |(field, ty): (&Field, HiveType)| Field::new(&field.name, self.fresh(&field.name), ty);
        let fields: Vec<_> = first.fields.iter().zip(types).map(field).collect();
        let mut plans = vec![];
        for input in inputs {
            let convert =
                |(from, to): (&Field, &Field)| Ok(self.cast(from.typed(), &to.ty)?.expr.alias(&to.column.name));
            let values = input.fields.iter().zip(&fields).map(convert).collect::<Result<_>>()?;
            plans.push(nodes::project(input.plan, values)?);
        }
        let others = plans.split_off(1).into_iter();
        let mut plan = plans.remove(0);
        if operator == SetOperator::Union {
            if others.len() > 0 {
                plan = nodes::union(std::iter::once(plan).chain(others).collect())?;
            }
            if !all {
                plan = self.distinct_rows(plan, &fields)?;
            }
        } else {
            for other in others {
                plan = self.match_rows([plan, other], &fields, operator == SetOperator::Intersect, all)?;
            }
        }
        Ok(Relation::new(plan, fields))
    }

    /// The rows of `left` that `right` has, or lacks. Both sides are grouped together, so NULLs are equal. For ALL,
    /// the copies of a row are numbered, and each matches the copy with its number.
    fn match_rows(
        &mut self,
        [left, right]: [LogicalPlan; 2],
        fields: &[Field],
        in_both: bool,
        all: bool,
    ) -> Result<LogicalPlan> {
        let environment = self.environment();
        let (copy, side) = (self.fresh("copy"), self.fresh("side"));
        let tag = |mut plan: LogicalPlan, number: i8| {
            if all {
                let keys = fields.iter().map(|field| Ok(canonical(field.typed(), environment)?.expr));
                plan = nodes::number_rows(plan, keys.collect::<Result<_>>()?, vec![], &copy)?;
            }
            nodes::extend(plan, vec![lit(number).alias(&side.name)])
        };
        let both = nodes::union(vec![tag(left, 0)?, tag(right, 1)?])?;

        let group = |plan, mut keys: Vec<Expr>, aggregates| {
            keys.extend(all.then(|| copy.into()));
            nodes::aggregate(plan, keys, aggregates)
        };
        let (first, last) = (self.fresh("first_side"), self.fresh("last_side"));
        let sides = vec![min(side.clone().into()).alias(&first.name), max(side.into()).alias(&last.name)];
        let wanted = vec![Expr::Column(first).eq(lit(0i8)), Expr::Column(last).eq(lit(i8::from(in_both)))];
        let matched = nodes::filter(self.group_rows(both, fields, sides, group)?, wanted)?;
        nodes::project(matched, fields.iter().map(Field::expr).collect())
    }
}

pub(super) fn common_types(inputs: &[Relation]) -> Result<Vec<HiveType>> {
    let mut types = vec![HiveType::Void; inputs.first().map_or(0, |input| input.fields.len())];
    for Relation { fields, .. } in inputs {
        if fields.len() != types.len() {
            let counts = format!("one has {} columns, and another has {}", types.len(), fields.len());
            return Err(Error::new(format!("Schema of both sides of union should match: {counts}")));
        }
        for (ty, field) in types.iter_mut().zip(fields) {
            *ty = union_type(ty, &field.ty).ok_or_else(|| {
                let types = format!(
                    "Column {} is of type {ty} on first table and type {} on second table",
                    field.name, field.ty
                );
                Error::new(format!("Schema of both sides of union should match: {types}"))
            })?;
        }
    }
    Ok(types)
}
