//! Keeps a run of each partition's rows.

use std::sync::Arc;

use datafusion::common::Result;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{Batches, Operator, Plan, Work};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub skip: usize,
    pub fetch: Option<usize>,
}

impl Operator for Limit {
    fn describe(&self, _: &[Plan]) -> String {
        let fetch = self.fetch.map_or("all".to_owned(), |rows| rows.to_string());
        if self.skip == 0 { format!("Limit: {fetch}") } else { format!("Limit: {fetch}, offset={}", self.skip) }
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let (mut input, mut skip, mut wanted) = (work.input()?, self.skip, self.fetch.unwrap_or(usize::MAX));
        Ok(work.stream(move |_, mut output| async move {
            while wanted > 0
                && let Some(batch) = input.try_next().await?
            {
                let skipped = skip.min(batch.num_rows());
                let rows = wanted.min(batch.num_rows() - skipped);
                (skip, wanted) = (skip - skipped, wanted - rows);
                if wanted == 0 {
                    // A shuffle below must not wait for this partition while its last rows wait for their reader.
                    input = Box::pin(futures::stream::empty());
                }
                if rows > 0 {
                    output.emit(batch.slice(skipped, rows)).await;
                }
            }
            Ok(())
        }))
    }
}
