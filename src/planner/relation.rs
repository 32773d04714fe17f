//! A plan together with the names by which HiveQL knows its columns.

use std::rc::Rc;
use std::sync::Arc;

use combdb_functions::Typed;
use combdb_hiveql::ast::Ident;
use combdb_types::{Column, HiveType};
pub(crate) use datafusion_common::Column as PlanColumn;
use datafusion_expr::{Expr, LogicalPlan, Sort, SortExpr};

use crate::{Error, OutputColumn, Result};

#[derive(Clone)]
pub(crate) struct Relation {
    /// It has the columns of `fields` and of `arrangement`, in any order, and perhaps others.
    pub plan: LogicalPlan,
    pub fields: Vec<Field>,
    pub arrangement: Arrangement,
}

/// What ORDER, SORT and DISTRIBUTE BY ask for. The plan is sorted only once something depends on the order.
#[derive(Clone, Default)]
pub(crate) struct Arrangement {
    pub order: Vec<SortExpr>,
    /// The order in which a window has left the rows. `collect_list`, LIMIT and TRANSFORM follow it, but a result need not.
    pub window_order: Vec<SortExpr>,
    /// The number of the file that a write puts the row in.
    pub reducer: Option<Expr>,
    pub is_distributed: bool,
}

impl Arrangement {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.order.iter().chain(&self.window_order).map(|key| &key.expr).chain(&self.reducer)
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.order.iter_mut().chain(&mut self.window_order).map(|key| &mut key.expr).chain(&mut self.reducer)
    }

    /// The order in which an aggregate, a LIMIT or a script sees the rows.
    pub fn seen_order(&self) -> &[SortExpr] {
        if self.order.is_empty() { &self.window_order } else { &self.order }
    }

    pub fn sort(&self, plan: LogicalPlan) -> LogicalPlan {
        sorted(plan, &self.order)
    }

    pub fn sort_as_seen(&self, plan: LogicalPlan) -> LogicalPlan {
        sorted(plan, self.seen_order())
    }
}

fn sorted(plan: LogicalPlan, order: &[SortExpr]) -> LogicalPlan {
    if order.is_empty() {
        return plan;
    }
    LogicalPlan::Sort(Sort { expr: order.to_vec(), input: Arc::new(plan), fetch: None })
}

#[derive(Clone)]
pub(crate) struct Field {
    pub table: Option<Rc<Qualifier>>,
    pub name: String,
    pub column: PlanColumn,
    pub ty: HiveType,
    pub visibility: Visibility,
}

/// An alias, or the name of a table that has none.
#[derive(PartialEq)]
pub(crate) struct Qualifier {
    pub database: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Visibility {
    Plain,
    /// Left out of `*`.
    Virtual,
    /// One side of a USING column: seen only through its table's name.
    Qualified,
}

impl Field {
    pub fn new(name: &str, column: PlanColumn, ty: HiveType) -> Self {
        Self { table: None, name: name.to_owned(), column, ty, visibility: Visibility::Plain }
    }

    pub fn expr(&self) -> Expr {
        Expr::Column(self.column.clone())
    }

    pub fn typed(&self) -> Typed {
        Typed::new(self.expr(), self.ty.clone())
    }

    pub fn definition(&self) -> Column {
        Column::new(&self.name, self.ty.clone())
    }

    pub fn table_name(&self) -> Option<&str> {
        self.table.as_ref().map(|table| table.name.as_str())
    }

    pub fn output(&self, qualified_label: bool) -> OutputColumn {
        let label = match self.table_name() {
            Some(table) if qualified_label => format!("{table}.{}", self.name),
            _ => self.name.clone(),
        };
        OutputColumn { name: self.name.clone(), label, ty: self.ty.clone() }
    }
}

impl Relation {
    pub fn new(plan: LogicalPlan, fields: Vec<Field>) -> Self {
        Self { plan, fields, arrangement: Arrangement::default() }
    }

    pub fn sorted(self) -> LogicalPlan {
        self.arrangement.sort(self.plan)
    }

    /// `alias (columns)`. Without `columns`, and past their end, the fields keep their names.
    pub fn aliased(mut self, alias: Option<&Ident>, columns: &[Ident]) -> Result<Self> {
        if let Some(extra) = columns.get(self.fields.len()) {
            let message = format!("{} column aliases are given for {} columns", columns.len(), self.fields.len());
            return Err(Error::new(message).at(extra.position));
        }
        for (field, column) in self.fields.iter_mut().zip(columns) {
            field.name.clone_from(&column.name);
        }
        qualify(&mut self.fields, alias.map(|alias| Qualifier { database: None, name: alias.name.clone() }));
        Ok(self)
    }
}

pub(crate) fn qualify(fields: &mut [Field], qualifier: Option<Qualifier>) {
    let qualifier = qualifier.map(Rc::new);
    for field in fields {
        field.table.clone_from(&qualifier);
    }
}

/// The parts of `database.table.name` that were written.
#[derive(Clone, Copy)]
pub(crate) struct ColumnName<'a> {
    pub database: Option<&'a str>,
    pub table: Option<&'a str>,
    pub name: &'a Ident,
}

impl<'a> ColumnName<'a> {
    pub fn bare(name: &'a Ident) -> Self {
        Self { database: None, table: None, name }
    }

    pub fn find<'f>(&self, fields: &'f [Field]) -> Result<Option<&'f Field>> {
        let mut matches = fields.iter().filter(|field| field.name == self.name.name && self.admits(field));
        let Some(first) = matches.next() else { return Ok(None) };
        let error = match matches.find(|other| other.column != first.column) {
            None => return Ok(Some(first)),
            Some(other) if other.table == first.table => {
                Error::coded(10007, format!("Ambiguous column reference {}", self.name))
            }
            Some(_) => Error::new(format!("Column {} Found in more than One Tables/Subqueries", self.name)),
        };
        Err(error.at(self.name.position))
    }

    /// Whether the field is of the table that was named.
    pub fn admits(&self, field: &Field) -> bool {
        match (self.table, &field.table) {
            (None, _) => field.visibility != Visibility::Qualified,
            (Some(_), None) => false,
            (Some(name), Some(table)) => {
                table.name == name && (self.database.is_none() || self.database == table.database.as_deref())
            }
        }
    }
}
