//! Functions that take lambdas.
//!
//! A lambda's body lives inside its function's kernel, where no pass of the optimiser can reach it. What it uses of
//! the row becomes further arguments of the call, which the passes treat as any others.

mod body;
mod kernels;
pub(crate) mod postfix;
mod runs;

use combdb_types::HiveType;
use datafusion_expr::Expr;
use serde::{Deserialize, Serialize};

use self::body::Body;
use super::spark::map::key_and_value;
use crate::call::Call;
use crate::error::bail;
use crate::recipe::Origin;
use crate::registry::{self, define};
use crate::{Environment, Error, Result, Typed, cast, rules};

define! { Scalar:
    "transform", "transform(array, x -> value), transform(array, (x, i) -> value)",
        "The value for each element x, whose position from 0 is i." => needs_lambda;
    "filter", "filter(array, x -> test), filter(array, (x, i) -> test)", "The elements for which the test holds." => needs_lambda;
    "exists", "exists(array, x -> test)", "The OR of the tests of all elements; false if there are none." => needs_lambda;
    "forall", "forall(array, x -> test)", "The AND of the tests of all elements; true if there are none." => needs_lambda;
    "aggregate" | "reduce", "aggregate(array, start, (state, x) -> next[, state -> result])",
        "The state after the last element. It keeps the type of start." => needs_lambda;
    "zip_with", "zip_with(a, b, (x, y) -> value)",
        "The value for each pair of elements. The shorter array is filled with NULLs." => needs_lambda;
    "array_sort", "array_sort(array[, (a, b) -> order])",
        "The elements in ascending order, NULLs last. Or a comes before b where order is negative; it must not be NULL."
        => super::spark::array::sort_nulls_last;
    "map_filter", "map_filter(map, (key, value) -> test)", "The entries for which the test holds." => needs_lambda;
    "transform_keys", "transform_keys(map, (key, value) -> new_key)", "The map with new keys." => needs_lambda;
    "transform_values", "transform_values(map, (key, value) -> new_value)", "The map with new values." => needs_lambda;
    "map_zip_with", "map_zip_with(a, b, (key, x, y) -> value)",
        "A map of the keys of both maps. x or y is NULL where its map lacks the key." => needs_lambda;
}

fn needs_lambda(call: Call) -> Result<Typed> {
    bail!("needs a lambda; the usage is {}", registry::find(&call.name)?.usage)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Form {
    Transform,
    Filter,
    Exists,
    ForAll,
    Aggregate,
    ZipWith,
    Sort,
    MapFilter,
    TransformKeys,
    TransformValues,
    MapZipWith,
}

impl Form {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "transform" => Self::Transform,
            "filter" => Self::Filter,
            "exists" => Self::Exists,
            "forall" => Self::ForAll,
            "aggregate" => Self::Aggregate,
            "zip_with" => Self::ZipWith,
            "array_sort" => Self::Sort,
            "map_filter" => Self::MapFilter,
            "transform_keys" => Self::TransformKeys,
            "transform_values" => Self::TransformValues,
            "map_zip_with" => Self::MapZipWith,
            _ => return None,
        })
    }

    /// How many of its first arguments are arrays or maps whose elements the lambda is given.
    fn collections(self) -> usize {
        if matches!(self, Self::ZipWith | Self::MapZipWith) { 2 } else { 1 }
    }

    /// How many arguments come before the lambdas.
    fn values(self) -> usize {
        if self == Self::Aggregate { 2 } else { self.collections() }
    }
}

/// A call with lambdas that is being bound. For each lambda in turn, the planner asks for
/// [the types of its parameters](Self::parameter_types), binds its body, and [adds](Self::add) it.
pub struct LambdaCall<'a> {
    form: Form,
    name: &'static str,
    /// The values, and then what the bodies use of the row.
    arguments: Vec<Typed>,
    /// Of all the parameters that the first lambda may have.
    parameters: Vec<HiveType>,
    bodies: Vec<Typed>,
    environment: &'a Environment,
}

impl<'a> LambdaCall<'a> {
    /// `values` are the arguments that come before the lambdas.
    pub fn new(name: &str, values: Vec<Typed>, lambdas: usize, environment: &'a Environment) -> Result<Self> {
        let function = registry::find(name)?;
        let Some(form) = Form::named(function.name) else { bail!("{name} does not take a lambda") };
        if values.len() != form.values() || !(lambdas == 1 || lambdas == 2 && form == Form::Aggregate) {
            bail!("{name}: wrong number of arguments; the usage is {}", function.usage);
        }
        let mut call = Call::new(Origin::of_lambdas(form, &values, &[])?, function.name, values, environment);
        let parameters = first_parameters(form, &mut call).map_err(|cause| cause.within(name))?;
        Ok(Self { form, name: function.name, arguments: call.arguments, parameters, bodies: vec![], environment })
    }

    /// For the next lambda, which names `count` parameters.
    pub fn parameter_types(&self, count: usize) -> Result<Vec<HiveType>> {
        let most = if self.bodies.is_empty() { self.parameters.len() } else { 1 };
        let least = if matches!(self.form, Form::Transform | Form::Filter) { 1 } else { most };
        if !(least..=most).contains(&count) {
            let usage = registry::find(self.name)?.usage;
            bail!("{}: wrong number of parameters ({count}) in a lambda; the usage is {usage}", self.name);
        }
        Ok(self.parameters[..count].to_vec())
    }

    /// `parameters` are the columns that stand for them in `body`.
    pub fn add(&mut self, parameters: &[Expr], body: Typed) -> Result<()> {
        let ty = self.body_type(&body.ty).map_err(|cause| cause.within(self.name))?;
        let body = cast(body, &ty, self.environment)?;
        let closed = body::close(body.expr, parameters, &mut self.arguments, self.form.values())?;
        self.bodies.push(Typed::new(closed, ty));
        Ok(())
    }

    /// The type to which the next lambda's result is converted.
    fn body_type(&self, ty: &HiveType) -> Result<HiveType> {
        let wanted = match self.form {
            Form::Filter | Form::Exists | Form::ForAll | Form::MapFilter => HiveType::Boolean,
            Form::Sort if ty.is_integer() => HiveType::BigInt,
            Form::Sort => bail!("the lambda must give an integer, not {ty}"),
            Form::Aggregate if self.bodies.is_empty() => {
                let state = &self.parameters[0];
                if rules::common_type(state, ty).as_ref() != Some(state) {
                    bail!("the lambda gives {ty}, but the start is {state}; cast one to the other's type");
                }
                return Ok(state.clone());
            }
            Form::TransformKeys if !ty.is_primitive() => bail!("a key must be of a primitive type, not {ty}"),
            _ if *ty == HiveType::Void => HiveType::String,
            _ => ty.clone(),
        };
        if !rules::converts_implicitly(ty, &wanted) {
            bail!("the lambda must give {wanted}, not {ty}");
        }
        Ok(wanted)
    }

    pub fn finish(self) -> Result<Typed> {
        let given = self.bodies.last().map(|body| body.ty.clone()).ok_or_else(|| Error("no lambda".into()))?;
        let result = match self.form {
            Form::Transform | Form::ZipWith => HiveType::array(given),
            Form::Filter | Form::Sort | Form::MapFilter => self.arguments[0].ty.clone(),
            Form::Exists | Form::ForAll | Form::Aggregate => given,
            Form::TransformKeys => HiveType::map(given, self.parameters[1].clone()),
            Form::TransformValues | Form::MapZipWith => HiveType::map(self.parameters[0].clone(), given),
        };
        let bodies = self.bodies.into_iter().map(|body| body.expr).collect();
        kernel(self.form, self.name, self.arguments, bodies, result, self.environment)
    }
}

/// Checks and converts the values.
fn first_parameters(form: Form, call: &mut Call) -> Result<Vec<HiveType>> {
    Ok(match form {
        Form::Transform | Form::Filter => vec![call.element(0)?, HiveType::Int],
        Form::Exists | Form::ForAll => vec![call.element(0)?],
        Form::Aggregate => vec![call.ty(1)?, call.element(0)?],
        Form::ZipWith => vec![call.element(0)?, call.element(1)?],
        Form::Sort => vec![call.element(0)?; 2],
        Form::MapFilter | Form::TransformKeys | Form::TransformValues => key_and_value(call, 0)?.into(),
        Form::MapZipWith => {
            let [[left_key, left], [right_key, right]] = [key_and_value(call, 0)?, key_and_value(call, 1)?];
            let Some(key) = rules::common_type(&left_key, &right_key) else {
                bail!("the keys {left_key} and {right_key} have no common type")
            };
            call.convert(0, &HiveType::map(key.clone(), left.clone()))?;
            call.convert(1, &HiveType::map(key.clone(), right.clone()))?;
            vec![key, left, right]
        }
    })
}

/// The call, from bodies that are already closed. A recipe is bound again from here.
pub(crate) fn kernel(
    form: Form,
    name: &str,
    arguments: Vec<Typed>,
    bodies: Vec<Expr>,
    result: HiveType,
    environment: &Environment,
) -> Result<Typed> {
    let call = Call::new(Origin::of_lambdas(form, &arguments, &bodies)?, name.to_owned(), arguments, environment);
    let (ty, last_key_wins) = (result.clone(), environment.last_map_key_wins);
    Ok(call.with_lambdas(result, bodies.clone(), move |operands, rows| {
        runs::in_runs(form, operands, rows, |operands, rows| {
            let values = operands[..form.values()].iter().map(|value| value.expanded(rows));
            let mut bodies: Vec<_> = bodies.iter().map(|body| Body::new(body, operands)).collect();
            kernels::evaluate(form, &values.collect::<Result<Vec<_>>>()?, &mut bodies, &ty, last_key_wins)
        })
    }))
}
