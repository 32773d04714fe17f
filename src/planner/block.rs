//! What the expressions of one query block can see, and what they leave to be computed.

use std::collections::HashSet;
use std::rc::Rc;

use combdb_functions::{Over, Typed};
use combdb_hiveql::ast::{self, Ident};
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, LogicalPlan, SortExpr};

use crate::binder::Binder;
use crate::query::group::Groups;
use crate::relation::{Field, PlanColumn};
use crate::subquery::Subquery;
use crate::{Error, Result, nodes};

#[derive(Default)]
pub(crate) struct Block {
    /// The columns of FROM.
    pub fields: Rc<[Field]>,
    /// The order that the rows of FROM were given.
    pub input_order: Vec<SortExpr>,
    /// The select items by name, or a macro's parameters.
    pub aliases: Vec<(String, Typed)>,
    /// Those of the lambdas whose bodies are being bound, the innermost last.
    pub parameters: Vec<(String, Typed)>,
    /// The argument of `to_json` is being bound, where structs have the names that Spark gives them.
    pub is_in_to_json: bool,
    pub groups: Groups,
    pub named_windows: Vec<(Ident, ast::Window)>,
    /// The window whose function's arguments are being bound. `lag` and `lead` borrow it there.
    pub enclosing_window: Option<Over>,
    pub deferred: Vec<(PlanColumn, Deferred)>,
    /// Where each column was named outside of an aggregate, for the error if it is no key.
    pub mentions: Vec<(PlanColumn, Ident)>,
}

/// How to get a column that expressions already refer to.
#[derive(Clone)]
pub(crate) enum Deferred {
    Computed(Expr),
    Window(Expr),
    Subquery(Rc<Subquery>),
}

/// What an expression may hold where it stands.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub clause: &'static str,
    /// It is evaluated after grouping.
    pub aggregates: bool,
    pub windows: bool,
    pub subqueries: bool,
    /// A value such as `rand()` can be given a column of its own.
    pub draws: bool,
    pub aliases: Aliases,
}

/// When a bare name means a select item.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aliases {
    Never,
    /// Where it is no column, or a column that grouping has removed.
    Fallback,
    First,
}

impl Place {
    pub const fn scalar(clause: &'static str) -> Self {
        Self { clause, aggregates: false, windows: false, subqueries: false, draws: false, aliases: Aliases::Never }
    }

    /// Evaluated for each row of FROM.
    pub const fn row(clause: &'static str) -> Self {
        Self { subqueries: true, draws: true, ..Self::scalar(clause) }
    }

    /// Evaluated for each row of the result.
    pub const fn result(clause: &'static str, aliases: Aliases) -> Self {
        Self { clause, aggregates: true, windows: true, subqueries: true, draws: true, aliases }
    }
}

impl Block {
    pub fn new(fields: Rc<[Field]>) -> Self {
        Self { fields, ..Self::default() }
    }

    pub fn parameter(&self, name: &str) -> Option<&Typed> {
        self.parameters.iter().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn deferred(&self, column: &PlanColumn) -> Option<&Deferred> {
        self.deferred.iter().find(|(known, _)| known == column).map(|(_, source)| source)
    }

    fn not_grouped(&self, column: &PlanColumn) -> Error {
        let mention = self.mentions.iter().find(|(known, _)| known == column).map(|(_, name)| name);
        let name = mention.map_or(&column.name, |name| &name.name);
        let hint = match self.groups.has_number_key() {
            true => ". A number in GROUP BY is a constant: SET hive.groupby.position.alias=true to make it a position",
            false => "",
        };
        Error::coded(10025, format!("Expression not in GROUP BY key '{name}'{hint}"))
            .at(mention.map(|name| name.position))
    }
}

impl Binder<'_> {
    /// The column that will hold `source`. Equal expressions share one.
    pub(crate) fn defer(&mut self, block: &mut Block, hint: &str, source: Deferred) -> Expr {
        let known = block.deferred.iter().find(|(_, known)| match (known, &source) {
            (Deferred::Computed(a), Deferred::Computed(b)) | (Deferred::Window(a), Deferred::Window(b)) => a == b,
            _ => false,
        });
        if let Some((column, _)) = known {
            return Expr::Column(column.clone());
        }
        let column = self.fresh(hint);
        block.deferred.push((column.clone(), source));
        Expr::Column(column)
    }

    /// Puts each call such as `rand()` in a column of its own, so that every mention of `value` sees the same draws.
    pub(crate) fn draw_once(&mut self, value: &mut Typed, block: &mut Block, place: Place) -> Result<()> {
        if place.draws && value.expr.is_volatile() {
            value.expr = nodes::replace(value.expr.clone(), |part| {
                let column = part.is_volatile_node().then(|| self.fresh("drawn"))?;
                block.deferred.push((column.clone(), Deferred::Computed(part.clone())));
                Some(column.into())
            })?;
        }
        Ok(())
    }

    /// Adds to `plan` the deferred columns that `exprs` read.
    pub(crate) fn provide<'e>(
        &mut self,
        plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e Expr>,
        block: &Block,
    ) -> Result<LogicalPlan> {
        self.provide_columns(plan, nodes::columns_read(exprs), block)
    }

    #[recursive::recursive]
    pub(crate) fn provide_columns(
        &mut self,
        mut plan: LogicalPlan,
        mut columns: Vec<PlanColumn>,
        block: &Block,
    ) -> Result<LogicalPlan> {
        let present: HashSet<_> = plan.schema().columns().into_iter().collect();
        columns.retain(|column| !present.contains(column));
        for column in columns {
            if plan.schema().has_column(&column) {
                continue;
            }
            plan = match block.deferred(&column).ok_or_else(|| block.not_grouped(&column))? {
                Deferred::Computed(expr) => {
                    nodes::extend(self.provide(plan, [expr], block)?, vec![expr.clone().alias(&column.name)])?
                }
                Deferred::Window(function) => {
                    crate::expr::window::attach(self.provide(plan, [function], block)?, function, block)?
                }
                Deferred::Subquery(subquery) => {
                    let plan = self.provide_columns(plan, subquery.columns_read(), block)?;
                    self.join_value(plan, subquery, &column)?
                }
            };
        }
        Ok(plan)
    }

    /// Binds the condition of WHERE, HAVING, QUALIFY or ON, as the terms of its top AND.
    pub(crate) fn conditions(&mut self, condition: &ast::Expr, block: &mut Block, place: Place) -> Result<Vec<Expr>> {
        let bound = self.expr(condition, block, place)?;
        let bound = combdb_functions::condition(bound, self.environment());
        Ok(split_conjunction_owned(bound.map_err(|error| Error::from(error).at(condition.position()))?.expr))
    }

    /// Keeps the rows that pass. The plain conditions go first: they make the joins of FROM, and leave the subqueries
    /// fewer rows.
    pub(crate) fn restrict(&mut self, plan: LogicalPlan, conditions: Vec<Expr>, block: &Block) -> Result<LogicalPlan> {
        let is_ready = |condition: &Expr| condition.column_refs().iter().all(|column| plan.schema().has_column(column));
        let (ready, waiting): (Vec<_>, Vec<_>) = conditions.into_iter().partition(is_ready);
        let mut plan = nodes::filter(plan, ready)?;
        for condition in waiting {
            let (test, wanted) = match &condition {
                Expr::Not(test) => (&**test, false),
                test => (test, true),
            };
            plan = match test.try_as_col().and_then(|column| block.deferred(column)) {
                Some(Deferred::Subquery(subquery)) if subquery.is_test() => {
                    let plan = self.provide_columns(plan, subquery.columns_read(), block)?;
                    self.join_test(plan, subquery, wanted)?
                }
                _ => nodes::filter(self.provide(plan, [&condition], block)?, vec![condition])?,
            };
        }
        Ok(plan)
    }
}
