//! `thalweg serve`

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use thalweg_engine::history::History;
use thalweg_engine::{Scheduler, printable};
use tokio::runtime::Handle;

use super::schedule::announce;
use crate::arguments::{Folder, OnCluster, Resources, Variables};
use crate::error::{Error, Result};
use crate::monitor::{Guard, Monitor};
use crate::terminal::{self, GOOD};
use crate::{runtime, task};

const TOKEN_VARIABLE: &str = "THALWEG_TOKEN";
const MIN_TOKEN_CHARS: usize = 16;
const DEFAULT_PORT: u16 = 7878;

#[derive(Debug, clap::Args)]
pub struct Serve {
    /// A port, an address, or both. Any address but loopback needs a token, and so does any other user
    #[arg(long, value_name = "ADDRESS", value_parser = address, default_value = "127.0.0.1:7878")]
    listen: SocketAddr,

    /// A file with the token that visitors must give [default: the environment variable THALWEG_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Only show what happens: run no schedule, and let nobody start or cancel a run
    #[arg(long)]
    read_only: bool,

    #[command(flatten)]
    folder: Folder,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    resources: Resources,

    #[command(flatten)]
    cluster: OnCluster,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse()
        && !text.starts_with("::")
    {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().or_else(|_| (text.trim_matches(['[', ']']), DEFAULT_PORT).to_socket_addrs());
    let first = found.ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or_else(|| format!("give a port or an address, such as {DEFAULT_PORT} or 0.0.0.0:{DEFAULT_PORT}"))
}

impl Serve {
    pub fn execute(self) -> Result {
        let (token, project) = (self.token()?, self.folder.project()?);
        let mut options = self.cluster.spread(self.resources.limit(self.variables.options()));
        let progress = task::listen(&mut options, false);
        History::open(&project)?;
        let scheduler = (!self.read_only).then(|| Scheduler::new(project.clone(), options.clone())).transpose()?;
        let scheduler = scheduler.map(|scheduler| scheduler.listen(announce(progress, false)));
        let cannot_listen = |cause| Error::Listen { address: self.listen, cause };
        let listener = TcpListener::bind(self.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let guard = Guard::new(token.as_deref(), address.port());
        runtime::block_on(&options, async {
            let acting = scheduler.clone().map(|scheduler| (scheduler, Handle::current()));
            Monitor::new(project.clone(), options.clone(), guard, acting).serve(listener).map_err(Error::Start)?;
            terminal::tell(format!("{GOOD}Serving{GOOD:#} {}. Ctrl-C stops it.", printable(&project.name())));
            terminal::data(&format!("http://{address}"))?;
            match &scheduler {
                Some(scheduler) => scheduler.run().await?,
                None => options.cancel.cancelled().await,
            }
            Ok(())
        })?
    }

    fn token(&self) -> Result<Option<String>> {
        let token = match &self.token_file {
            Some(file) => {
                Some(std::fs::read_to_string(file).map_err(|cause| Error::TokenFile { file: file.clone(), cause })?)
            }
            None => std::env::var(TOKEN_VARIABLE).ok(),
        };
        match token.as_deref().map(str::trim) {
            None if self.listen.ip().is_loopback() => Ok(None),
            None => Err(Error::NoToken(self.listen)),
            Some(token) if token.len() < MIN_TOKEN_CHARS || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::WeakToken(MIN_TOKEN_CHARS))
            }
            Some(token) => Ok(Some(token.to_owned())),
        }
    }
}
