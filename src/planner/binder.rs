//! The state of one statement's binding.

use std::cell::Cell;
use std::collections::HashSet;
use std::mem;
use std::rc::Rc;

use combdb_functions::{Environment, Typed};
use combdb_hiveql::ast;
use combdb_types::HiveType;
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::{Expr, LogicalPlan};

use crate::query::null_partition::NullPartitions;
use crate::query::recursion::LastRows;
use crate::query::sample::RowSamples;
use crate::query::view::Fixed;
use crate::relation::{Field, PlanColumn, Relation};
use crate::{Catalog, Error, Options, Result, nodes};

/// Views, CTEs and macros are written out wherever they are used, so a short text can stand for a vast plan.
const MAX_EXPANSIONS: usize = 20_000;
const MAX_EXPANSION_DEPTH: usize = 200;
/// Some subqueries are joined twice, so nesting them doubles a plan again and again.
const MAX_JOINS: usize = 1000;

pub(crate) struct Binder<'a> {
    pub catalog: &'a dyn Catalog,
    pub options: &'a Options,
    pub names: Names,
    /// The FROM that the branches of a multi-insert share.
    pub shared: Option<Relation>,
    /// The columns that the statement has named, itself or by `*`. Kept only for a multi-insert.
    pub used: HashSet<PlanColumn>,
    /// Each `*` and relative path of the statement's own text. Kept only for CREATE VIEW.
    pub fixed: Option<Vec<Fixed>>,
    /// Aggregates in a subquery that belong to the query around it, each with the column that stands for it.
    pub outer_aggregates: Vec<(AggregateFunction, PlanColumn)>,
    /// The names of the columns of the tables scanned so far.
    pub scanned: HashSet<String>,
    pub null_partitions: NullPartitions,
    pub row_samples: RowSamples,
    /// The last table to be scanned has [`crate::Table::keeps_field_case`].
    pub scan_keeps_field_case: bool,
    /// For each recursive CTE whose step is being bound, the innermost last.
    pub last_rows: Vec<LastRows>,
    last_id: usize,
    expansions: usize,
    expansion_depth: usize,
}

/// What is in sight at some point of the text, besides the columns of its own FROM.
#[derive(Clone, Default)]
pub(crate) struct Names {
    pub database: String,
    pub temporary_views: Rc<[String]>,
    /// The nearest WITH clause. It leads to those further out.
    pub with: Option<Rc<With>>,
    /// The columns of the enclosing queries, the nearest last.
    pub outer: Vec<Rc<[Field]>>,
}

/// As in Hive, the CTEs of one clause see each other in any order.
pub(crate) struct With {
    /// Each with whether it is being bound. Then its name means what it would without it.
    pub ctes: Vec<(ast::Cte, Cell<bool>)>,
    /// What is in sight around the clause.
    pub names: Names,
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a dyn Catalog, options: &'a Options) -> Self {
        Self {
            catalog,
            options,
            names: Names {
                database: options.environment.database.clone(),
                temporary_views: options.temporary_views.as_slice().into(),
                ..Names::default()
            },
            shared: None,
            used: HashSet::new(),
            fixed: None,
            outer_aggregates: vec![],
            scanned: HashSet::new(),
            null_partitions: NullPartitions::default(),
            row_samples: RowSamples::default(),
            scan_keeps_field_case: false,
            last_rows: vec![],
            last_id: 0,
            expansions: 0,
            expansion_depth: 0,
        }
    }

    pub fn environment(&self) -> &'a Environment {
        &self.options.environment
    }

    pub fn next_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    /// A column name that nothing else in the statement has. `hint` makes it readable in EXPLAIN.
    pub fn fresh(&mut self, hint: &str) -> PlanColumn {
        let hint: String = hint.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
        PlanColumn::from_name(format!("{hint}#{}", self.next_id()))
    }

    /// The column that holds `expr`. Unless it is a column already, its definition is added to `computed`.
    pub fn column_for(&mut self, hint: &str, expr: Expr, computed: &mut Vec<Expr>) -> PlanColumn {
        if let Expr::Column(column) = expr {
            return column;
        }
        let column = self.fresh(hint);
        computed.push(expr.alias(&column.name));
        column
    }

    /// A plan whose fields are exactly `values`, even where two of them are the same column.
    pub fn output(&mut self, plan: LogicalPlan, values: Vec<(String, Expr)>) -> Result<LogicalPlan> {
        nodes::project(plan, values.into_iter().map(|(name, expr)| expr.alias(self.fresh(&name).name)).collect())
    }

    /// [`Self::output`], for a plan that leaves the binder.
    pub fn finish(&mut self, plan: LogicalPlan, values: Vec<(String, Expr)>) -> Result<LogicalPlan> {
        check_size(&plan)?;
        let plan = self.output(plan, values)?;
        self.find_null_partitions(plan)
    }

    pub fn with_names<T>(&mut self, names: Names, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let saved = mem::replace(&mut self.names, names);
        let bound = bind(self);
        self.names = saved;
        bound
    }

    /// Binds the text that a name stands for.
    pub fn expand<T>(&mut self, names: Names, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS {
            return Err(Error::new(format!("The statement uses views, CTEs and macros over {MAX_EXPANSIONS} times")));
        }
        if self.expansion_depth == MAX_EXPANSION_DEPTH {
            return Err(Error::new(format!(
                "A view or a macro refers to itself, or views, CTEs and macros nest over {MAX_EXPANSION_DEPTH} deep"
            )));
        }
        self.expansion_depth += 1;
        let bound = self.with_names(names, bind);
        self.expansion_depth -= 1;
        bound
    }

    /// Binds text from the catalog, which sees nothing of the statement.
    pub fn expand_stored<T>(&mut self, database: &str, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let fixed = self.fixed.take();
        let bound = self.expand(Names { database: database.to_owned(), ..Names::default() }, bind);
        self.fixed = fixed;
        bound
    }

    pub fn note_use(&mut self, field: &Field) {
        if self.shared.is_some() {
            self.used.insert(field.column.clone());
        }
    }

    /// Calls a built-in scalar function or operator.
    pub fn apply(&self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        self.options.strict.check_call(name, &arguments)?;
        combdb_functions::call(name, arguments, self.environment()).map_err(Error::wrong_arguments)
    }

    pub fn cast(&self, value: Typed, to: &HiveType) -> Result<Typed> {
        if value.ty == *to {
            return Ok(value);
        }
        Ok(combdb_functions::cast(value, to, self.environment())?)
    }
}

pub(crate) fn check_size(plan: &LogicalPlan) -> Result<()> {
    if nodes::has_more_than(plan, MAX_JOINS, |node| matches!(node, LogicalPlan::Join(_)))? {
        return Err(Error::new(format!("The statement needs over {MAX_JOINS} joins, with those for its subqueries")));
    }
    Ok(())
}
