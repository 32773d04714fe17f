//! Our functions travel as their recipes, and DataFusion's by their names.

use std::sync::{Arc, LazyLock};

use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Schema};
use combdb_functions::{Aggregator, Recipe};
use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::execution::{SessionStateDefaults, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::Blob;
use crate::Error;
use crate::operators::Plan;
use crate::run::cluster::PlanResult;

#[derive(Debug)]
pub(super) struct Functions;

fn write(recipe: Option<&Recipe>, out: &mut Vec<u8>) -> PlanResult<()> {
    let Some(recipe) = recipe else { return Ok(()) };
    Ok(serde_json::to_writer(out, &recipe.map_constants(Blob::of_value)?).map_err(Error::execution)?)
}

fn read(bytes: &[u8]) -> PlanResult<Recipe> {
    serde_json::from_slice::<Recipe<Blob>>(bytes).map_err(Error::execution)?.map_constants(Blob::value)
}

fn named<T>(functions: &[Arc<T>], name_of: fn(&T) -> &str, name: &str) -> PlanResult<Arc<T>> {
    let found = functions.iter().find(|function| name_of(function) == name);
    found.cloned().ok_or_else(|| internal_datafusion_err!("an executor has no function {name}"))
}

impl PhysicalExtensionCodec for Functions {
    fn try_encode(&self, node: Plan, _: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> PlanResult<()> {
        internal_err!("{} cannot run on a cluster", node.name())
    }

    fn try_decode(
        &self,
        _: &[u8],
        _: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Plan> {
        internal_err!("a task has a node of an unknown kind")
    }

    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> PlanResult<()> {
        write(Recipe::of_scalar(function), out)
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> PlanResult<Arc<ScalarUDF>> {
        if bytes.is_empty() {
            named(std::slice::from_ref(&combdb_planner::ENSURE), ScalarUDF::name, name)
        } else {
            Ok(read(bytes)?.scalar()?)
        }
    }
}

/// An aggregate, with its types.
#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    name: String,
    /// Empty for one of DataFusion's.
    recipe: String,
    /// Those of the arguments, and then that of the result.
    types: Blob,
    is_distinct: bool,
    /// Whether each sort key descends, and has its NULLs first.
    order: Vec<(bool, bool)>,
}

impl Call {
    pub fn of(Aggregator { function, arguments, result, is_distinct, order, .. }: &Aggregator) -> PlanResult<Self> {
        let mut recipe = Vec::new();
        write(Recipe::of_aggregate(function), &mut recipe)?;
        let fields: Vec<_> = arguments.iter().chain([result]).map(|ty| Field::new("value", ty.clone(), true)).collect();
        let order = order.iter().map(|key| (key.descending, key.nulls_first)).collect();
        let (name, recipe) = (function.name().to_owned(), String::from_utf8(recipe).map_err(Error::execution)?);
        Ok(Self { name, recipe, types: Blob::of_schema(&Schema::new(fields))?, is_distinct: *is_distinct, order })
    }

    pub fn aggregator(&self) -> PlanResult<Aggregator> {
        static NATIVE: LazyLock<Vec<Arc<AggregateUDF>>> =
            LazyLock::new(SessionStateDefaults::default_aggregate_functions);
        let function = match self.recipe.as_bytes() {
            [] => named(&NATIVE, AggregateUDF::name, &self.name)?,
            recipe => read(recipe)?.aggregate()?,
        };
        let mut types: Vec<_> = self.types.schema()?.fields().iter().map(|field| field.data_type().clone()).collect();
        let result = types.pop().unwrap_or(DataType::Null);
        let order =
            self.order.iter().map(|&(descending, nulls_first)| SortOptions::new(descending, nulls_first)).collect();
        Ok(Aggregator::new(function, types, result, self.is_distinct, order)?)
    }
}
