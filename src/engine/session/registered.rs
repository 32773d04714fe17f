//! The frames and functions that the program around a session gives it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use combdb_functions::{Environment, Typed};
use combdb_metastore::{Field, TableName};
use combdb_planner::RegisteredFunction;
use combdb_types::arrays::arrow_type;
use combdb_types::{Column, HiveType, interchange};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use super::Session;
use crate::operators::{Failure, Frame, FrameRows};
use crate::table::undeclared::make_names_distinct;
use crate::{Error, Result};

/// A scalar function. It may be called from several threads at once.
pub trait Function: Send + Sync {
    /// Takes each argument's values as [`crate::Rows`] holds them. Returns `rows` values, of any Arrow type.
    fn call(&self, arguments: &[(ArrayRef, HiveType)], rows: usize) -> Result<ArrayRef, Failure>;
}

impl Session {
    /// Lets queries read `frame` as a table of the current database. It takes the place of any frame of that name.
    pub fn register_frame(&mut self, name: &str, frame: Arc<dyn Frame>) -> Result<()> {
        self.refuse_cluster()?;
        let name = TableName::new(&self.database, name);
        combdb_metastore::check_table_name(&name.table).map_err(Error::semantic)?;
        if self.metastore.table(&name)?.is_some() {
            return Err(Error::semantic(format!("Table {name} already exists")));
        }
        frame_rows(&name, &frame)?;
        self.frames.insert(name, frame);
        Ok(())
    }

    /// Returns whether there was such a frame.
    pub fn unregister_frame(&mut self, name: &str) -> bool {
        self.frames.remove(&TableName::new(&self.database, name)).is_some()
    }

    /// Lets statements call `function`, whose results are converted to `result` as by CAST.
    pub fn register_function(&mut self, name: &str, result: HiveType, function: Arc<dyn Function>) -> Result<()> {
        self.refuse_cluster()?;
        let name = name.to_lowercase();
        if name.is_empty() || !name.chars().all(|character| character.is_alphanumeric() || character == '_') {
            return Err(Error::semantic(format!("'{name}' cannot name a function: use letters, digits and _")));
        }
        if combdb_functions::lookup(&name).is_some() && combdb_functions::is_hives(&name) {
            return Err(Error::semantic(format!("{name} is a built-in function")));
        }
        self.functions.insert(name.clone(), Registered { name, result, function });
        Ok(())
    }

    fn refuse_cluster(&self) -> Result<()> {
        match self.cluster {
            Some(_) => Err(Error::semantic("A cluster's executors cannot reach this program's frames and functions")),
            None => Ok(()),
        }
    }

    pub(super) fn frame(&self, name: &TableName) -> Result<Option<FrameRows>> {
        self.frames.get(name).map(|frame| frame_rows(name, frame)).transpose()
    }
}

fn frame_rows(name: &TableName, frame: &Arc<dyn Frame>) -> Result<FrameRows> {
    let name = name.table.clone();
    let (schema, rows) = frame.describe().map_err(|cause| Error::io(&name, cause))?;
    let mut fields = Vec::new();
    for (place, field) in schema.fields().iter().enumerate() {
        let ty = interchange::hive_type(field.data_type());
        let ty = ty.map_err(|cause| Error::semantic(format!("{name}.{}: {cause}", field.name())))?;
        let own = if field.name().is_empty() { format!("_c{place}") } else { field.name().to_lowercase() };
        fields.push(Field::from(Column::new(own, ty)));
    }
    make_names_distinct(&mut fields, &[]);
    Ok(FrameRows { name, columns: fields.iter().map(Field::column).collect(), rows, frame: frame.clone() })
}

#[derive(Clone)]
pub(super) struct Registered {
    name: String,
    pub result: HiveType,
    function: Arc<dyn Function>,
}

impl RegisteredFunction for Registered {
    fn call(&self, arguments: Vec<Typed>, environment: &Environment) -> combdb_planner::Result<Typed> {
        let (values, types): (Vec<_>, Vec<_>) = arguments.into_iter().map(|it| (it.expr, it.ty)).unzip();
        // Nothing is known of it, so it is called for each row that reaches it, and for no other.
        let signature = Signature::exact(types.iter().map(arrow_type).collect(), Volatility::Volatile);
        let call = Call { registered: self.clone(), types, signature, environment: environment.clone() };
        Ok(Typed::new(ScalarUDF::new_from_impl(call).call(values), self.result.clone()))
    }
}

struct Call {
    registered: Registered,
    types: Vec<HiveType>,
    signature: Signature,
    environment: Environment,
}

impl Call {
    fn values(&self, arguments: &[(ArrayRef, HiveType)], rows: usize) -> Result<ArrayRef, Failure> {
        let Registered { result, function, .. } = &self.registered;
        if rows == 0 {
            return Ok(arrow::array::new_empty_array(&arrow_type(result)));
        }
        let values = function.call(arguments, rows)?;
        if values.len() != rows {
            return Err(format!("it returned {} values for {rows} rows", values.len()).into());
        }
        let ty = interchange::hive_type(values.data_type())?;
        Ok(combdb_functions::cast_array(&interchange::import(&values, &ty)?, &ty, result, &self.environment)?)
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.types == other.types
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl ScalarUDFImpl for Call {
    fn name(&self) -> &str {
        &self.registered.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::common::Result<DataType> {
        Ok(arrow_type(&self.registered.result))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::common::Result<ColumnarValue> {
        let rows = call.number_rows;
        let arguments =
            call.args.into_iter().zip(&self.types).map(|(value, ty)| Ok((value.into_array(rows)?, ty.clone())));
        let values = self.values(&arguments.collect::<datafusion::common::Result<Vec<_>>>()?, rows);
        Ok(ColumnarValue::Array(values.map_err(|cause| Error::io(format_args!("function {}", self.name()), cause))?))
    }
}
