//! A check that fails the statement while it runs.

use std::sync::{Arc, LazyLock};

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_err, internal_err};
use datafusion_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit};

/// Volatile, so that the optimizer never moves it to rows that a filter or a join would have removed.
pub static ENSURE: LazyLock<Arc<ScalarUDF>> =
    LazyLock::new(|| Arc::new(Ensure(Signature::any(3, Volatility::Volatile)).into()));

/// `value`, unless `condition` is false in some row: then the statement fails with `message`. NULL passes.
pub(crate) fn ensure(value: Expr, condition: Expr, message: String) -> Expr {
    ENSURE.call(vec![value, condition, lit(message)])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Ensure(Signature);

impl ScalarUDFImpl for Ensure {
    fn name(&self) -> &str {
        "ensure"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [value, condition, ColumnarValue::Scalar(message)] = call.args.as_slice() else {
            return internal_err!("ensure takes a value, a condition and a message");
        };
        if condition.to_array(call.number_rows)?.as_boolean_opt().is_some_and(|passed| passed.false_count() > 0) {
            return exec_err!("{message}");
        }
        Ok(value.clone())
    }
}
