//! Finds the parts of a plan that are the same but for their names, as the uses of one CTE or view are, and has each
//! computed once. Only parts that group or rank rows are shared: a scan or a join is better done where its reader's
//! conditions and keys can narrow it.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{FieldRef, SchemaRef};
use combdb_planner::{Explode, all_of, any_of};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, Result, ScalarValue, TableReference};
use datafusion::logical_expr::{
    Expr, Filter, LogicalPlan, Projection, TableProviderFilterPushDown, TableScan, TableScanBuilder, TableSource, lit,
};
use itertools::Itertools;

use super::estimate::{self, Estimate};
use super::{is_pinned, substituted, unaliased};
use crate::scan::{Spread, UnlistedTable};

/// A shared part, as a table that its readers scan.
pub(crate) struct SharedRows {
    pub number: usize,
    schema: SchemaRef,
    /// The columns that some reader wants. The definition has only these.
    columns: OnceLock<Vec<usize>>,
    definition: OnceLock<LogicalPlan>,
    estimate: OnceLock<Estimate>,
}

impl SharedRows {
    pub fn of(source: &Arc<dyn TableSource>) -> Option<&Self> {
        (source.as_ref() as &dyn Any).downcast_ref()
    }

    /// Once all passes have run on it.
    pub(super) fn define(&self, plan: LogicalPlan) {
        self.definition.get_or_init(|| plan);
    }

    pub(super) fn definition(&self) -> Option<&LogicalPlan> {
        self.definition.get()
    }

    /// Where a column of the table is in the definition.
    pub(super) fn place_of(&self, column: usize) -> Option<usize> {
        self.columns.get()?.binary_search(&column).ok()
    }

    pub(super) fn estimate(&self) -> Option<Estimate> {
        let definition = self.definition()?;
        let Estimate { rows, columns } = self.estimate.get_or_init(|| estimate::of_plan(definition));
        let spread = |column| self.place_of(column).map_or(Spread::unknown(*rows), |place| columns[place]);
        Some(Estimate { rows: *rows, columns: (0..self.schema.fields().len()).map(spread).collect() })
    }

    /// Cuts the plan down to the columns that its readers want, and to rows that they may want. `None` if it has none.
    pub(super) fn narrow<'a>(
        &self,
        plan: LogicalPlan,
        readers: impl Iterator<Item = &'a LogicalPlan>,
    ) -> Result<Option<LogicalPlan>> {
        let mut scans: Vec<TableScan> = Vec::new();
        for reader in readers {
            reader.apply_with_subqueries(|node| {
                if let LogicalPlan::TableScan(scan) = node
                    && Self::of(&scan.source).is_some_and(|source| source.number == self.number)
                {
                    scans.push(scan.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        let all = || (0..self.schema.fields().len()).collect();
        let columns: BTreeSet<usize> =
            scans.iter().flat_map(|scan| scan.projection.clone().unwrap_or_else(all)).collect();
        let (names, mut conditions) = (plan.schema().clone(), Vec::new());
        let own = |place: usize| Expr::from(names.qualified_field(place));
        // Taken column by column, a condition on a key can go further down than the others.
        for &place in &columns {
            let is_on_it =
                |filter: &&Expr| filter.column_refs().iter().all(|it| it.name == *self.schema.field(place).name());
            let wanted = scans.iter().map(|scan| all_of(scan.filters.iter().filter(is_on_it).cloned().collect()));
            let either =
                wanted.collect::<Option<Vec<_>>>().and_then(|wanted| any_of(wanted.into_iter().unique().collect()));
            conditions.extend(either.map(|condition| substituted(condition, |_| Ok(own(place)))).transpose()?);
        }
        let plan = match all_of(conditions) {
            Some(condition) => LogicalPlan::Filter(Filter::try_new(condition, Arc::new(plan))?),
            None => plan,
        };
        let wanted = self.columns.get_or_init(|| columns.into_iter().collect()).iter().copied().map(own).collect();
        Ok(Some(LogicalPlan::Projection(Projection::try_new(wanted, Arc::new(plan))?)).filter(|_| !scans.is_empty()))
    }
}

impl TableSource for SharedRows {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// A reader still applies its own conditions.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match filter.exists(|part| Ok(matches!(part, Expr::ScalarSubquery(_))))? {
            true => Ok(TableProviderFilterPushDown::Unsupported),
            false => Ok(TableProviderFilterPushDown::Inexact),
        };
        filters.iter().map(support).collect()
    }
}

/// The shared parts. Each comes after those that it reads.
pub(super) type Parts = Vec<(Arc<SharedRows>, LogicalPlan)>;

/// Takes the shared parts out of the plan.
pub(super) fn split(plan: LogicalPlan) -> Result<(LogicalPlan, Parts)> {
    let mut costly = 0;
    plan.apply_with_subqueries(|node| {
        costly += usize::from(is_costly(node));
        Ok(TreeNodeRecursion::Continue)
    })?;
    if costly < 2 {
        return Ok((plan, Vec::new()));
    }
    let mut finder = Finder::default();
    let tree = finder.identify(&plan)?;
    finder.kinds[tree.kind].uses = 1;
    // A kind comes after those below it.
    for number in (0..finder.kinds.len()).rev() {
        let kind = &mut finder.kinds[number];
        let (copies, below) = (if kind.is_shared() { 1 } else { kind.uses }, std::mem::take(&mut kind.below));
        below.into_iter().for_each(|below| finder.kinds[below].uses += copies);
    }
    if !finder.kinds.iter().any(Kind::is_shared) {
        return Ok((plan, Vec::new()));
    }
    let plan = finder.rewrite(plan, &tree)?;
    Ok((plan, finder.parts))
}

fn is_costly(node: &LogicalPlan) -> bool {
    matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_))
}

fn only_renames(node: &LogicalPlan) -> bool {
    let LogicalPlan::Projection(Projection { expr, input, .. }) = node else {
        return matches!(node, LogicalPlan::SubqueryAlias(_));
    };
    let is_same = |(value, (table, field)): (&Expr, (Option<&TableReference>, &FieldRef))| {
        unaliased(value)
            .try_as_col()
            .is_some_and(|column| column.relation.as_ref() == table && column.name == *field.name())
    };
    expr.len() == input.schema().fields().len() && expr.iter().zip(input.schema().iter()).all(is_same)
}

/// A node without its names.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    node: Discriminant<LogicalPlan>,
    /// What tells it from others besides the rest.
    detail: Detail,
    expressions: Vec<Expr>,
    inputs: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Detail {
    None,
    Table(usize),
    Join(JoinType),
    IsOuter(bool),
    Keys(usize),
}

/// All nodes of one shape.
struct Kind {
    /// It groups or ranks rows, or passes on only such rows. A join does not count, since its conditions are still above it.
    is_costly: bool,
    /// Its rows may differ from use to use, or have an order that a reader relies on.
    is_unique: bool,
    /// The kinds of its inputs and subqueries.
    below: Vec<usize>,
    /// How often it would be computed.
    uses: usize,
    source: Option<Arc<SharedRows>>,
}

impl Kind {
    fn is_shared(&self) -> bool {
        self.is_costly && !self.is_unique && self.uses > 1
    }
}

/// The kind of a node, and those of its subqueries and inputs.
struct Tree {
    kind: usize,
    /// It only gives other names to its input, and has the same kind.
    is_renaming: bool,
    subqueries: Vec<Tree>,
    inputs: Vec<Tree>,
}

#[derive(Default)]
struct Finder {
    numbers: HashMap<Shape, usize>,
    kinds: Vec<Kind>,
    tables: Vec<Arc<dyn TableSource>>,
    parts: Parts,
}

impl Finder {
    #[recursive::recursive]
    fn identify(&mut self, node: &LogicalPlan) -> Result<Tree> {
        let inputs = node.inputs().into_iter().map(|input| self.identify(input)).collect::<Result<Vec<_>>>()?;
        if let [input] = inputs.as_slice()
            && only_renames(node)
        {
            return Ok(Tree { kind: input.kind, is_renaming: true, subqueries: Vec::new(), inputs });
        }
        let (mut subqueries, mut is_unique) = (Vec::new(), false);
        let names = node.inputs().into_iter().flat_map(|input| input.schema().iter());
        let places: HashMap<_, _> = names.map(|(table, field)| (table, field.name())).zip(0_u32..).collect();
        // HiveQL has no unsigned constants.
        let mut unnamed = |part: Expr| {
            Ok(Transformed::yes(match part {
                Expr::Alias(alias) => *alias.expr,
                Expr::Column(Column { relation, name, .. }) => {
                    let place = places.get(&(relation.as_ref(), &name)).copied();
                    is_unique |= place.is_none();
                    lit(ScalarValue::UInt32(place))
                }
                Expr::ScalarSubquery(query) => {
                    subqueries.push(self.identify(&query.subquery)?);
                    lit(ScalarValue::UInt64(subqueries.last().map(|tree| tree.kind as u64)))
                }
                other => other,
            }))
        };
        let (mut expressions, mut is_volatile) = (Vec::new(), false);
        node.apply_expressions(|expr| {
            is_volatile |= expr.try_as_col().is_none() && is_pinned(expr);
            expressions.push(expr.clone().transform_up(&mut unnamed).data()?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let (detail, below) = (self.detail(node), || inputs.iter().chain(&subqueries).map(|tree| tree.kind));
        let is_unique = is_unique || is_volatile || detail.is_none() || below().any(|kind| self.kinds[kind].is_unique);
        let passes_rows_on = !inputs.is_empty() && !matches!(node, LogicalPlan::Join(_));
        let is_costly =
            is_costly(node) || (passes_rows_on && inputs.iter().all(|input| self.kinds[input.kind].is_costly));
        let shape = |detail| Shape {
            node: discriminant(node),
            detail,
            expressions,
            inputs: inputs.iter().map(|it| it.kind).collect(),
        };
        let next = self.kinds.len();
        let kind =
            detail.filter(|_| !is_unique).map_or(next, |detail| *self.numbers.entry(shape(detail)).or_insert(next));
        if kind == next {
            self.kinds.push(Kind { is_costly, is_unique, below: below().collect(), uses: 0, source: None });
        }
        Ok(Tree { kind, is_renaming: false, subqueries, inputs })
    }

    /// `None` for a node that is never shared.
    fn detail(&mut self, node: &LogicalPlan) -> Option<Detail> {
        Some(match node {
            LogicalPlan::TableScan(scan) if scan.projection.is_none() && scan.fetch.is_none() => {
                fn table(source: &Arc<dyn TableSource>) -> Option<&UnlistedTable> {
                    (source.as_ref() as &dyn Any).downcast_ref()
                }
                let own = table(&scan.source)?;
                Detail::Table(self.tables.iter().position(|known| table(known) == Some(own)).unwrap_or_else(|| {
                    self.tables.push(scan.source.clone());
                    self.tables.len() - 1
                }))
            }
            LogicalPlan::Join(join) if join.on.is_empty() => Detail::Join(join.join_type),
            LogicalPlan::Extension(extension) => {
                let explode = extension.node.as_any().downcast_ref::<Explode>()?;
                explode.function.is_none().then_some(Detail::IsOuter(explode.outer))?
            }
            LogicalPlan::Aggregate(aggregate) => Detail::Keys(aggregate.group_expr.len()),
            LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Window(_) => Detail::None,
            LogicalPlan::Union(_) => Detail::None,
            _ => return None,
        })
    }

    #[recursive::recursive]
    fn rewrite(&mut self, node: LogicalPlan, tree: &Tree) -> Result<LogicalPlan> {
        if tree.is_renaming || !self.kinds[tree.kind].is_shared() {
            return self.rewrite_below(node, tree);
        }
        let names = node.schema().clone();
        let source = match self.kinds[tree.kind].source.clone() {
            Some(source) => source,
            None => {
                let definition = self.rewrite_below(node, tree)?;
                let (columns, estimate, schema) = (OnceLock::new(), OnceLock::new(), names.inner().clone());
                let number = self.parts.len() + 1;
                let source = Arc::new(SharedRows { number, schema, columns, definition: OnceLock::new(), estimate });
                self.parts.push((source.clone(), definition));
                self.kinds[tree.kind].source.insert(source).clone()
            }
        };
        let scan = TableScanBuilder::new(TableReference::bare(format!("result {}", source.number)), source).build()?;
        let columns = scan.projected_schema.columns().into_iter().zip(names.iter());
        let renamed =
            columns.map(|(column, (table, field))| Expr::from(column).alias_qualified(table.cloned(), field.name()));
        Projection::try_new(renamed.collect(), Arc::new(LogicalPlan::TableScan(scan))).map(LogicalPlan::Projection)
    }

    fn rewrite_below(&mut self, mut node: LogicalPlan, tree: &Tree) -> Result<LogicalPlan> {
        let (mut subqueries, mut inputs) = (tree.subqueries.iter(), tree.inputs.iter());
        if !tree.subqueries.is_empty() {
            let mut rewrite = |part| match (part, subqueries.as_slice()) {
                (Expr::ScalarSubquery(query), [tree, ..]) => {
                    subqueries.next();
                    let plan = self.rewrite(LogicalPlan::clone(&query.subquery), tree)?;
                    Ok(Transformed::yes(Expr::ScalarSubquery(query.with_plan(Arc::new(plan)))))
                }
                (other, _) => Ok(Transformed::no(other)),
            };
            node = node.map_expressions(|expr| expr.transform_up(&mut rewrite)).data()?;
        }
        let rewrite = |input| match inputs.next() {
            Some(tree) => self.rewrite(input, tree).map(Transformed::yes),
            None => Ok(Transformed::no(input)),
        };
        node.map_children(rewrite).data()
    }
}
