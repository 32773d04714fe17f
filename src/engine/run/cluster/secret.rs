//! The secret that a cluster's sessions, scheduler and executors share.
//!
//! The two ends of a link prove it to each other without sending it. Ballista's own connections have no such exchange,
//! so each request on them carries a pass, which is derived from the secret and goes only to peers that have proved it.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use ballista_core::extension::EndpointOverrideFn;
use blake3::Hash;
use tonic::{Request, Status};
use uuid::Uuid;

use crate::{Error, Result};

const FILE_VARIABLE: &str = "COMBDB_CLUSTER_SECRET_FILE";
const FILE_IN_HOME: &str = ".combdb_cluster_secret";
const LEAST_BYTES: usize = 16;

pub(super) struct Secret {
    pub file: PathBuf,
    key: [u8; blake3::KEY_LEN],
}

impl Secret {
    /// The secret of this process. Its file is read once, and made if it is missing.
    pub fn get() -> Result<&'static Self> {
        static SECRET: OnceLock<Secret> = OnceLock::new();
        if let Some(secret) = SECRET.get() {
            return Ok(secret);
        }
        let file = env::var_os(FILE_VARIABLE).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(FILE_IN_HOME)));
        let file = file.ok_or_else(|| Error::setting(format!("there is no home folder, so set {FILE_VARIABLE}")))?;
        let unusable =
            |cause| Error::execution(format!("cannot use the cluster's secret in {}: {cause}", file.display()));
        let key = blake3::derive_key("combdb cluster secret", &read_or_make(&file).map_err(unusable)?);
        Ok(SECRET.get_or_init(|| Self { file, key }))
    }

    /// What only a holder of the secret can make of this text.
    pub fn proof(&self, text: &str) -> String {
        self.hash(text.as_bytes()).to_string()
    }

    pub fn is_proof(&self, proof: &str, text: &str) -> bool {
        // Hashes compare in constant time.
        Hash::from_hex(proof).is_ok_and(|proof| proof == self.hash(text.as_bytes()))
    }

    fn hash(&self, bytes: &[u8]) -> Hash {
        blake3::keyed_hash(&self.key, bytes)
    }

    pub fn pass(&self) -> String {
        self.proof("pass")
    }

    pub fn is_pass(&self, pass: &str) -> bool {
        self.is_proof(pass, "pass")
    }

    /// Puts the pass in each request of a gRPC client. Ballista lets us set no header but the user agent.
    pub fn showing_pass(&'static self) -> EndpointOverrideFn {
        Arc::new(|endpoint| Ok(endpoint.user_agent(self.pass())?))
    }

    /// Guards a gRPC service.
    pub fn asking_for_pass(&'static self) -> impl Fn(Request<()>) -> Result<Request<()>, Status> + Clone {
        |request| {
            let agent = request.metadata().get("user-agent").and_then(|agent| agent.to_str().ok());
            match agent.and_then(|agent| agent.split(' ').next()) {
                Some(pass) if self.is_pass(pass) => Ok(request),
                _ => Err(Status::unauthenticated("the request lacks the cluster's secret")),
            }
        }
    }
}

fn read_or_make(file: &Path) -> io::Result<Vec<u8>> {
    if !file.try_exists()? {
        // The roles may start together, so the file appears whole, and the first to make it wins.
        let mut made = tempfile::NamedTempFile::new_in(file.with_file_name("."))?;
        writeln!(made, "{}", Uuid::new_v4().simple())?;
        made.as_file().sync_all()?;
        if let Err(failure) = made.persist_noclobber(file)
            && failure.error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(failure.error);
        }
    }
    if fs::metadata(file)?.permissions().mode() & 0o006 != 0 {
        return Err(io::Error::other("every account can open it: run chmod 600 on it"));
    }
    let secret = fs::read(file)?.trim_ascii().to_vec();
    if secret.len() < LEAST_BYTES {
        return Err(io::Error::other(format!("it must have at least {LEAST_BYTES} characters")));
    }
    Ok(secret)
}
