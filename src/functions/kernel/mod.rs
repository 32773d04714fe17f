//! Turns a call into an expression: DataFusion's own, or a kernel over arrays. Constants are folded either way.

mod input;
mod rows;
pub mod vector;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::expr::ScalarFunction;
use datafusion_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, binary_expr,
};
use datafusion_physical_expr::create_physical_expr;

pub use self::input::*;
pub use self::rows::{Append, Sink};
use crate::call::Call;
use crate::{Recipe, Result, Typed};

/// An argument's values for one batch. A constant is held once.
#[derive(Clone)]
pub struct Operand {
    pub array: ArrayRef,
    pub constant: bool,
}

impl Operand {
    fn new(value: &ColumnarValue) -> Result<Self> {
        Ok(match value {
            ColumnarValue::Array(array) => Self { array: array.clone(), constant: false },
            ColumnarValue::Scalar(value) => Self { array: value.to_array()?, constant: true },
        })
    }

    /// Where in the array a row's value is.
    #[inline]
    pub fn index(&self, row: usize) -> usize {
        if self.constant { 0 } else { row }
    }

    /// One value for each row.
    pub fn expanded(&self, rows: usize) -> Result<ArrayRef> {
        if self.array.len() == rows {
            return Ok(self.array.clone());
        }
        Ok(take(&self.array, &UInt32Array::from_value(0, rows), None)?)
    }

    /// Which rows are NULL.
    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.constant { NullBuffer::new_null(rows) } else { nulls })
    }
}

/// The rows in which any operand is NULL.
pub fn any_null(operands: &[Operand], rows: usize) -> Option<NullBuffer> {
    operands.iter().fold(None, |nulls, operand| NullBuffer::union(nulls.as_ref(), operand.nulls(rows).as_ref()))
}

/// Takes the operands and the number of rows, which is 1 if all the operands are constant.
type Kernel = Box<dyn Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync>;

/// Every scalar function that is not DataFusion's own. Its constants stay among the expression's arguments.
pub struct Builtin {
    pub recipe: Recipe,
    signature: Signature,
    kernel: Kernel,
    /// The bodies of its lambdas, which the kernel evaluates.
    lambdas: Vec<Expr>,
}

impl Builtin {
    fn evaluate(&self, arguments: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
        // A branch that no row takes must not fail on its constants.
        if rows == 0 {
            return Ok(ColumnarValue::Array(arrow::array::new_empty_array(&arrow_type(&self.recipe.binding.result))));
        }
        let operands = arguments.iter().map(Operand::new).collect::<Result<Vec<_>>>()?;
        if self.signature.volatility == Volatility::Volatile || operands.iter().any(|operand| !operand.constant) {
            return (self.kernel)(&operands, rows).map(ColumnarValue::Array);
        }
        Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(&(self.kernel)(&operands, 1)?, 0)?))
    }
}

impl ScalarUDFImpl for Builtin {
    fn name(&self) -> &str {
        &self.recipe.binding.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion_common::Result<DataType> {
        Ok(arrow_type(&self.recipe.binding.result))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion_common::Result<ColumnarValue> {
        Ok(self.evaluate(&call.args, call.number_rows).map_err(|cause| cause.within(self.name()))?)
    }
}

impl fmt::Debug for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.recipe.binding.fmt(f)
    }
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.recipe.binding == other.recipe.binding && self.lambdas == other.lambdas
    }
}

impl Eq for Builtin {}

impl Hash for Builtin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.recipe.binding.name.hash(state);
    }
}

impl Call<'_> {
    /// Computes `result` from the arguments as they now are.
    pub fn kernel(
        self,
        result: HiveType,
        kernel: impl Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        Ok(self.builtin(result, Volatility::Immutable, vec![], Box::new(kernel)))
    }

    /// A function of its first argument's array; any other arguments are constants that it has already read.
    pub fn unary(
        self,
        result: HiveType,
        kernel: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.kernel(result, move |operands, _| kernel(&operands[0].array))
    }

    /// A function that can give another value in each row, whatever its arguments.
    pub fn volatile(self, result: HiveType, kernel: impl Fn(usize) -> ArrayRef + Send + Sync + 'static) -> Typed {
        self.fallible_volatile(result, move |rows| Ok(kernel(rows)))
    }

    pub fn fallible_volatile(
        self,
        result: HiveType,
        kernel: impl Fn(usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Typed {
        self.builtin(result, Volatility::Volatile, vec![], Box::new(move |_, rows| kernel(rows)))
    }

    /// As [`Self::kernel`], for one that evaluates `lambdas`.
    pub fn with_lambdas(
        self,
        result: HiveType,
        lambdas: Vec<Expr>,
        kernel: impl Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Typed {
        let volatility =
            if lambdas.iter().any(Expr::is_volatile) { Volatility::Volatile } else { Volatility::Immutable };
        self.builtin(result, volatility, lambdas, Box::new(kernel))
    }

    fn builtin(self, result: HiveType, volatility: Volatility, lambdas: Vec<Expr>, kernel: Kernel) -> Typed {
        let constant = |argument: &Typed| argument.constant().cloned().map(ColumnarValue::Scalar);
        let constants: Option<Vec<_>> = self.arguments.iter().map(constant).collect();
        let signature = match self.arguments.len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        let builtin = Builtin { recipe: Recipe::new(&self, result.clone()), signature, kernel, lambdas };
        // A constant that fails is left to fail when it runs: it may be in a branch that no row takes.
        if volatility == Volatility::Immutable
            && let Some(constants) = constants
            && let Ok(ColumnarValue::Scalar(value)) = builtin.evaluate(&constants, 1)
        {
            return Typed::literal(value, result);
        }
        let expressions = self.arguments.into_iter().map(|argument| argument.expr).collect();
        let function = ScalarFunction::new_udf(Arc::new(ScalarUDF::new_from_impl(builtin)), expressions);
        Typed::new(Expr::ScalarFunction(function), result)
    }
}

/// The arguments of `expr`, if it is a call of one of the named kernels.
pub fn arguments_of<'a>(expr: &'a Expr, names: &[&str]) -> Option<&'a [Expr]> {
    match expr {
        Expr::ScalarFunction(call) if names.contains(&call.name()) => Some(&call.args),
        _ => None,
    }
}

/// The bodies of a call's lambdas.
pub fn lambdas_of(call: &ScalarFunction) -> &[Expr] {
    call.func.inner().downcast_ref::<Builtin>().map_or(&[], |builtin| &builtin.lambdas)
}

/// One of DataFusion's own expressions.
pub fn native(expr: Expr, ty: HiveType) -> Typed {
    Typed::new(fold(expr), ty)
}

/// The value of an operator or a function whose operands are constants, unless it fails. Anything else stays as it is.
pub fn fold(expr: Expr) -> Expr {
    let (mut operands, mut constants) = (0, 0);
    let visited = expr.apply_children(|child| {
        operands += 1;
        constants += usize::from(child.as_literal().is_some());
        Ok(TreeNodeRecursion::Continue)
    });
    if visited.is_err() || operands == 0 || constants < operands || expr.is_volatile_node() {
        return expr;
    }
    evaluate(&expr).map_or(expr, |value| Expr::Literal(value, None))
}

pub fn native_binary(left: Typed, operator: Operator, right: Typed, ty: HiveType) -> Typed {
    native(binary_expr(left.expr, operator, right.expr), ty)
}

fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let schema = DFSchema::empty();
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(schema.inner().clone(), vec![], &options)?;
    Ok(match create_physical_expr(expr, &schema, &ExecutionProps::new(), &Default::default())?.evaluate(&batch)? {
        ColumnarValue::Scalar(value) => value,
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
    })
}
