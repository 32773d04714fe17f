//! `combdb serve` and `combdb password`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use combdb_server::{Options, Server, password_line};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::arguments::ServeOptions;
use crate::failure::{Failure, Result};

pub fn run(options: &ServeOptions) -> Result<()> {
    if let Some(missing) =
        options.allow.iter().find(|folder| !folder.is_dir() && !combdb_fs::Location::new(folder).is_remote())
    {
        return Err(Failure::at(missing, "there is no such folder"));
    }
    let server = Server::bind(
        options.location.open(options.definitions.settings(), Some(options.allow.clone()))?,
        Options {
            host: options.host.clone(),
            port: options.port,
            password_file: options.password_file.clone(),
            tls: options.tls_cert.clone().zip(options.tls_key.clone()),
            max_sessions: options.max_sessions.get(),
            result_timeout: Duration::from_secs(options.result_timeout.get()),
            session_timeout: Duration::from_secs(options.session_timeout.get()),
        },
    )?;
    let secure = if options.tls_cert.is_some() { ";ssl=true" } else { "" };
    writeln!(io::stderr(), "Listening on jdbc:hive2://{}/default{secure}", server.address()?)?;
    server.run()
}

pub fn print_password_line(user: &str) -> Result<()> {
    let password = if io::stdin().is_terminal() { read_unseen()? } else { read_line()? };
    Ok(writeln!(io::stdout(), "{}", password_line(user, &password)?)?)
}

fn read_line() -> io::Result<String> {
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
}

fn read_unseen() -> io::Result<String> {
    let usual = tcgetattr(io::stdin())?;
    let mut quiet = usual.clone();
    quiet.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(io::stdin(), OptionalActions::Now, &quiet)?;
    let line = write!(io::stderr(), "Password: ").and_then(|()| read_line());
    tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
    line
}
