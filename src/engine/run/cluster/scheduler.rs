//! Ballista's scheduler, and the links through which sessions give it jobs.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::config::{self, BallistaConfig, TaskSchedulingPolicy};
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SchedulerGrpc, SchedulerGrpcServer};
use ballista_core::serde::protobuf::{ExecutorStoppedParams, GetJobMetricsParams, JobStatus, SuccessfulJob};
use ballista_core::serde::scheduler::PartitionLocation;
use ballista_core::utils::{GrpcServerConfig, create_grpc_server};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::cluster::memory::InMemoryJobState;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::stream;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tonic::service::interceptor::InterceptedService;

use super::input::{Location, is_lost, lost};
use super::link::{Finished, Link, Reply, Request};
use super::members::Members;
use super::secret::Secret;
use super::stage::{Job, StageCodec};
use super::unofficial::{error_of, tally_in};
use super::{MOST_MESSAGE_BYTES, network, told_to_stop};
use crate::operators::{Compression, Resources};
use crate::{Error, Result};

pub(super) type Ballista = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// An executor whose process ends is missed at once. This is for one whose machine or network does.
const LONGEST_SILENCE_SECONDS: u64 = 15;
const MOST_ATTEMPTS: usize = 4;

/// Runs a cluster's scheduler until SIGTERM or SIGINT. With port 0 it takes a free one.
pub fn run_scheduler(host: &str, port: u16, on_ready: impl FnOnce(SocketAddr)) -> Result<()> {
    network()?.block_on(async {
        let (stop, secret) = (told_to_stop()?, Secret::get()?);
        let cannot_listen = |cause| Error::execution(format!("cannot listen on {host}:{port}: {cause}"));
        let listener = TcpListener::bind((host, port)).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let scheduler = Arc::new(Scheduler::start(address, secret).await?);

        let (to_grpc, mut sockets) = mpsc::unbounded_channel();
        let service = SchedulerGrpcServer::new(scheduler.ballista.clone());
        let service = service.max_decoding_message_size(MOST_MESSAGE_BYTES as usize);
        let grpc = create_grpc_server(&GrpcServerConfig::default())
            .add_service(InterceptedService::new(service, secret.asking_for_pass()))
            .serve_with_incoming(stream::poll_fn(move |context| sockets.poll_recv(context)));
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => drop(tokio::spawn(scheduler.clone().admit(socket, to_grpc.clone()))),
                    // Descriptors may become free.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                }
            }
        };
        on_ready(address);
        tokio::select! {
            () = stop => Ok(()),
            () = accept => Ok(()),
            served = grpc => served.map_err(Error::execution),
        }
    })
}

struct Scheduler {
    ballista: Ballista,
    members: Arc<Members>,
    secret: &'static Secret,
}

impl Scheduler {
    async fn start(address: SocketAddr, secret: &'static Secret) -> Result<Self> {
        let config = SchedulerConfig {
            external_host: "localhost".to_owned(),
            bind_port: address.port(),
            scheduling_policy: TaskSchedulingPolicy::PushStaged,
            task_distribution: TaskDistributionPolicy::RoundRobin,
            // A job's rows go when its link closes.
            finished_job_data_clean_up_interval_seconds: 0,
            finished_job_state_clean_up_interval_seconds: 30,
            executor_timeout_seconds: LONGEST_SILENCE_SECONDS,
            expire_dead_executor_interval_seconds: 1,
            grpc_client_max_message_size: MOST_MESSAGE_BYTES,
            override_physical_codec: Some(Arc::new(StageCodec::default())),
            ..SchedulerConfig::default()
        };
        let members = Arc::new(Members::default());
        let jobs =
            InMemoryJobState::new(&config.scheduler_id, Arc::new(|it| Ok(state(it))), Arc::new(SessionConfig::new));
        let cluster = BallistaCluster::new(members.clone(), Arc::new(jobs));
        let ballista = create_scheduler(cluster, Arc::new(config)).await.map_err(Error::execution)?;
        members.scheduler.set(ballista.clone()).ok();
        Ok(Self { ballista, members, secret })
    }

    async fn admit(self: Arc<Self>, socket: TcpStream, to_grpc: mpsc::UnboundedSender<io::Result<TcpStream>>) {
        if socket.set_nodelay(true).is_ok() && !Link::is_wanted_by(&socket).await {
            to_grpc.send(Ok(socket)).ok();
        } else if let Some(mut link) = Link::accept(socket, self.secret).await
            && let Err(error) = self.answer(&mut link).await
        {
            link.send(&Reply::Failed(error)).await.ok();
        }
    }

    async fn answer(&self, link: &mut Link) -> Result<()> {
        match link.receive().await.map_err(Error::execution)? {
            Request::Slots => link.send(&Reply::Slots(self.slots().await?)).await.map_err(Error::execution),
            Request::Run(job) => {
                for _ in 1..MOST_ATTEMPTS {
                    match self.attempt(&job, link).await {
                        Err(error) if is_lost(&error) => {}
                        outcome => return outcome,
                    }
                }
                self.attempt(&job, link).await
            }
            Request::Join(executor_id) => {
                link.closed().await;
                let stopped = ExecutorStoppedParams { executor_id, reason: "its link has closed".to_owned() };
                self.ballista.executor_stopped(tonic::Request::new(stopped)).await.map(drop).map_err(refusal)
            }
        }
    }

    async fn slots(&self) -> Result<usize> {
        match self.members.slots().await {
            0 => Err(Error::execution("the cluster has no executors: start one with `combdb executor`")),
            slots => Ok(slots),
        }
    }

    /// Runs the job. If it succeeds, tells the session so, and keeps its rows until the link closes.
    async fn attempt(&self, job: &Job, link: &mut Link) -> Result<()> {
        self.slots().await?;
        let session = Arc::new(SessionContext::new_with_state(state(settings(&job.resources)?)));
        // Ballista drops news for which there is no room, and has some for each stage.
        let (subscriber, mut news) = mpsc::channel(job.stages.len() + 16);
        let submitted = self.ballista.submit_physical_plan("combdb", session, job.plan()?, Some(subscriber));
        let id = submitted.await.map_err(Error::execution)?;
        let ending = self.wait(&mut news, link).await;
        // A cancel does nothing to a job that is still being planned.
        while ending.is_err() && self.ballista.cancel_job(id.clone()).await.is_ok() {
            if timeout(Duration::from_millis(100), ending_of(&mut news)).await.is_ok() {
                break;
            }
        }
        let outcome = async {
            let finished = self.finished(job, &id, ending??).await?;
            link.send(&Reply::Done(finished)).await.map_err(Error::execution)?;
            link.closed().await;
            Ok(())
        };
        let outcome = outcome.await;
        // Ballista has cleared a failed job already, but its tasks may have written more as they stopped.
        let delay = Duration::from_secs(if outcome.is_ok() { 0 } else { 5 });
        let executors = self.ballista.state.executor_manager.clone();
        tokio::spawn(async move {
            sleep(delay).await;
            executors.clean_up_job_data(id);
        });
        outcome
    }

    /// How the job ended, or why it is not worth waiting for.
    async fn wait(&self, news: &mut mpsc::Receiver<JobStatus>, link: &mut Link) -> Result<Result<SuccessfulJob>> {
        loop {
            tokio::select! {
                ending = ending_of(news) => return Ok(ending),
                () = link.closed() => return Err(Error::cancelled()),
                () = sleep(Duration::from_secs(1)) => {}
            }
            self.slots().await?;
            link.send(&Reply::Running).await.map_err(Error::execution)?;
        }
    }

    async fn finished(&self, job: &Job, id: &JobId, success: SuccessfulJob) -> Result<Finished> {
        let locations = success.partition_location.into_iter().map(TryInto::<PartitionLocation>::try_into);
        let locations = locations.map(|location| Ok(Location::from(&location.map_err(Error::execution)?)));
        let mut locations = locations.collect::<Result<Vec<_>>>()?;
        locations.sort_by_key(|location| location.partition);
        if !locations.iter().map(|it| it.partition).eq(0..job.stages.last().map_or(0, |stage| stage.partitions)) {
            return Err(lost());
        }

        let request = tonic::Request::new(GetJobMetricsParams { job_id: id.to_string() });
        let stages = self.ballista.get_job_metrics(request).await.map_err(refusal)?.into_inner().stages;
        let metrics = stages.into_iter().flat_map(|stage| stage.operators).flat_map(|node| node.metrics);
        let mut tallies: Vec<_> = metrics
            .filter_map(|metric| match metric.metric? {
                Metric::Count(count) => Some((metric.partition, tally_in(&count.name)?)),
                _ => None,
            })
            .collect();
        // A notice quotes the first bad value.
        tallies.sort_by_key(|(partition, _)| *partition);
        Ok(Finished { locations, tallies: tallies.into_iter().map(|(_, tally)| tally).collect() })
    }
}

async fn ending_of(news: &mut mpsc::Receiver<JobStatus>) -> Result<SuccessfulJob> {
    loop {
        match news.recv().await.ok_or_else(Error::internal)?.status {
            Some(Status::Successful(success)) => return Ok(success),
            Some(Status::Failed(failure)) => return Err(error_of(&failure)),
            _ => {}
        }
    }
}

fn refusal(status: tonic::Status) -> Error {
    Error::execution(status.message())
}

fn state(config: SessionConfig) -> SessionState {
    SessionStateBuilder::new().with_config(config).build()
}

fn settings(resources: &Resources) -> Result<SessionConfig> {
    const MOST_SHUFFLE_BUFFER: usize = 256 << 20;
    let mut settings = SessionConfig::new()
        .with_option_extension(BallistaConfig::default())
        .with_create_default_catalog_and_schema(false)
        // The session has chosen the partitions.
        .with_target_partitions(1)
        .with_round_robin_repartition(false)
        .with_repartition_file_scans(false);
    let codec = match resources.compression {
        Compression::None => "none",
        Compression::Lz4 => "lz4",
        Compression::Zstd => "zstd",
    };
    let buffer = (resources.memory / 16).clamp(1 << 20, MOST_SHUFFLE_BUFFER).to_string();
    for (key, value) in [
        (config::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, "1"),
        (config::BALLISTA_SHUFFLE_COMPRESSION_CODEC, codec),
        (config::BALLISTA_SHUFFLE_SORT_BASED_MEMORY_LIMIT_PER_TASK_BYTES, &buffer),
        (config::BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, &MOST_MESSAGE_BYTES.to_string()),
        (config::BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, "100"),
    ] {
        settings.options_mut().set(key, value)?;
    }
    Ok(settings)
}
