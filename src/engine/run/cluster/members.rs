//! The scheduler's list of executors.
//!
//! When one is lost, Ballista runs again the stages that read from it, but keeps what their tasks on other executors
//! have already yielded, so those rows come twice. This list cancels the running jobs before Ballista learns of the
//! loss, and the scheduler then starts them anew.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::ExecutorHeartbeat;
use ballista_core::serde::scheduler::{ExecutorData, ExecutorMetadata};
use ballista_scheduler::cluster::memory::InMemoryClusterState;
use ballista_scheduler::cluster::{BoundTask, ClusterState, ClusterStateEventStream, ExecutorSlot};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::task_manager::JobInfoCache;
use tokio::sync::Mutex;

use super::scheduler::Ballista;

#[derive(Default)]
pub(super) struct Members {
    list: InMemoryClusterState,
    pub scheduler: OnceLock<Ballista>,
    /// A loss may be reported twice at once, and neither report may overtake the cancelling.
    removing: Mutex<()>,
}

impl Members {
    pub async fn slots(&self) -> usize {
        let known = self.list.registered_executor_metadata().await;
        let alive = known.iter().filter(|executor| self.list.get_executor_heartbeat(&executor.id).is_some());
        alive.map(|executor| executor.specification.vcores as usize).sum()
    }
}

#[async_trait]
impl ClusterState for Members {
    async fn remove_executor(&self, id: &str) -> Result<()> {
        let _alone = self.removing.lock().await;
        let was_alive = self.list.get_executor_heartbeat(id).is_some();
        self.list.remove_executor(id).await?;
        if let Some(scheduler) = self.scheduler.get()
            && was_alive
        {
            for job in scheduler.state.task_manager.get_running_job_cache().keys() {
                scheduler.cancel_job(job.clone()).await?;
            }
        }
        Ok(())
    }

    async fn bind_schedulable_tasks(
        &self,
        distribution: TaskDistributionPolicy,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
        executors: Option<HashSet<String>>,
    ) -> Result<Vec<BoundTask>> {
        self.list.bind_schedulable_tasks(distribution, jobs, executors).await
    }

    async fn unbind_tasks(&self, slots: Vec<ExecutorSlot>) -> Result<()> {
        self.list.unbind_tasks(slots).await
    }

    async fn register_executor(&self, metadata: ExecutorMetadata, data: ExecutorData) -> Result<()> {
        self.list.register_executor(metadata, data).await
    }

    async fn save_executor_metadata(&self, metadata: ExecutorMetadata) -> Result<()> {
        self.list.save_executor_metadata(metadata).await
    }

    async fn get_executor_metadata(&self, id: &str) -> Result<ExecutorMetadata> {
        self.list.get_executor_metadata(id).await
    }

    async fn registered_executor_metadata(&self) -> Vec<ExecutorMetadata> {
        self.list.registered_executor_metadata().await
    }

    async fn save_executor_heartbeat(&self, heartbeat: ExecutorHeartbeat) -> Result<()> {
        self.list.save_executor_heartbeat(heartbeat).await
    }

    fn executor_heartbeats(&self) -> HashMap<String, ExecutorHeartbeat> {
        self.list.executor_heartbeats()
    }

    fn get_executor_heartbeat(&self, id: &str) -> Option<ExecutorHeartbeat> {
        self.list.get_executor_heartbeat(id)
    }

    async fn cluster_state_events(&self) -> Result<ClusterStateEventStream> {
        self.list.cluster_state_events().await
    }
}
