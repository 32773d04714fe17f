//! What the cluster can get from Ballista only as text. Ballista does not promise that text, so the tests stop
//! compiling when it is upgraded.

use std::sync::Arc;

use ballista_core::serde::protobuf::FailedJob;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::common::DataFusionError;
use datafusion::physical_plan::metrics::{Count, Metric, MetricValue, MetricsSet};

use super::input::lost;
use super::task::Tally;
use crate::Error;

const ERROR_MARK: &str = "|combdb|";

/// Ballista passes on only the debugging text of an error, so ours goes within that. Ballista never retries this kind.
pub(super) fn packed(error: &Error) -> DataFusionError {
    let text = BASE64_STANDARD.encode(serde_json::to_vec(error).unwrap_or_default());
    DataFusionError::Execution(format!("{ERROR_MARK}{text}{ERROR_MARK}"))
}

/// The error in Ballista's account of why a job failed.
pub(super) fn error_of(FailedJob { error: account, .. }: &FailedJob) -> Error {
    // While a session waits, only `Members` cancels its job.
    if account == "Cancelled" {
        return lost();
    }
    let unpacked = || serde_json::from_slice(&BASE64_STANDARD.decode(account.split(ERROR_MARK).nth(1)?).ok()?).ok();
    unpacked().unwrap_or_else(|| Error::execution(account.trim_end()))
}

/// Metrics are all that Ballista takes from a task to the scheduler, so a tally goes as the name of one.
pub(super) fn as_metrics(tally: &Tally) -> MetricsSet {
    let mut metrics = MetricsSet::new();
    let name = serde_json::to_string(tally).unwrap_or_default().into();
    metrics.push(Arc::new(Metric::new(MetricValue::Count { name, count: Count::new() }, Some(0))));
    metrics
}

pub(super) fn tally_in(metric_name: &str) -> Option<Tally> {
    serde_json::from_str(metric_name).ok()
}

/// Once each text above has been checked against a new version, name that version here.
#[cfg(test)]
const _: () = assert!(matches!(ballista_core::BALLISTA_VERSION.as_bytes(), b"55.0.0"));
