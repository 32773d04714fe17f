//! UPDATE, DELETE and MERGE. Each becomes a multi-insert whose branches yield the ids of rows to delete and rows to add.

use combdb_hiveql::ast::{
    self, Expr, Ident, InsertBranch, InsertTarget, JoinCondition, JoinKind, Literal, MergeAction, OrderItem, Query,
    QueryBody, Relation, Select, SelectItem, TableRef,
};
use combdb_types::{Column, HiveType};

use crate::binder::Binder;
use crate::{Error, InsertPlan, Result, Target};

#[derive(Clone)]
pub enum Modification {
    Update(Box<ast::Update>),
    Delete(Box<ast::Delete>),
    Merge(Box<ast::Merge>),
}

impl Modification {
    pub fn table(&self) -> &ast::TableName {
        match self {
            Self::Update(update) => &update.table,
            Self::Delete(delete) => &delete.table,
            Self::Merge(merge) => &merge.table,
        }
    }
}

/// What the rows of a branch are.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Insert,
    /// The ids of the rows to delete, in order, with their partitions.
    Delete,
    /// The id of a row that MERGE matched twice, if there is one.
    DoubleMatch,
}

impl Binder<'_> {
    pub(crate) fn modify(
        &mut self,
        modification: Modification,
        target: &Target,
        row_id: &Column,
    ) -> Result<(Vec<Effect>, InsertPlan)> {
        let rewrite = |name: ast::TableName, alias: Option<Ident>| Rewrite {
            target,
            row_id,
            alias: alias.unwrap_or(name.name.clone()),
            name,
            branches: Vec::new(),
        };
        match modification {
            Modification::Update(update) => {
                let mut rewrite = rewrite(update.table, update.alias);
                rewrite.delete(update.filter.clone());
                rewrite.insert_updated(update.assignments, update.filter)?;
                rewrite.plan(self, Vec::new(), None)
            }
            Modification::Delete(delete) => {
                let mut rewrite = rewrite(delete.table, delete.alias);
                rewrite.delete(delete.filter);
                rewrite.plan(self, Vec::new(), None)
            }
            Modification::Merge(mut merge) => {
                expand_stars(&mut merge, target)?;
                let mut rewrite = rewrite(merge.table, merge.alias);
                add_clauses(&mut rewrite, merge.clauses)?;
                rewrite.plan(self, merge.with, Some((merge.source, merge.on)))
            }
        }
    }
}

/// A star gives each of the table's columns the source's column of the same name.
fn expand_stars(merge: &mut ast::Merge, target: &Target) -> Result<()> {
    let source = match &merge.source {
        Relation::Table(table) => table.alias.as_ref().or(Some(&table.name.name)),
        Relation::Subquery { alias, .. } => alias.as_ref(),
        _ => None,
    };
    let all = || {
        let source = source.ok_or_else(|| Error::new("A MERGE with * needs a source that has a name"))?;
        let pair = |column: &Column| (Ident::new(&column.name), field(Expr::Column(source.clone()), &column.name));
        Ok::<Vec<_>, Error>(target.columns.iter().chain(&target.partition_columns).map(pair).collect())
    };
    for clause in &mut merge.clauses {
        match &mut clause.action {
            MergeAction::Update(assignments) if assignments.is_empty() => *assignments = all()?,
            MergeAction::Insert { columns, values } if values.is_empty() => {
                (*columns, *values) = all()?.into_iter().unzip()
            }
            _ => {}
        }
    }
    Ok(())
}

fn add_clauses(rewrite: &mut Rewrite, clauses: Vec<ast::MergeClause>) -> Result<()> {
    let is_matched = call("isnotnull", vec![rewrite.row_id()]);
    // A matched row goes to the first clause whose condition it meets.
    let (mut is_left_over, mut taken) = (vec![is_matched.clone()], Vec::new());
    for ast::MergeClause { condition, action } in clauses {
        let holds = call("istrue", vec![condition.unwrap_or(Expr::Literal(Literal::Boolean(true)))]);
        let applies = Expr::And([is_left_over.clone(), vec![holds.clone()]].concat());
        match action {
            MergeAction::Insert { columns, values } => {
                let is_new = Expr::And(vec![call("isnull", vec![rewrite.row_id()]), holds]);
                rewrite.insert(columns, values, Some(is_new))?;
                continue;
            }
            MergeAction::Update(assignments) => rewrite.insert_updated(assignments, Some(applies.clone()))?,
            MergeAction::Delete => {}
        }
        is_left_over.push(call("not", vec![holds]));
        taken.push(applies);
    }
    if let Some(is_taken) = taken.into_iter().reduce(|first, second| Expr::Or(vec![first, second])) {
        rewrite.delete(Some(is_taken));
        rewrite.refuse_double_matches(is_matched);
    }
    Ok(())
}

struct Rewrite<'a> {
    target: &'a Target,
    row_id: &'a Column,
    name: ast::TableName,
    alias: Ident,
    branches: Vec<(Effect, InsertBranch)>,
}

impl Rewrite<'_> {
    fn all_columns(&self) -> impl Iterator<Item = &Column> {
        self.target.columns.iter().chain(&self.target.partition_columns)
    }

    fn column(&self, name: &str) -> Expr {
        field(Expr::Column(self.alias.clone()), name)
    }

    fn row_id(&self) -> Expr {
        self.column(&self.row_id.name)
    }

    /// A row id is unique only within its partition.
    fn row_key(&self) -> Vec<Expr> {
        let partition = self.target.partition_columns.iter().map(|column| self.column(&column.name));
        [self.row_id()].into_iter().chain(partition).collect()
    }

    fn add(&mut self, effect: Effect, columns: Vec<Ident>, query: Query) {
        let (name, partition) = (self.name.clone(), Vec::new());
        let target = InsertTarget::Table { name, partition, columns, overwrite: false, if_not_exists: false };
        self.branches.push((effect, InsertBranch { target, query }));
    }

    fn delete(&mut self, filter: Option<Expr>) {
        let parts = if let HiveType::Struct(parts) = &self.row_id.ty { &parts[..] } else { &[] };
        let ascending =
            |part: &Column| OrderItem { expr: field(self.row_id(), &part.name), descending: false, nulls_first: None };
        let sort_by = parts.iter().map(ascending).collect();
        self.add(Effect::Delete, Vec::new(), Query { sort_by, ..query(select(self.row_key(), filter)) });
    }

    fn refuse_double_matches(&mut self, is_matched: Expr) {
        let one = Expr::Literal(Literal::Number { text: "1".to_owned(), suffix: ast::NumberSuffix::None });
        let doubles = Select {
            group_by: Some(ast::GroupBy { keys: self.row_key(), grouping: ast::Grouping::Plain }),
            having: Some(call(">", vec![call("count", vec![one.clone()]), one])),
            ..select(self.row_key(), Some(is_matched))
        };
        self.add(Effect::DoubleMatch, Vec::new(), Query { limit: Some(1), ..query(doubles) });
    }

    fn insert_updated(&mut self, assignments: Vec<(Ident, Expr)>, filter: Option<Expr>) -> Result<()> {
        let mut values: Vec<_> = self.all_columns().map(|column| self.column(&column.name)).collect();
        let mut assigned = Vec::new();
        for (name, value) in assignments {
            let refuse = |code, reason| Error::coded(code, format!("{reason}: {name}")).at(name.position);
            let position = self.all_columns().position(|column| column.name == name.name);
            let position = position.ok_or_else(|| refuse(10296, "Invalid target column"))?;
            if position >= self.target.columns.len() {
                return Err(refuse(10292, "Updating values of partition columns is not supported"));
            }
            if self.target.bucket_columns.contains(&name.name) {
                return Err(refuse(10302, "Updating values of bucketing columns is not supported"));
            }
            if assigned.contains(&position) {
                return Err(refuse(10296, "The column is assigned twice"));
            }
            assigned.push(position);
            values[position] = value;
        }
        self.insert(Vec::new(), values, filter)
    }

    fn insert(&mut self, columns: Vec<Ident>, mut values: Vec<Expr>, filter: Option<Expr>) -> Result<()> {
        let defaults = &self.target.defaults;
        let names: Vec<_> = if columns.is_empty() {
            self.all_columns().map(|column| &column.name).collect()
        } else {
            columns.iter().map(|column| &column.name).collect()
        };
        for (value, name) in values.iter_mut().zip(names).filter(|(value, _)| matches!(value, Expr::Default(_))) {
            let default = defaults.iter().find(|(column, _)| column == name).map_or("NULL", |(_, text)| text);
            *value = combdb_hiveql::parse_expression(default)?;
        }
        self.add(Effect::Insert, columns, query(select(values, filter)));
        Ok(())
    }

    fn plan(
        self,
        binder: &mut Binder,
        with: Vec<ast::Cte>,
        source: Option<(Relation, Expr)>,
    ) -> Result<(Vec<Effect>, InsertPlan)> {
        let Self { target, row_id, name, alias, branches } = self;
        let own = Relation::Table(Box::new(TableRef { alias: Some(alias), ..TableRef::new(name) }));
        let from = source.map_or(own.clone(), |(left, on)| {
            Relation::Join(Box::new(ast::Join {
                left,
                right: own,
                kind: JoinKind::Left,
                condition: JoinCondition::On(on),
            }))
        });
        let (effects, branches): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        let of_ids = Target {
            name: target.name.clone(),
            columns: vec![row_id.clone()],
            partition_columns: target.partition_columns.clone(),
            ..Target::default()
        };
        let target_of = |effect: &Effect| Some(if *effect == Effect::Insert { target } else { &of_ids }.clone());
        let targets: Vec<_> = effects.iter().map(target_of).collect();
        Ok((effects, binder.insert(&multi_insert(with, from, branches), &targets)?))
    }
}

/// A lone branch has the source as its own FROM.
fn multi_insert(with: Vec<ast::Cte>, from: Relation, mut branches: Vec<InsertBranch>) -> ast::Insert {
    let mut from = Some(from);
    if let [InsertBranch { query: Query { body: QueryBody::Select(select), .. }, .. }] = branches.as_mut_slice() {
        select.from = from.take();
    }
    ast::Insert { wants_one_file: false, with, from, branches }
}

fn select(items: Vec<Expr>, filter: Option<Expr>) -> Select {
    Select {
        distinct: false,
        items: items.into_iter().map(|expr| SelectItem { expr, aliases: Vec::new() }).collect(),
        transform: None,
        from: None,
        filter,
        group_by: None,
        having: None,
        windows: Vec::new(),
        qualify: None,
        position: ast::Position::default(),
    }
}

fn query(select: Select) -> Query {
    QueryBody::Select(Box::new(select)).into()
}

fn field(base: Expr, name: &str) -> Expr {
    Expr::Field { base: Box::new(base), name: Ident::new(name) }
}

fn call(name: &str, args: Vec<Expr>) -> Expr {
    Expr::call(Ident::new(name), args)
}
