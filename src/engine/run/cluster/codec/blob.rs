//! A protobuf message within JSON.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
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
