//! A kernel is a closure, so another process has to bind it again. It does so from the call that made it.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::new_null_array;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::ScalarValue;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{AggregateUDF, Expr, ScalarUDF, WindowFrame, WindowFunctionDefinition, ident};
use serde::{Deserialize, Serialize};

use crate::aggregate::Folding;
use crate::call::Call;
use crate::error::bail;
use crate::kernel::Builtin;
use crate::scalar::lambda::postfix::Postfix;
use crate::scalar::lambda::{self, Form};
use crate::{BucketingVersion, Environment, Kind, Over, Result, Typed, registry};

/// Which of this crate's public functions was called, and with what besides its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Entry {
    Named {
        name: Cow<'static, str>,
        distinct: bool,
        is_windowed: bool,
    },
    Cast(HiveType),
    Field(String),
    JavaText,
    Canonical,
    SortForm {
        nulls_are_least: bool,
    },
    Bucket(u32, BucketingVersion),
    SortBytes(Vec<(bool, bool)>),
    Lambdas(Form),
    RowSequence,
    /// It needs its session's JVM, so it cannot be bound again.
    Java,
}

impl Entry {
    pub fn named(name: &'static str) -> Self {
        Self::Named { name: name.into(), distinct: false, is_windowed: false }
    }
}

/// A call, with the type of each argument and the value of each constant one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin<C = ScalarValue> {
    entry: Entry,
    arguments: Vec<(HiveType, Option<C>)>,
    lambdas: Vec<Postfix<C>>,
}

impl Origin {
    pub fn new<'a>(entry: Entry, arguments: impl IntoIterator<Item = &'a Typed>) -> Arc<Self> {
        let arguments = arguments.into_iter().map(|argument| (argument.ty.clone(), argument.constant().cloned()));
        Arc::new(Self { entry, arguments: arguments.collect(), lambdas: vec![] })
    }

    pub fn of_lambdas(form: Form, arguments: &[Typed], bodies: &[Expr]) -> Result<Arc<Self>> {
        let lambdas = bodies.iter().map(Postfix::of).collect::<Result<_>>()?;
        Ok(Arc::new(Self { lambdas, ..Arc::unwrap_or_clone(Self::new(Entry::Lambdas(form), arguments)) }))
    }
}

/// Tells a kernel or a fold from the others of its call, and from those of other calls but for their constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub name: String,
    pub arguments: Vec<HiveType>,
    pub result: HiveType,
    pub environment: Environment,
}

/// One of this crate's own functions, as plain data. `C` is how its constants are held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe<C = ScalarValue> {
    origin: Arc<Origin<C>>,
    pub(crate) binding: Binding,
}

impl<C> Recipe<C> {
    pub fn map_constants<D, E>(&self, convert: impl Fn(&C) -> Result<D, E>) -> Result<Recipe<D>, E> {
        let argument =
            |(ty, value): &(HiveType, Option<C>)| Ok((ty.clone(), value.as_ref().map(&convert).transpose()?));
        let arguments = self.origin.arguments.iter().map(argument).collect::<Result<_, E>>()?;
        let lambdas = self.origin.lambdas.iter().map(|body| body.map_constants(&convert)).collect::<Result<_, E>>()?;
        let origin = Arc::new(Origin { entry: self.origin.entry.clone(), arguments, lambdas });
        Ok(Recipe { origin, binding: self.binding.clone() })
    }
}

impl Recipe {
    /// For what computes `result` from the call's arguments as they now are.
    pub(crate) fn new(call: &Call, result: HiveType) -> Self {
        let arguments = call.arguments.iter().map(|argument| argument.ty.clone()).collect();
        let binding = Binding { name: call.name.to_string(), arguments, result, environment: call.environment.clone() };
        Self { origin: call.origin.clone(), binding }
    }

    /// `None` if the function is not this crate's.
    pub fn of_scalar(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref::<Builtin>().map(|builtin| &builtin.recipe)
    }

    /// `None` if the function is not this crate's.
    pub fn of_aggregate(function: &AggregateUDF) -> Option<&Self> {
        function.inner().downcast_ref::<Folding>().map(|folding| &folding.recipe)
    }

    pub fn scalar(&self) -> Result<Arc<ScalarUDF>> {
        self.find(|expr| match expr {
            Expr::ScalarFunction(call) if Self::of_scalar(&call.func) == Some(self) => Some(call.func.clone()),
            _ => None,
        })
    }

    pub fn aggregate(&self) -> Result<Arc<AggregateUDF>> {
        self.find(|expr| aggregate_of(expr).filter(|function| Self::of_aggregate(function) == Some(self)).cloned())
    }

    fn find<T>(&self, pick: impl Fn(&Expr) -> Option<T>) -> Result<T> {
        // A binder may choose another kernel for an argument that cannot be evaluated twice.
        for is_volatile in [false, true] {
            let mut found = None;
            self.replay(is_volatile)?.expr.apply(|expr| {
                found = pick(expr);
                Ok(if found.is_some() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
            })?;
            if let Some(found) = found {
                return Ok(found);
            }
        }
        bail!("the function '{}' is not part of this build of combdb", self.binding.name)
    }

    /// Binds the call again, with stand-ins for the arguments that are not constant.
    fn replay(&self, is_volatile: bool) -> Result<Typed> {
        let environment = &self.binding.environment;
        let stand_in = |(index, (ty, constant)): (usize, &(HiveType, Option<ScalarValue>))| match constant {
            Some(constant) => Typed::literal(constant.clone(), ty.clone()),
            None if is_volatile => {
                let held_as = arrow_type(ty);
                Call::new(self.origin.clone(), "stand-in", vec![], environment)
                    .volatile(ty.clone(), move |rows| new_null_array(&held_as, rows))
            }
            None => Typed::new(ident(index.to_string()), ty.clone()),
        };
        let mut arguments: Vec<_> = self.origin.arguments.iter().enumerate().map(stand_in).collect();
        match (&self.origin.entry, arguments.len()) {
            (Entry::Named { name, distinct, is_windowed: true }, _) => {
                crate::window(name, arguments, &whole_window(*distinct), environment)
            }
            (Entry::Named { name, distinct, is_windowed: false }, _) => match registry::find(name)?.kind() {
                Kind::Aggregate => crate::aggregate(name, arguments, *distinct, environment),
                Kind::Table => crate::table_function(name, arguments, environment),
                Kind::Scalar | Kind::Window => crate::call(name, arguments, environment),
            },
            (Entry::Bucket(buckets, version), _) => crate::bucket(arguments, *buckets, *version, environment),
            (Entry::SortBytes(order), _) => crate::aggregate::edge::sort_bytes(arguments, order.clone(), environment),
            (Entry::Lambdas(form), _) => {
                let bodies = self.origin.lambdas.iter().map(Postfix::expression).collect::<Result<_>>()?;
                lambda::kernel(*form, &self.binding.name, arguments, bodies, self.binding.result.clone(), environment)
            }
            (Entry::RowSequence, _) => crate::row_sequence(arguments, environment),
            (Entry::Cast(to), 1) => crate::cast(arguments.remove(0), to, environment),
            (Entry::Field(name), 1) => crate::field(arguments.remove(0), name),
            (Entry::JavaText, 1) => crate::java_text(arguments.remove(0), environment),
            (Entry::Canonical, 1) => crate::canonical(arguments.remove(0), environment),
            (Entry::SortForm { nulls_are_least }, 1) => {
                crate::sort_form(arguments.remove(0), *nulls_are_least, environment)
            }
            (entry, count) => bail!("{entry:?} does not take {count} arguments"),
        }
    }
}

fn whole_window(distinct: bool) -> Over {
    Over { distinct, ignore_nulls: false, partition_by: vec![], order_by: vec![], frame: WindowFrame::new(None) }
}

fn aggregate_of(expr: &Expr) -> Option<&Arc<AggregateUDF>> {
    match expr {
        Expr::AggregateFunction(call) => Some(&call.func),
        Expr::WindowFunction(call) if let WindowFunctionDefinition::AggregateUDF(function) = &call.fun => {
            Some(function)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use combdb_types::Column;

    use super::*;
    use crate::{Function, call, functions};

    fn samples(environment: &Environment) -> Vec<Typed> {
        use HiveType::*;
        let pair = Struct(vec![Column::new("x", Double), Column::new("y", Double)]);
        let types = [
            String,
            Int,
            Double,
            Boolean,
            HiveType::array(String),
            Timestamp,
            Binary,
            HiveType::decimal(38, 0),
            HiveType::decimal(38, 30),
            HiveType::array(pair),
            Map(Box::new(String), Box::new(Int)),
            Union(vec![Int, String]),
        ];
        let mut samples: Vec<_> = types.into_iter().map(|ty| Typed::new(ident("column"), ty)).collect();
        samples.splice(1..1, [Typed::int(2), Typed::string("day"), Typed::double(0.5)]);
        samples.push(call("array", vec![Typed::string("a")], environment).unwrap());
        samples.push(call("rand", vec![], environment).unwrap());
        samples.push(call("struct", vec![samples[0].clone(), samples[10].clone()], environment).unwrap());
        samples
    }

    fn bindings(function: &Function, arguments: &[Typed], environment: &Environment) -> Vec<Typed> {
        let (name, arguments) = (function.name, || arguments.to_vec());
        let windowed = |distinct| crate::window(name, arguments(), &whole_window(distinct), environment);
        let grouped = |distinct| crate::aggregate(name, arguments(), distinct, environment);
        let results = match function.kind() {
            Kind::Scalar => vec![call(name, arguments(), environment)],
            Kind::Table => vec![crate::table_function(name, arguments(), environment)],
            Kind::Window => vec![windowed(false)],
            Kind::Aggregate => vec![grouped(false), grouped(true), windowed(false), windowed(true)],
        };
        results.into_iter().flatten().collect()
    }

    fn bind_again(value: &Typed) {
        let visit = |expr: &Expr| {
            if let Expr::ScalarFunction(call) = expr {
                let recipe = Recipe::of_scalar(&call.func).unwrap();
                assert_eq!(recipe.scalar().unwrap_or_else(|cause| panic!("{cause}: {recipe:?}")), call.func);
            }
            if let Some(recipe) = aggregate_of(expr).and_then(|function| Recipe::of_aggregate(function)) {
                assert_eq!(recipe.aggregate().as_ref().ok(), aggregate_of(expr), "{recipe:?}");
            }
            Ok(TreeNodeRecursion::Continue)
        };
        value.expr.apply(visit).unwrap();
    }

    /// What the functions need that take no mix of the samples.
    fn last_arguments(name: &str, environment: &Environment) -> Vec<Typed> {
        match name {
            "json_read" | "from_json" => vec![Typed::string("array<int>")],
            "make_timestamp" => vec![Typed::int(1); 5],
            "flatten" => vec![Typed::new(ident("column"), HiveType::array(HiveType::array(HiveType::Int)))],
            "cast_format" => vec![Typed::string("YYYY-MM-DD"), Typed::string("date")],
            "width_bucket" => vec![Typed::double(9.5), Typed::int(3)],
            "reflect" => ["java.lang.Long", "parseLong", "x"].map(Typed::string).into(),
            "reflect2" => vec![Typed::string("length")],
            "sort_array_by" => vec![Typed::string("y")],
            "context_ngrams" => {
                let context = vec![Typed::string("a"), Typed::null(&HiveType::String).unwrap()];
                vec![call("array", context, environment).unwrap(), Typed::int(2)]
            }
            _ => vec![],
        }
    }

    /// Tries all pairs of samples, and if none binds, all triples.
    fn can_be_bound_again(function: &Function, samples: &[Typed], environment: &Environment) -> bool {
        let mut is_bound = false;
        for count in 0..=3 {
            for number in 0..samples.len().pow(count) {
                let argument = |place| samples[number / samples.len().pow(place) % samples.len()].clone();
                let arguments: Vec<_> =
                    (0..count).map(argument).chain(last_arguments(function.name, environment)).collect();
                let bound = bindings(function, &arguments, environment);
                bound.iter().for_each(bind_again);
                is_bound |= !bound.is_empty();
            }
            if count == 2 && is_bound {
                break;
            }
        }
        is_bound
    }

    #[test]
    fn every_function_can_be_bound_again() {
        let environment = Environment::default();
        let samples = samples(&environment);
        let plain = functions().filter(|function| !function.usage.contains("->"));
        let unbound = plain.filter(|function| !can_be_bound_again(function, &samples, &environment));
        // These fail whatever they are given.
        assert_eq!(
            Vec::from_iter(unbound.map(|function| function.name)),
            ["grouping", "surrogate_key", "in_file", "get_sql_schema"]
        );
    }

    #[test]
    fn a_lambda_can_be_bound_again_whatever_it_calls() {
        let environment = Environment::default();
        let (samples, column) = (samples(&environment), ident("column"));
        let array = Typed::new(ident("array"), HiveType::array(HiveType::String));
        for function in functions().filter(|function| function.kind() == Kind::Scalar) {
            let calls = [0, 1, 4, 5, 6]
                .into_iter()
                .flat_map(|sample| (1..=3).map(|count| vec![samples[sample].clone(); count]).collect::<Vec<_>>());
            for body in calls.filter_map(|arguments| call(function.name, arguments, &environment).ok()) {
                let mut outer = crate::LambdaCall::new("transform", vec![array.clone()], 1, &environment).unwrap();
                outer.add(std::slice::from_ref(&column), body).unwrap();
                bind_again(&outer.finish().unwrap());
            }
        }
    }

    #[test]
    fn steps_without_a_name_can_be_bound_again() {
        let environment = Environment::default();
        let samples = samples(&environment);
        for value in &samples {
            let casts = samples.iter().map(|to| crate::cast(value.clone(), &to.ty, &environment));
            let bucket = crate::bucket(vec![value.clone()], 7, BucketingVersion::V1, &environment);
            let others = [crate::java_text, crate::canonical].map(|step| step(value.clone(), &environment));
            casts
                .chain(others)
                .chain(
                    [false, true].map(|nulls_are_least| crate::sort_form(value.clone(), nulls_are_least, &environment)),
                )
                .chain([crate::field(value.clone(), "Y"), bucket])
                .flatten()
                .for_each(|value| bind_again(&value));
        }
    }
}
