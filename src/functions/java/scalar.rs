//! A Java function as an expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::DataType;
use combdb_java::{Call, Class, Usage};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::{ScalarValue, internal_err};
use datafusion_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use super::bind;
use crate::{Environment, Error, Result, Typed};

/// Binds a UDF or a GenericUDF. As in Hive, a deterministic one whose arguments are all constant is computed at once.
pub fn java_call(class: &Class, arguments: Vec<Typed>) -> Result<Typed> {
    let (call, columns) = bind(class, &arguments, Usage::default())?;
    let result = call.result.clone();
    if class.is_deterministic
        && columns.is_empty()
        && let Some(value) = call.try_once()
    {
        return Ok(Typed::literal(ScalarValue::try_from_array(&value, 0)?, result));
    }
    Ok(Typed::new(JavaCall::expr(call, &arguments, columns), result))
}

/// Binds a GenericUDTF. The expression cannot be computed: [`generator_of`] takes it apart.
pub fn java_generator(class: &Class, arguments: Vec<Typed>, environment: &Environment) -> Result<Typed> {
    let (call, columns) = bind(class, &arguments, Usage::default())?;
    // A struct cannot be empty.
    let packed = crate::call("struct", [vec![Typed::boolean(true)], columns].concat(), environment)?;
    let rows = HiveType::array(call.result.clone());
    Ok(Typed::new(JavaCall::expr(call, &arguments, vec![packed]), rows))
}

/// The table function that `expr` calls, and a struct whose fields after the first are the columns that it reads.
pub fn generator_of(expr: &Expr) -> Option<(Arc<Call>, Expr)> {
    let Expr::ScalarFunction(function) = expr else { return None };
    let JavaCall { call, .. } = function.func.inner().downcast_ref()?;
    (call.class.kind == combdb_java::Kind::Table).then(|| Some((call.clone(), function.args.first()?.clone())))?
}

pub(crate) struct JavaCall {
    pub call: Arc<Call>,
    name: String,
    /// The type of each argument, and the value of each constant one. Only the others are among the expression's.
    arguments: Vec<(HiveType, Option<ScalarValue>)>,
    signature: Signature,
}

impl JavaCall {
    fn expr(call: Call, arguments: &[Typed], columns: Vec<Typed>) -> Expr {
        let volatility = if call.class.is_deterministic { Volatility::Immutable } else { Volatility::Volatile };
        let signature = Signature::exact(columns.iter().map(|column| arrow_type(&column.ty)).collect(), volatility);
        let name = super::name_of_call(&call.class, arguments);
        let arguments = arguments.iter().map(|it| (it.ty.clone(), it.constant().cloned())).collect();
        let function = ScalarUDF::new_from_impl(Self { call: Arc::new(call), name, arguments, signature });
        function.call(columns.into_iter().map(|column| column.expr).collect())
    }
}

impl ScalarUDFImpl for JavaCall {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion_common::Result<DataType> {
        Ok(arrow_type(&self.call.result))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion_common::Result<ColumnarValue> {
        if self.call.class.kind == combdb_java::Kind::Table {
            return internal_err!("{} runs through an Explode", self.name);
        }
        let rows = call.number_rows;
        if rows == 0 {
            return Ok(ColumnarValue::Array(arrow::array::new_empty_array(&arrow_type(&self.call.result))));
        }
        let columns = call.args.into_iter().map(|value| value.into_array(rows)).collect::<Result<Vec<_>, _>>()?;
        Ok(ColumnarValue::Array(self.call.evaluate(&columns, rows).map_err(Error::from)?))
    }
}

impl fmt::Debug for JavaCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for JavaCall {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.call.class.class, &self.arguments)
            == (&other.name, &other.call.class.class, &other.arguments)
    }
}

impl Eq for JavaCall {}

impl Hash for JavaCall {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
