//! Ballista's executor, with an engine that runs our tasks.

use std::fmt;
use std::fs::Permissions;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_core::utils::{GrpcClientConfig, create_grpc_client_endpoint, create_grpc_server};
use ballista_executor::ArrowFlightServerProvider;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::metrics::ExecutorMetricCollectionPolicy;
use datafusion::common::DataFusionError;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::service::interceptor::InterceptedService;

use super::link::{Link, Request};
use super::secret::Secret;
use super::stage::{StageCodec, StageExec, lacks_secret};
use super::task::Attempt;
use super::unofficial::packed;
use super::{Cluster, MOST_MESSAGE_BYTES, PlanResult, input, network, told_to_stop};
use crate::base::CORES;
use crate::operators::Plan;
use crate::{Error, Result};

/// Runs an executor until SIGTERM or SIGINT, or until its scheduler is gone, which is an error.
///
/// It listens on two free ports of `host`, and runs `slots` tasks at once: by default, one for each core.
pub fn run_executor(
    scheduler: &str,
    host: &str,
    slots: Option<NonZeroUsize>,
    on_ready: impl FnOnce(SocketAddr),
) -> Result<()> {
    Cluster::at(scheduler)?;
    let folder =
        tempfile::Builder::new().prefix("combdb-executor-").permissions(Permissions::from_mode(0o700)).tempdir();
    let folder = folder.map_err(|cause| Error::io(std::env::temp_dir().display(), cause))?;
    let engine = Arc::new(Engine { slots: slots.map_or(*CORES, usize::from), stopping: watch::Sender::new(false) });
    network()?.block_on(async {
        let stop = told_to_stop()?;
        let mut link = Link::connect(scheduler).await?;
        let (config, address) = configure(&link, host, folder.path(), &engine, Secret::get()?)
            .map_err(|cause| Error::execution(format!("cannot listen on {host}: {cause}")))?;
        link.send(&Request::Join(config.executor_id.clone())).await.map_err(Error::execution)?;
        let health = config.health.clone();
        let linked = async {
            while !health.is_ready() {
                sleep(Duration::from_millis(5)).await;
            }
            on_ready(address);
            link.closed().await;
        };
        let outcome = tokio::select! {
            biased;
            () = stop => Ok(()),
            () = linked => Err(format!("the scheduler at {scheduler} has stopped")),
            ended = start_executor_process(Arc::new(config)) => Err(match ended {
                Ok(()) => format!("the scheduler at {scheduler} has lost touch with this executor"),
                Err(_) => format!("the scheduler at {scheduler} cannot reach this executor at {}: see --host", address.ip()),
            }),
        };
        drop(link);
        // Tasks must have stopped writing before their folder goes.
        engine.stopping.send_replace(true);
        timeout(Duration::from_secs(5), engine.stopping.closed()).await.ok();
        outcome.map_err(Error::execution)
    })
}

/// Also returns the address at which others fetch rows.
fn configure(
    link: &Link,
    host: &str,
    folder: &Path,
    engine: &Arc<Engine>,
    secret: &'static Secret,
) -> std::io::Result<(ExecutorProcessConfig, SocketAddr)> {
    // Ballista must be told its ports, so these are found and given up again.
    let listeners = [TcpListener::bind((host, 0))?, TcpListener::bind((host, 0))?];
    let (rows, tasks) = (listeners[0].local_addr()?, listeners[1].local_addr()?);
    let reachable = if rows.ip().is_unspecified() { link.local_address()?.ip() } else { rows.ip() };
    let in_url = |ip: IpAddr| if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() };
    // The scheduler does not know under which address this machine reaches it.
    let scheduler =
        create_grpc_client_endpoint(format!("http://{}", link.peer_address()?), Some(&GrpcClientConfig::default()));
    let scheduler = scheduler.map_err(std::io::Error::other)?;
    let no_functions = BallistaFunctionRegistry {
        scalar_functions: Default::default(),
        aggregate_functions: Default::default(),
        window_functions: Default::default(),
        higher_order_functions: Default::default(),
    };
    let config = ExecutorProcessConfig {
        bind_host: in_url(rows.ip()),
        external_host: Some(in_url(reachable)),
        port: rows.port(),
        grpc_port: tasks.port(),
        vcores: engine.slots,
        task_scheduling_policy: TaskSchedulingPolicy::PushStaged,
        work_dir: Some(folder.to_string_lossy().into_owned()),
        grpc_max_decoding_message_size: MOST_MESSAGE_BYTES,
        grpc_max_encoding_message_size: MOST_MESSAGE_BYTES,
        executor_heartbeat_interval_seconds: 2,
        metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
        // Each task brings its own limit.
        memory_pool_size: Some(0),
        override_execution_engine: Some(engine.clone()),
        override_function_registry: Some(Arc::new(no_functions)),
        override_physical_codec: Some(Arc::new(StageCodec::default())),
        override_create_grpc_client_endpoint: Some(Arc::new(move |_| secret.showing_pass()(scheduler.clone()))),
        override_config_producer: Some(Arc::new(|| {
            SessionConfig::new_with_ballista().with_ballista_override_create_grpc_client_endpoint(secret.showing_pass())
        })),
        override_arrow_flight_service: Some(row_server(secret)),
        ..ExecutorProcessConfig::default()
    };
    Ok((config, SocketAddr::new(reachable, rows.port())))
}

/// Ballista's own server of shuffled rows, for those who show the pass.
fn row_server(secret: &'static Secret) -> Arc<ArrowFlightServerProvider> {
    Arc::new(|folder, address, mut shutdown, config| {
        let service = FlightServiceServer::new(BallistaFlightService::new(folder))
            .max_decoding_message_size(MOST_MESSAGE_BYTES as usize)
            .max_encoding_message_size(MOST_MESSAGE_BYTES as usize);
        let server =
            create_grpc_server(&config).add_service(InterceptedService::new(service, secret.asking_for_pass()));
        tokio::spawn(async move { Ok(server.serve_with_shutdown(address, shutdown.recv()).await?) })
    })
}

struct Engine {
    slots: usize,
    /// Each running task holds a receiver.
    stopping: watch::Sender<bool>,
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Plan,
        folder: &str,
        config: &SessionConfig,
    ) -> PlanResult<Arc<dyn QueryStageExecutor>> {
        let mut attempts = Vec::new();
        let with_attempt = |node: Plan| {
            let Some((stage, text)) = node.downcast_ref::<StageExec>().and_then(|it| Some((it, it.task()?))) else {
                return Ok(Transformed::no(node));
            };
            let mut stage = stage.clone();
            stage.attempt = Some(Arc::new(Attempt::new(text, self.slots, Path::new(folder))?));
            attempts.extend(stage.attempt.clone());
            Ok(Transformed::yes(Arc::new(stage) as Plan))
        };
        let plan = plan.transform_up(with_attempt).data().map_err(|error| packed(&error.into()))?;
        // Only a stage carries the pass.
        if attempts.is_empty() {
            return Err(packed(&lacks_secret()));
        }
        let ballista = DefaultExecutionEngine::new()
            .create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Running { ballista, attempts, stopping: self.stopping.subscribe() }))
    }
}

struct Running {
    ballista: Arc<dyn QueryStageExecutor>,
    attempts: Vec<Arc<Attempt>>,
    stopping: watch::Receiver<bool>,
}

/// Ballista cancels a task by dropping it, which does not stop what it has spawned.
impl Drop for Running {
    fn drop(&mut self) {
        self.attempts.iter().for_each(|attempt| attempt.activity.cancel());
    }
}

#[async_trait]
impl QueryStageExecutor for Running {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<Vec<ShuffleWritePartition>> {
        let mut stopping = self.stopping.clone();
        tokio::select! {
            biased;
            _ = stopping.wait_for(|is_stopping| *is_stopping) => Err(packed(&input::lost())),
            written = self.ballista.execute_query_stage(task, context) => written.map_err(|error| packed(&cause_of(&error))),
        }
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.ballista.collect_plan_metrics()
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Running")
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Looks through the layers that Ballista wraps an error in.
fn cause_of(error: &DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(BallistaError::DataFusionError(inner)) = cause.downcast_ref() => {
            cause_of(inner)
        }
        root => root.into(),
    }
}
