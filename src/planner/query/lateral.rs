//! Table functions, in LATERAL VIEW and in the select list.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use combdb_functions::{self as functions, Callee, Kind, Typed};
use combdb_hiveql::ast::{Call, Ident, LateralView};
use combdb_hiveql::parse_query;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::{DFSchema, DFSchemaRef, ScalarValue, internal_err};
use datafusion_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::expr::call::refuse_modifiers;
use crate::query::select::Item;
use crate::relation::{Arrangement, Field, PlanColumn, Qualifier, Relation, qualify};
use crate::{Error, OutputColumn, Result, nodes};

impl Binder<'_> {
    pub(crate) fn lateral_view(&mut self, view: &LateralView) -> Result<Relation> {
        let LateralView { input, outer, call, alias, columns } = view;
        let Relation { plan, fields, arrangement } = self.relation(input)?;
        let mut block = Block::new(fields.as_slice().into());
        let rows = self.table_function(call, &mut block, Place::row("LATERAL VIEW"))?;
        let plan = self.provide(plan, [&rows.expr], &block)?;
        let (plan, mut generated) = self.generate(plan, &arrangement, rows, *outer, call, columns)?;
        qualify(&mut generated, Some(Qualifier { database: None, name: alias.name.clone() }));
        Ok(Relation { plan, fields: [fields, generated].concat(), arrangement })
    }

    /// `SELECT f(...) AS (aliases)`. The field of `input` that has no name is the function's array of rows.
    pub(crate) fn select_generated(
        &mut self,
        input: Relation,
        call: &Call,
        aliases: &[Ident],
        distinct: bool,
    ) -> Result<Relation> {
        let mut fields = input.fields;
        let at = fields.iter().position(|field| field.name.is_empty());
        let at = at.ok_or_else(|| Error::new("A table function has no input"))?;
        let mut rows = fields[at].typed();
        let plan = without_generator(input.plan, &mut rows.expr)?;
        let (plan, generated) = self.generate(plan, &input.arrangement, rows, false, call, aliases)?;
        fields.splice(at..=at, generated);
        let arrangement = if distinct { Arrangement::default() } else { input.arrangement };
        self.project(plan, fields.iter().map(Item::from).collect(), arrangement, distinct)
    }

    /// Binds the call as an array that holds its rows.
    pub(crate) fn table_function(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let Ident { name, position } = &call.name;
        if self.function_kind(name).map_err(|error| error.at(*position))? != Kind::Table {
            return Err(Error::new(format!("LATERAL VIEW needs a table function, and {name} is not one")).at(*position));
        }
        refuse_modifiers(call)?;
        let arguments = self.arguments(call, block, place)?;
        let name = match self.callee(name)? {
            Callee::Java(class) => {
                let rows = functions::java_generator(&class, arguments, self.environment());
                return rows.map_err(|error| Error::wrong_arguments(error).at(*position));
            }
            Callee::Builtin(function) => function.name,
            Callee::RowSequence => name,
        };
        if let ("get_sql_schema", [query]) = (name, &arguments[..])
            && let Some(Some(text)) = query.constant().and_then(ScalarValue::try_as_str)
        {
            return self.sql_schema(text).map_err(|error| error.within("get_sql_schema").at(*position));
        }
        let rows = functions::table_function(name, arguments, self.environment());
        rows.map_err(|error| Error::wrong_arguments(error).at(*position))
    }

    fn sql_schema(&mut self, text: &str) -> Result<Typed> {
        let query = parse_query(text)?;
        let relation = self.expand_stored(&self.environment().database, |binder| binder.query(&query))?;
        let row = |field: &Field| {
            let OutputColumn { label, ty, .. } = field.output(self.options.qualified_labels);
            self.apply("named_struct", ["col_name", &label, "col_type", &ty.to_string()].map(Typed::string).into())
        };
        self.apply("array", relation.fields.iter().map(row).collect::<Result<_>>()?)
    }

    fn generate(
        &mut self,
        plan: LogicalPlan,
        arrangement: &Arrangement,
        rows: Typed,
        outer: bool,
        call: &Call,
        aliases: &[Ident],
    ) -> Result<(LogicalPlan, Vec<Field>)> {
        let name = &call.name;
        let HiveType::Array(row_type) = rows.ty else { return Err(Error::new(format!("{name} yields no rows"))) };
        let HiveType::Struct(columns) = &*row_type else { return Err(Error::new(format!("{name} yields no columns"))) };
        if !aliases.is_empty() && aliases.len() != columns.len() {
            let message = format!(
                "The number of aliases supplied in the AS clause does not match the number of columns output by the \
                 UDTF: expected {} aliases but got {}",
                columns.len(),
                aliases.len()
            );
            return Err(Error::coded(10083, message).at(name.position));
        }
        let row = self.fresh(&name.name);
        let (plan, read, function) = match functions::generator_of(&rows.expr) {
            Some((function, arguments)) => (arrangement.sort_as_seen(plan), arguments, Some(function)),
            None => (plan, rows.expr, None),
        };
        let plan = nodes::extend(plan, vec![read.alias(&row.name)])?;
        let plan =
            LogicalPlan::Extension(Extension { node: Arc::new(Explode::new(plan, row.clone(), outer, function)?) });

        let (mut fields, mut computed) = (vec![], vec![]);
        for (index, column) in columns.iter().enumerate() {
            let value = functions::field(Typed::new(row.clone().into(), (*row_type).clone()), &column.name)?;
            let name = aliases.get(index).map_or_else(|| column.name.to_lowercase(), |alias| alias.name.clone());
            fields.push(Field::new(&name, self.column_for(&name, value.expr, &mut computed), value.ty));
        }
        Ok((nodes::extend(plan, computed)?, fields))
    }
}

/// A Java table function makes no array. If the select list has put one in the column `rows`, that column gets its arguments
/// instead, and `rows` becomes the call on them.
fn without_generator(plan: LogicalPlan, rows: &mut Expr) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(projection) = &plan else { return Ok(plan) };
    let mut exprs = projection.expr.clone();
    for expr in &mut exprs {
        if let Expr::Alias(alias) = expr
            && let Some((_, arguments)) = functions::generator_of(&alias.expr)
            && let Expr::ScalarFunction(call) = std::mem::replace(&mut *alias.expr, arguments)
        {
            *rows = call.func.call(vec![rows.clone()]);
            return nodes::project(projection.input.as_ref().clone(), exprs);
        }
    }
    Ok(plan)
}

/// Repeats each row for every element of an array, and puts the element in the array's place.
///
/// DataFusion's own `Unnest` node claims that its input's keys stay unique, so a later DISTINCT or GROUP BY is lost.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Explode {
    input: LogicalPlan,
    array: PlanColumn,
    /// Where the array is, in the input and in the output.
    pub index: usize,
    /// A row whose array is NULL or empty is kept, with a NULL element.
    pub outer: bool,
    /// With one, the elements are its rows, and the column holds its arguments as [`functions::generator_of`] gives them.
    pub function: Option<Arc<combdb_java::Call>>,
    schema: DFSchemaRef,
}

impl Explode {
    fn new(
        input: LogicalPlan,
        array: PlanColumn,
        outer: bool,
        function: Option<Arc<combdb_java::Call>>,
    ) -> datafusion_common::Result<Self> {
        let index = input.schema().index_of_column(&array)?;
        let mut fields: Vec<_> =
            input.schema().iter().map(|(table, field)| (table.cloned(), Arc::clone(field))).collect();
        let element = match (&function, input.schema().field(index).data_type()) {
            (Some(function), _) => arrow_type(&function.result),
            (None, DataType::List(element)) => element.data_type().clone(),
            (None, _) => return internal_err!("{array} is not an array"),
        };
        fields[index].1 = Arc::new(arrow::datatypes::Field::new(&array.name, element, true));
        let schema = Arc::new(DFSchema::new_with_metadata(fields, HashMap::new())?);
        Ok(Self { input, array, index, outer, function, schema })
    }
}

impl PartialOrd for Explode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (&self.input, &self.array, self.outer).partial_cmp(&(&other.input, &other.array, other.outer))
    }
}

impl UserDefinedLogicalNodeCore for Explode {
    fn name(&self) -> &str {
        "Explode"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        vec![self.array.clone().into()]
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        HashSet::from([self.array.name.clone()])
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![output_columns.to_vec()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Explode: {}{}", self.array, if self.outer { " OUTER" } else { "" })
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> datafusion_common::Result<Self> {
        let Some(input) = inputs.pop() else { return internal_err!("Explode has one input") };
        Self::new(input, self.array.clone(), self.outer, self.function.clone())
    }
}
