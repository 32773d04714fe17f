//! A protobuf message, or a batch of rows, within JSON.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::common::ScalarValue;
use datafusion_proto::protobuf;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::run::cluster::PlanResult;

#[derive(Serialize, Deserialize)]
pub struct Blob(String);

impl Blob {
    pub fn of(message: &impl Message) -> Self {
        Self(BASE64_STANDARD.encode(message.encode_to_vec()))
    }

    pub fn message<M: Message + Default>(&self) -> PlanResult<M> {
        Ok(M::decode(&*BASE64_STANDARD.decode(&self.0).map_err(Error::execution)?).map_err(Error::execution)?)
    }

    pub fn of_rows(rows: &RecordBatch) -> PlanResult<Self> {
        let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
        writer.write(rows)?;
        Ok(Self(BASE64_STANDARD.encode(writer.into_inner()?)))
    }

    pub fn rows(&self) -> PlanResult<RecordBatch> {
        let bytes = BASE64_STANDARD.decode(&self.0).map_err(Error::execution)?;
        Ok(StreamReader::try_new(&bytes[..], None)?.next().ok_or_else(|| Error::execution("a task is damaged"))??)
    }

    pub fn of_schema(schema: &Schema) -> PlanResult<Self> {
        Ok(Self::of(&protobuf::Schema::try_from(schema)?))
    }

    pub fn schema(&self) -> PlanResult<SchemaRef> {
        Ok(Arc::new(Schema::try_from(&self.message::<protobuf::Schema>()?)?))
    }

    pub fn of_value(value: &ScalarValue) -> PlanResult<Self> {
        Ok(Self::of(&protobuf::ScalarValue::try_from(value)?))
    }

    pub fn value(&self) -> PlanResult<ScalarValue> {
        Ok(ScalarValue::try_from(&self.message::<protobuf::ScalarValue>()?)?)
    }
}
