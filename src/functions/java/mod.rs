//! What stands in for Java: calls of the user's classes, and built-in forms of the classes and methods that need no JVM.

mod classes;
mod escapes;
mod methods;
pub(crate) mod reflect;
mod scalar;
mod sequences;

use combdb_java::{Argument, Class};
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::Expr;

pub use self::classes::own_class;
use self::scalar::JavaCall;
pub use self::scalar::{generator_of, java_call, java_generator};
pub use self::sequences::{SurrogateKeys, row_sequence};
use crate::{Error, Function, Kind, Recipe, Result, Typed};

/// What a function's name stands for.
#[derive(Clone)]
pub enum Callee {
    Builtin(&'static Function),
    /// Hive's UDFRowSequence, which has no name of its own.
    RowSequence,
    Java(Class),
}

impl Callee {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Builtin(function) => function.kind(),
            Self::RowSequence => Kind::Scalar,
            Self::Java(class) => match class.kind {
                combdb_java::Kind::Scalar => Kind::Scalar,
                combdb_java::Kind::Aggregate => Kind::Aggregate,
                combdb_java::Kind::Table => Kind::Table,
            },
        }
    }
}

impl From<combdb_java::Error> for Error {
    fn from(error: combdb_java::Error) -> Self {
        Self(error.0)
    }
}

/// Whether a function runs in the JVM. One that claims to be deterministic may still remember its earlier rows.
pub fn is_java(function: &datafusion_expr::ScalarUDF) -> bool {
    function.inner().is::<JavaCall>()
}

/// Whether `expr` calls a function that may tell in which order it gets its rows.
pub fn may_remember_rows(expr: &Expr) -> bool {
    remembers_rows(expr) || calls_java(expr)
}

pub fn calls_java(expr: &Expr) -> bool {
    has_function(expr, is_java)
}

/// Whether `expr` calls a function that is known to count or remember its rows.
pub fn remembers_rows(expr: &Expr) -> bool {
    has_function(expr, |function| {
        function.inner().downcast_ref::<JavaCall>().is_some_and(|it| it.call.class.is_stateful)
            || Recipe::of_scalar(function).is_some_and(|recipe| recipe.binding.name == sequences::ROW_SEQUENCE)
    })
}

fn has_function(expr: &Expr, test: impl Fn(&datafusion_expr::ScalarUDF) -> bool) -> bool {
    matches!(expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(call) if test(&call.func)))), Ok(true))
}

/// Binds a call in the JVM. Also returns the arguments that are not constant, whose values it needs for each row.
pub(crate) fn bind(
    class: &Class,
    arguments: &[Typed],
    usage: combdb_java::Usage,
) -> Result<(combdb_java::Call, Vec<Typed>)> {
    let argument = |value: &Typed| {
        Ok(Argument { ty: value.ty.clone(), constant: value.constant().map(|it| it.to_array()).transpose()? })
    };
    let call = class.bind(&arguments.iter().map(argument).collect::<Result<Vec<_>>>()?, usage)?;
    Ok((call, arguments.iter().filter(|value| value.constant().is_none()).cloned().collect()))
}

/// It differs from the name of every built-in, by which the optimiser knows those, and holds the call's constants.
pub(crate) fn name_of_call(class: &Class, arguments: &[Typed]) -> String {
    let constants = arguments
        .iter()
        .enumerate()
        .filter_map(|(index, value)| value.constant().map(|constant| format!(" {}={constant:?}", index + 1)));
    format!("java {}{}", class.name, String::from_iter(constants))
}
