//! Opens a replication connection. The driver has no such mode, so the socket is ours: the driver signs in through a
//! pipe, and its first message gets one more parameter on the way.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, SslNegotiation};
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::datastore::postgres::connect::words;

const REPLICATION: &[u8] = b"replication\0database\0";

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Socket = Box<dyn Duplex>;

type Failure = Box<dyn Error + Send + Sync>;

/// A socket to one of the hosts, on which the server waits for a command.
pub async fn open(mut config: Config, host: usize, tls: MakeRustlsConnect) -> Result<Socket, Failure> {
    let (mut socket, binding) = secure(&config, host, tls).await?;
    let (theirs, mut ours) = tokio::io::duplex(8 << 10);
    let relay = async {
        let length = ours.read_u32().await?;
        let mut startup = vec![0; length.saturating_sub(4) as usize];
        ours.read_exact(&mut startup).await?;
        startup.pop();
        let length = length + REPLICATION.len() as u32;
        socket.write_all(&[&length.to_be_bytes(), &startup[..], REPLICATION, b"\0"].concat()).await?;
        socket.flush().await?;
        tokio::io::copy_bidirectional(&mut { ours }, &mut socket).await
    };
    config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
    tokio::select! {
        // Once the relay has ended, the driver tells why.
        () = async { drop(relay.await); std::future::pending().await } => {}
        signed_in = config.connect_raw(theirs, Secured(binding)) => drop(signed_in.map_err(|cause| words(&cause))?),
    }
    Ok(socket)
}

async fn secure(config: &Config, at: usize, mut tls: MakeRustlsConnect) -> Result<(Socket, ChannelBinding), Failure> {
    let port = *config.get_ports().get(at).or(config.get_ports().first()).unwrap_or(&5432);
    let (mut socket, name) = match (&config.get_hosts()[at], config.get_hostaddrs().get(at)) {
        (Host::Tcp(name), Some(address)) => (TcpStream::connect((*address, port)).await?, name),
        (Host::Tcp(name), None) => (TcpStream::connect((name.as_str(), port)).await?, name),
        (Host::Unix(folder), _) => {
            let socket = UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?;
            return Ok((Box::new(socket), ChannelBinding::none()));
        }
    };
    socket.set_nodelay(true)?;
    let mut is_secure = config.get_ssl_mode() != SslMode::Disable;
    if is_secure && config.get_ssl_negotiation() == SslNegotiation::Postgres {
        let mut request = BytesMut::new();
        postgres_protocol::message::frontend::ssl_request(&mut request);
        socket.write_all(&request).await?;
        is_secure = socket.read_u8().await? == b'S';
    }
    match is_secure {
        true => {
            let socket = MakeTlsConnect::<TcpStream>::make_tls_connect(&mut tls, name)?.connect(socket).await?;
            let binding = socket.channel_binding();
            Ok((Box::new(socket), binding))
        }
        false if config.get_ssl_mode() == SslMode::Require => Err("server does not support TLS".into()),
        false => Ok((Box::new(socket), ChannelBinding::none())),
    }
}

/// Gives the driver the real socket's channel binding.
struct Secured(ChannelBinding);

struct Pipe {
    stream: DuplexStream,
    binding: std::cell::Cell<Option<ChannelBinding>>,
}

impl TlsConnect<DuplexStream> for Secured {
    type Stream = Pipe;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Pipe>>;

    fn connect(self, stream: DuplexStream) -> Self::Future {
        std::future::ready(Ok(Pipe { stream, binding: Some(self.0).into() }))
    }
}

impl TlsStream for Pipe {
    fn channel_binding(&self) -> ChannelBinding {
        self.binding.take().unwrap_or_else(ChannelBinding::none)
    }
}

impl AsyncRead for Pipe {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
