//! WITH RECURSIVE. The binder makes a plan for the first rows and one for each further round, and the engine runs them.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use combdb_hiveql::ast::{Cte, Query, QueryBody, SetOperator};
use combdb_types::Column;
use combdb_types::arrays::arrow_schema;
use datafusion_expr::{LogicalPlan, LogicalTableSource, TableSource};

use super::set_operation::common_types;
use crate::binder::Binder;
use crate::relation::{Field, Relation};
use crate::{Error, Result, Table};

/// A decimal may gain one digit with each try.
const MAX_WIDENINGS: usize = 40;

/// The rows of `start`, and then those of `step` for as long as it yields any.
pub struct Recursion {
    pub name: String,
    columns: Vec<Column>,
    pub start: LogicalPlan,
    pub step: LogicalPlan,
    /// In `step`, it stands for the rows of the round before.
    pub last_rows: Arc<dyn TableSource>,
    /// Under UNION without ALL, it stands for those of all rounds.
    pub all_rows: Option<Arc<dyn TableSource>>,
}

impl TableSource for Recursion {
    fn schema(&self) -> SchemaRef {
        arrow_schema(&self.columns)
    }
}

/// What a CTE's name means within its own step.
pub(crate) struct LastRows {
    name: String,
    columns: Vec<Column>,
    source: Arc<dyn TableSource>,
    uses: usize,
}

fn stand_in(columns: &[Column]) -> Arc<dyn TableSource> {
    Arc::new(LogicalTableSource::new(arrow_schema(columns)))
}

impl Binder<'_> {
    /// Binds the query of a CTE that may name itself.
    pub(crate) fn recursive_query(&mut self, cte: &Cte) -> Result<Relation> {
        let Query { with, body, order_by, distribute_by, sort_by, limit, offset } = &cte.query;
        let is_bare =
            order_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty() && (*limit, *offset) == (None, 0);
        match body {
            QueryBody::SetOperation { operator: SetOperator::Union, all, inputs, position } if is_bare => {
                let bound = self.with_names(self.define(with)?, |binder| binder.recursive_union(cte, *all, inputs));
                bound.map_err(|error| if error.position.is_some() { error } else { error.at(*position) })
            }
            _ => self.query(&cte.query),
        }
    }

    /// The CTE's own name, where it stands in its query.
    pub(crate) fn last_rows(&mut self, name: &str) -> Result<Relation> {
        let Some(last) = self.last_rows.iter_mut().rfind(|last| last.name == name) else {
            return Err(Error::new(format!(
                "The recursive CTE {name} must be a UNION without ORDER BY or LIMIT, and name itself only after the \
                 first UNION"
            )));
        };
        last.uses += 1;
        let (columns, source) = (last.columns.clone(), last.source.clone());
        self.scan_rows(name, columns, source)
    }

    fn recursive_union(&mut self, cte: &Cte, all: bool, inputs: &[Query]) -> Result<Relation> {
        let [first, others @ ..] = inputs else { return self.query(&cte.query) };
        let first = self.query(first)?;
        let first = self.aliased(first, None, &cte.columns)?;
        let mut columns: Vec<_> = first.fields.iter().map(|field| Column::new(&field.name, field.ty.clone())).collect();
        for _ in 0..MAX_WIDENINGS {
            let last_rows = stand_in(&columns);
            let name = cte.name.name.clone();
            self.last_rows.push(LastRows { name, columns: columns.clone(), source: last_rows.clone(), uses: 0 });
            let terms = self.terms(others);
            self.last_rows.pop();
            let (mut starts, steps) = terms?;
            starts.insert(0, first.clone());
            if steps.is_empty() {
                return self.set_operation(SetOperator::Union, all, starts);
            }
            // A column takes a type that holds what every round gives it.
            let so_far = self.scan_rows(&cte.name.name, columns.clone(), stand_in(&columns))?;
            let types = common_types(&[&[so_far], &starts[..], &steps[..]].concat())?;
            if types.iter().eq(columns.iter().map(|column| &column.ty)) {
                return self.recursion(cte, columns, [starts, steps], last_rows, all);
            }
            columns.iter_mut().zip(types).for_each(|(column, ty)| column.ty = ty);
        }
        Err(Error::new(format!("The types of {} grow with each round: CAST its columns", cte.name)))
    }

    /// Those that do not name the innermost recursive CTE, and those that do.
    fn terms(&mut self, queries: &[Query]) -> Result<(Vec<Relation>, Vec<Relation>)> {
        let uses = |binder: &Self| binder.last_rows.last().map(|last| last.uses);
        let (mut starts, mut steps) = (Vec::new(), Vec::new());
        for query in queries {
            let (before, term) = (uses(self), self.query(query)?);
            if uses(self) == before { &mut starts } else { &mut steps }.push(term);
        }
        Ok((starts, steps))
    }

    fn recursion(
        &mut self,
        cte: &Cte,
        columns: Vec<Column>,
        [starts, steps]: [Vec<Relation>; 2],
        last_rows: Arc<dyn TableSource>,
        all: bool,
    ) -> Result<Relation> {
        let name = cte.name.name.clone();
        let (start, mut step) = (self.united(starts, &columns, all)?, self.united(steps, &columns, true)?);
        let all_rows = (!all).then(|| stand_in(&columns));
        if let Some(source) = &all_rows {
            let known = self.scan_rows(&name, columns.clone(), source.clone())?;
            step = self.set_operation(SetOperator::Except, false, vec![step, known])?;
        }
        let mut finished = |Relation { plan, fields, .. }| {
            if !plan.all_out_ref_exprs().is_empty() {
                return Err(Error::new(format!("The recursive CTE {name} cannot use a column of an enclosing query")));
            }
            self.finish(plan, fields.iter().map(|field: &Field| (field.name.clone(), field.expr())).collect())
        };
        let (start, step) = (finished(start)?, finished(step)?);
        let recursion = Recursion { name: name.clone(), columns: columns.clone(), start, step, last_rows, all_rows };
        self.scan_rows(&name, columns, Arc::new(recursion))
    }

    /// The rows of all the terms, in the types of the columns.
    fn united(&mut self, terms: Vec<Relation>, columns: &[Column], all: bool) -> Result<Relation> {
        let terms = terms.into_iter().map(|term| self.converted(term, columns));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        self.set_operation(SetOperator::Union, all, terms)
    }

    /// Each scan gets a name of its own, since its rows may differ from those of the others.
    fn scan_rows(&mut self, name: &str, columns: Vec<Column>, source: Arc<dyn TableSource>) -> Result<Relation> {
        let name = self.fresh(name).name;
        self.scan_table("", &name, &Table::of(columns, source))
    }
}
