//! UPDATE, DELETE and MERGE. Each becomes a multi-insert whose branches yield the ids of rows to delete and rows to add.

use combdb_hiveql::ast::{
    self, Call, Expr, Ident, InsertBranch, InsertTarget, JoinCondition, JoinKind, Literal, MergeAction, OrderItem,
    Query, QueryBody, Relation, Select, SelectItem, TableRef,
};
use combdb_metastore::{Field, Table};
use combdb_planner::{InsertPlan, Target};

use super::insert::{run_shared_source, target};
use crate::session::Context;
use crate::table::acid::row_id_column;
use crate::table::{Layout, Mode};
use crate::{Error, Outcome, Result};

/// The table, what each branch's rows are for, and the branches. A branch with no mode yields the rows that MERGE
/// matched twice.
pub(super) type Plan = (Table, Vec<Option<Mode>>, InsertPlan);

pub(super) fn run<S>(
    context: &mut Context,
    name: ast::TableName,
    statement: S,
    plan: fn(&Context, S) -> Result<Plan>,
) -> Result<Outcome> {
    context.transaction.lock_for_write(&[context.qualify(&name)])?;
    let (table, modes, plan) = plan(context, statement)?;
    let (runner, mut writes) = (context.runner(), context.writes());
    for (mode, rows) in modes.into_iter().zip(run_shared_source(context, plan)?) {
        if let Some(mode) = mode {
            writes.add_to_table(&table, rows, Vec::new(), mode)?;
        } else if runner.rows(runner.prepare(rows.plan)?).next().transpose()?.is_some() {
            return Err(Error::execution(format!(
                "Cardinality Violation in Merge statement: a row of {} matches more than one row of the source",
                table.name
            )));
        }
    }
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

pub(super) fn update(context: &Context, update: ast::Update) -> Result<Plan> {
    let ast::Update { table, alias, assignments, filter } = update;
    let mut rewrite = Rewrite::new(context, table, alias)?;
    rewrite.delete(filter.clone());
    rewrite.insert_updated(assignments, filter)?;
    rewrite.plan(context, Vec::new(), None)
}

pub(super) fn delete(context: &Context, delete: ast::Delete) -> Result<Plan> {
    let ast::Delete { table, alias, filter } = delete;
    let mut rewrite = Rewrite::new(context, table, alias)?;
    rewrite.delete(filter);
    rewrite.plan(context, Vec::new(), None)
}

pub(super) fn merge(context: &Context, merge: ast::Merge) -> Result<Plan> {
    let ast::Merge { with, table, alias, source, on, clauses } = merge;
    let mut rewrite = Rewrite::new(context, table, alias)?;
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
    rewrite.plan(context, with, Some((source, on)))
}

struct Rewrite {
    table: Table,
    name: ast::TableName,
    alias: Ident,
    branches: Vec<(Option<Mode>, InsertBranch)>,
}

impl Rewrite {
    fn new(context: &Context, name: ast::TableName, alias: Option<Ident>) -> Result<Self> {
        let table = context.table(&name)?;
        if Layout::of(&table) != Layout::Acid {
            let message = format!(
                "Attempt to do update or delete on table {} that is not transactional: it must be STORED AS ORC with \
                 TBLPROPERTIES ('transactional'='true'), and not insert-only",
                table.name
            );
            return Err(Error::semantic(message).with_code(10297).at(name.name.position));
        }
        Ok(Self { table, alias: alias.unwrap_or(name.name.clone()), name, branches: Vec::new() })
    }

    fn column(&self, name: &str) -> Expr {
        field(Expr::Column(self.alias.clone()), name)
    }

    fn row_id(&self) -> Expr {
        self.column(&row_id_column().name)
    }

    /// A row id is unique only within its partition.
    fn row_key(&self) -> Vec<Expr> {
        let partition = self.table.partition_columns.iter().map(|column| self.column(&column.name));
        [self.row_id()].into_iter().chain(partition).collect()
    }

    fn add(&mut self, mode: Option<Mode>, columns: Vec<Ident>, query: Query) {
        let (name, partition) = (self.name.clone(), Vec::new());
        let target = InsertTarget::Table { name, partition, columns, overwrite: false, if_not_exists: false };
        self.branches.push((mode, InsertBranch { target, query }));
    }

    fn delete(&mut self, filter: Option<Expr>) {
        let ascending = |part| OrderItem { expr: field(self.row_id(), part), descending: false, nulls_first: None };
        let sort_by = ["writeid", "bucketid", "rowid"].map(ascending).into();
        self.add(Some(Mode::Delete), Vec::new(), Query { sort_by, ..query(select(self.row_key(), filter)) });
    }

    fn refuse_double_matches(&mut self, is_matched: Expr) {
        let one = Expr::Literal(Literal::Number { text: "1".to_owned(), suffix: ast::NumberSuffix::None });
        let doubles = Select {
            group_by: Some(ast::GroupBy { keys: self.row_key(), grouping: ast::Grouping::Plain }),
            having: Some(call(">", vec![call("count", vec![one.clone()]), one])),
            ..select(self.row_key(), Some(is_matched))
        };
        self.add(None, Vec::new(), Query { limit: Some(1), ..query(doubles) });
    }

    fn insert_updated(&mut self, assignments: Vec<(Ident, Expr)>, filter: Option<Expr>) -> Result<()> {
        let mut values: Vec<_> = self.table.fields().map(|column| self.column(&column.name)).collect();
        let mut assigned = Vec::new();
        for (name, value) in assignments {
            let refuse = |code, reason| Error::semantic(format!("{reason}: {name}")).with_code(code).at(name.position);
            let position = self.table.fields().position(|column| column.name == name.name);
            let position = position.ok_or_else(|| refuse(10296, "Invalid target column"))?;
            if position >= self.table.storage.columns.len() {
                return Err(refuse(10292, "Updating values of partition columns is not supported"));
            }
            if self.table.storage.buckets.as_ref().is_some_and(|buckets| buckets.columns.contains(&name.name)) {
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
        let defaults = target(&self.table).defaults;
        let names: Vec<_> = match columns.is_empty() {
            true => self.table.fields().map(|column| &column.name).collect(),
            false => columns.iter().map(|column| &column.name).collect(),
        };
        for (value, name) in values.iter_mut().zip(names).filter(|(value, _)| matches!(value, Expr::Default(_))) {
            let default = defaults.iter().find(|(column, _)| column == name).map_or("NULL", |(_, text)| text);
            *value = combdb_hiveql::parse_expression(default)?;
        }
        self.add(Some(Mode::Append), columns, query(select(values, filter)));
        Ok(())
    }

    fn plan(self, context: &Context, with: Vec<ast::Cte>, source: Option<(Relation, Expr)>) -> Result<Plan> {
        let Self { table, name, alias, branches } = self;
        let own =
            Relation::Table(Box::new(TableRef { name, properties: Vec::new(), sample: None, alias: Some(alias) }));
        let from = source.map_or(own.clone(), |(left, on)| {
            Relation::Join(Box::new(ast::Join {
                left,
                right: own,
                kind: JoinKind::Left,
                condition: JoinCondition::On(on),
            }))
        });
        let (modes, branches): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        let of_ids = Target {
            name: table.name.to_string(),
            columns: vec![row_id_column()],
            partition_columns: table.partition_columns.iter().map(Field::column).collect(),
            ..Target::default()
        };
        let target = |mode| Some(if mode == Some(Mode::Append) { target(&table) } else { of_ids.clone() });
        let targets: Vec<_> = modes.iter().copied().map(target).collect();
        let insert = multi_insert(with, from, branches);
        let plan = context.plan(|planner| planner.insert(&insert, &targets))?;
        Ok((table, modes, plan))
    }
}

/// A lone branch has the source as its own FROM.
fn multi_insert(with: Vec<ast::Cte>, from: Relation, mut branches: Vec<InsertBranch>) -> ast::Insert {
    let mut from = Some(from);
    if let [InsertBranch { query: Query { body: QueryBody::Select(select), .. }, .. }] = branches.as_mut_slice() {
        select.from = from.take();
    }
    ast::Insert { with, from, branches }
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
    let name = Ident::new(name);
    Expr::Call(Box::new(Call {
        name,
        args,
        distinct: false,
        ignore_nulls: false,
        within_group: Vec::new(),
        over: None,
    }))
}
