//! A scheduler and two executors, each a process of its own on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::Tested;
use crate::home::{Home, Ran};

trials![
    divided_queries_give_the_local_rows,
    divided_writes_give_the_local_tables,
    notices_and_errors_are_the_local_ones,
    a_write_outlives_a_killed_executor,
    a_write_fails_whole_when_all_executors_are_killed,
    the_job_of_a_killed_session_stops,
    a_missing_or_foreign_cluster_is_reported,
    only_holders_of_the_secret_are_let_in,
    no_rows_are_open_to_strangers,
    a_signal_ends_each_role_cleanly,
];

/// A process that is killed when this is dropped.
struct Role {
    process: Child,
    address: String,
}

impl Role {
    /// Returns once the process is ready.
    fn start(home: &Home, arguments: &[&str]) -> Tested<Self> {
        let process = home.combdb().args(arguments).env("TMPDIR", home.path("")).stderr(Stdio::piped()).spawn()?;
        let mut role = Self { process, address: String::new() };
        let mut line = String::new();
        BufReader::new(role.process.stderr.as_mut().ok_or("no stderr")?).read_line(&mut line)?;
        role.address = line.trim_end().split_once(" listening on ").ok_or(&line)?.1.to_owned();
        Ok(role)
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the process is this one's child, and has not been waited for.
        unsafe { libc::kill(self.process.id() as i32, signal) };
    }
}

impl Drop for Role {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

struct Cluster {
    executors: Vec<Role>,
    scheduler: Role,
    /// Of the roles, apart from that of the sessions.
    home: Home,
}

impl Cluster {
    fn start(executors: usize) -> Tested<Self> {
        let home = Home::new()?;
        let scheduler = Role::start(&home, &["scheduler", "--port", "0"])?;
        let executor = |_| Role::start(&home, &["executor", "--scheduler", &scheduler.address, "--slots", "2"]);
        Ok(Self { executors: (0..executors).map(executor).collect::<Tested<_>>()?, scheduler, home })
    }

    /// Every task of a write gets files of its own, as if the tables were large.
    fn flags<'a>(&'a self, script: &'a str) -> [&'a str; 7] {
        ["--cluster", &self.scheduler.address, "--hiveconf", "hive.merge.smallfiles.avgsize=0", "-S", "-e", script]
    }

    fn spawn(&self, home: &Home, script: &str) -> Tested<Child> {
        Ok(home.combdb().args(self.flags(script)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }

    fn shuffle_files(&self) -> Vec<PathBuf> {
        found(&self.home, "combdb-executor-*/**/*.arrow")
    }
}

pub fn run_slt(path: &Path) -> Tested {
    let cluster = Cluster::start(2)?;
    crate::run_slt(path, &["--cluster", &cluster.scheduler.address])
}

fn found(home: &Home, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}{pattern}", glob::Pattern::escape(&home.path("").to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}

fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) -> Tested {
    let started = Instant::now();
    while !is_so() {
        if started.elapsed() > Duration::from_secs(60) {
            return Err(format!("it never happened that {what}").into());
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// A warehouse with the table `big`, which is large enough for four tasks, and the table `small`.
fn home_with_tables(rows: u64) -> Tested<Home> {
    let home = Home::new()?;
    let row = |id: u64| {
        let key = if id.is_multiple_of(101) { "\\N".to_owned() } else { (id * 7919 % 1000).to_string() };
        let amount = if id.is_multiple_of(7) { "\\N".to_owned() } else { format!("{}.{:02}", id * 31 % 500, id % 100) };
        format!("{id},{key},{},{amount},the text of row {:020}\n", id % 5, id * 48271 % 9973)
    };
    home.write("big.csv", &(0..rows).map(row).collect::<String>())?;
    home.write("small.csv", &(900..1100).map(|key| format!("{key},name {}\n", key % 9)).collect::<String>())?;
    let script = "CREATE TABLE big (id INT, k INT, g INT, d DECIMAL(9,2), s STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
        CREATE TABLE small (k INT, name STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
        LOAD DATA LOCAL INPATH 'big.csv' INTO TABLE big; LOAD DATA LOCAL INPATH 'small.csv' INTO TABLE small";
    home.output(&["-e", script])?;
    Ok(home)
}

const ROWS: u64 = 50_000;

/// Runs each line of a script in both places. Its rows are compared in order if it ends in `-- in order`.
fn compare(script: &str) -> Tested {
    let (cluster, here, there) = (Cluster::start(2)?, home_with_tables(ROWS)?, home_with_tables(ROWS)?);
    let mut failures = Vec::new();
    for line in script.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
        let (wanted, got) = (here.run(&["-S", "-e", line])?, there.run(&cluster.flags(line))?);
        let [wanted_rows, got_rows] = [&wanted, &got].map(|ran| {
            let mut rows: Vec<_> = ran.stdout.lines().collect();
            if !line.ends_with("-- in order") {
                rows.sort_unstable();
            }
            rows
        });
        if wanted.status != Some(0) || got.status != Some(0) || wanted_rows != got_rows {
            let first = wanted_rows.iter().zip(&got_rows).find(|(wanted, got)| wanted != got);
            let counts = (wanted_rows.len(), got_rows.len());
            failures.push(format!("{line}\n{counts:?} rows, {first:?}\n{}{}", wanted.stderr, got.stderr));
        }
    }
    if !failures.is_empty() {
        return Err(failures.join("\n").into());
    }
    assert_eq!(found(&there, "warehouse/_meta/work/*"), [] as [PathBuf; 0]);
    wait_until("the executors cleared their folders", || cluster.shuffle_files().is_empty())
}

fn divided_queries_give_the_local_rows() -> Tested {
    compare(include_str!("../cluster/queries.hql"))
}

fn divided_writes_give_the_local_tables() -> Tested {
    compare(include_str!("../cluster/writes.hql"))
}

fn notices_and_errors_are_the_local_ones() -> Tested {
    let (cluster, home) = (Cluster::start(2)?, home_with_tables(ROWS)?);
    home.output(&["-e", "CREATE TABLE p (id INT) PARTITIONED BY (part INT); ALTER TABLE big CHANGE d d DATE"])?;
    for (script, said) in [
        ("SELECT count(d) FROM big WHERE id = 40001 OR d IS NOT NULL", "column d: "),
        ("SELECT count(assert_true(id <> 40000)) FROM big", "ASSERT_TRUE"),
        ("SELECT (SELECT id FROM big WHERE k = 1) FROM small", "more than one row"),
        (
            "SET hive.exec.max.dynamic.partitions=40; INSERT INTO p PARTITION (part) SELECT id, id DIV 1000 FROM big",
            "20004",
        ),
        ("SELECT TRANSFORM (id) USING 'false' FROM big", "20003"),
    ] {
        let (wanted, got) = (home.run(&["-S", "-e", script])?, home.run(&cluster.flags(script))?);
        assert!(wanted.stderr.to_lowercase().contains(&said.to_lowercase()), "{wanted:?}");
        // Which bad value a scan meets first depends on its threads.
        let gist = |ran: Ran| (ran.status, ran.stdout, ran.stderr.split("the first is").next().map(str::to_owned));
        assert_eq!(gist(wanted), gist(got));
    }
    assert_eq!(home.output(&["-S", "-e", "SHOW PARTITIONS p"])?, "");
    Ok(())
}

/// Its tasks shuffle, and then write for long enough to be caught at it.
const SLOW_WRITE: &str = "SET hive.exec.compress.output=true;
    CREATE TABLE copy AS SELECT id, sha2(repeat(max(s), 40), 512) AS digest, repeat(max(s), 10) AS s FROM big GROUP BY id";
const CHECK_COPY: &str = "SELECT count(*), count(DISTINCT id), sum(id) FROM copy";

fn a_write_outlives_a_killed_executor() -> Tested {
    const ROWS: u64 = 200_000;
    let home = home_with_tables(ROWS)?;
    for is_staging in [false, true] {
        let cluster = Cluster::start(2)?;
        let session = cluster.spawn(&home, SLOW_WRITE)?;
        wait_until("the job got that far", || match is_staging {
            true => !found(&home, "warehouse/_meta/work/**/0000*").is_empty(),
            false => !cluster.shuffle_files().is_empty(),
        })?;
        cluster.executors[0].signal(libc::SIGKILL);
        let ran = Ran::from(session.wait_with_output()?);
        assert_eq!(ran.status, Some(0), "{ran:?}");
        assert_eq!(home.output(&cluster.flags(CHECK_COPY))?, format!("{ROWS}\t{ROWS}\t{}\n", ROWS * (ROWS - 1) / 2));
        assert_eq!(found(&home, "warehouse/copy/*").len(), 4);
        home.output(&["-e", "DROP TABLE copy"])?;
        assert_eq!(found(&home, "warehouse/_meta/work/*"), [] as [PathBuf; 0]);
    }
    Ok(())
}

fn a_write_fails_whole_when_all_executors_are_killed() -> Tested {
    let (cluster, home) = (Cluster::start(2)?, home_with_tables(200_000)?);
    let session = cluster.spawn(&home, SLOW_WRITE)?;
    wait_until("a file was staged", || !found(&home, "warehouse/_meta/work/**/0000*").is_empty())?;
    cluster.executors.iter().for_each(|executor| executor.signal(libc::SIGKILL));
    let ran = Ran::from(session.wait_with_output()?);
    assert!(ran.status == Some(1) && ran.stderr.contains("executor"), "{ran:?}");
    assert_eq!(home.output(&["-S", "-e", "SHOW TABLES"])?, "big\nsmall\n");
    assert_eq!([found(&home, "warehouse/copy"), found(&home, "warehouse/_meta/work/*")].concat(), [] as [PathBuf; 0]);
    Ok(())
}

fn the_job_of_a_killed_session_stops() -> Tested {
    let (cluster, home) = (Cluster::start(2)?, home_with_tables(ROWS)?);
    let endless = "SELECT count(*) FROM big a, big b, big c WHERE a.id + b.id <> c.id";
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let session = Role { process: cluster.spawn(&home, endless)?, address: String::new() };
        // The build sides come first, and leave four files each.
        wait_until("the join began", || cluster.shuffle_files().len() > 8)?;
        session.signal(signal);
        wait_until("the job was cleared", || cluster.shuffle_files().is_empty())?;
        assert_eq!(home.output(&cluster.flags("SELECT count(*) FROM big"))?, format!("{ROWS}\n"));
    }
    Ok(())
}

fn a_missing_or_foreign_cluster_is_reported() -> Tested {
    let home = Home::new()?;
    let complaint = |arguments: &[&str], said: &str| {
        let ran = home.run(arguments)?;
        if ran.status == Some(1) && ran.stderr.contains(said) { Ok(()) } else { Tested::Err(format!("{ran:?}").into()) }
    };
    complaint(&["--cluster", "no port", "-e", "SELECT 1"], "HOST:PORT")?;
    let mut cluster = Cluster::start(0)?;
    complaint(&cluster.flags("SELECT 1"), "has no executors")?;
    cluster.scheduler.process.kill()?;
    cluster.scheduler.process.wait()?;
    complaint(&cluster.flags("SELECT 1"), "cannot use the scheduler at")?;

    let other = TcpListener::bind("127.0.0.1:0")?;
    let address = other.local_addr()?.to_string();
    thread::spawn(move || {
        for mut socket in other.incoming().flatten() {
            BufReader::new(&socket)
                .read_line(&mut String::new())
                .and_then(|_| socket.write_all(b"combdb 99.0.0\n"))
                .ok();
        }
    });
    complaint(&["--cluster", &address, "-e", "SELECT 1"], "it is combdb 99.0.0")?;
    complaint(&["executor", "--scheduler", &address], "it is combdb 99.0.0")
}

fn only_holders_of_the_secret_are_let_in() -> Tested {
    let (cluster, stranger) = (Cluster::start(1)?, Home::new()?);
    let file = stranger.path(".combdb_cluster_secret");
    let complaint = |arguments: &[&str], said: &str| {
        let ran = Ran::from(stranger.combdb().env_remove("COMBDB_CLUSTER_SECRET_FILE").args(arguments).output()?);
        if ran.status == Some(1) && ran.stderr.contains(said) { Ok(()) } else { Tested::Err(format!("{ran:?}").into()) }
    };
    complaint(&cluster.flags("SELECT 1"), "its secret differs")?;
    complaint(&["executor", "--scheduler", &cluster.scheduler.address], "its secret differs")?;
    assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o600);

    fs::write(&file, "short\n")?;
    complaint(&["scheduler", "--port", "0"], "at least 16 characters")?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
    complaint(&["scheduler", "--port", "0"], "chmod 600")?;
    assert_eq!(stranger.output(&cluster.flags("SELECT 1"))?, "1\n");
    Ok(())
}

/// Ballista's own requests are gRPC, whose status 16 means that the caller is not known.
fn no_rows_are_open_to_strangers() -> Tested {
    let cluster = Cluster::start(1)?;
    for (role, call) in [
        (&cluster.scheduler, "ballista.protobuf.SchedulerGrpc/GetJobStatus"),
        (&cluster.executors[0], "arrow.flight.protocol.FlightService/DoGet"),
    ] {
        let flags = "-si --noproxy * --http2-prior-knowledge -X POST -H content-type:application/grpc".split(' ');
        let ran = Ran::from(Command::new("curl").args(flags).arg(format!("http://{}/{call}", role.address)).output()?);
        assert!(ran.stdout.contains("grpc-status: 16"), "{call}: {ran:?}");
    }
    let folder = found(&cluster.home, "combdb-executor-*").pop().ok_or("the executor has no folder")?;
    assert_eq!(fs::metadata(folder)?.permissions().mode() & 0o777, 0o700);
    Ok(())
}

fn a_signal_ends_each_role_cleanly() -> Tested {
    let (mut cluster, home) = (Cluster::start(3)?, Home::new()?);
    for (executor, signal) in [(0, libc::SIGTERM), (1, libc::SIGINT)] {
        cluster.executors[executor].signal(signal);
        assert_eq!(cluster.executors[executor].process.wait()?.code(), Some(0));
        assert_eq!(home.output(&cluster.flags("SELECT 1"))?, "1\n");
    }
    cluster.scheduler.signal(libc::SIGTERM);
    assert_eq!(cluster.scheduler.process.wait()?.code(), Some(0));
    assert_eq!(cluster.executors[2].process.wait()?.code(), Some(1));
    assert_eq!(fs::read_dir(cluster.home.path(""))?.count(), 0);
    Ok(())
}
