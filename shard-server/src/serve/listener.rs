//! Accepts HTTP connections, with or without TLS, and closes them without failing a request.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use skerry_node::vitals::OpenConnection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails when the process is out of file handles, and would fail again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Closing an idle connection fails a request that is already on its way, so a busy client gets this long to be told
/// in an answer that the connection is closing.
const IDLE_GRACE: Duration = Duration::from_millis(250);

/// Answers the requests of one port.
pub trait Handler: Clone + Send + Sync + 'static {
    type Body: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static;

    fn handle(self, request: Request<Incoming>) -> impl Future<Output = Response<Self::Body>> + Send;

    /// What it returns is kept for as long as the new connection lasts.
    fn connected(&self) -> Option<OpenConnection> {
        None
    }
}

#[derive(Clone)]
pub struct Listeners {
    tls: Option<watch::Receiver<TlsAcceptor>>,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Listeners {
    pub fn new(tls: Option<watch::Receiver<TlsAcceptor>>) -> Self {
        Self { tls, closing: CancellationToken::new(), tasks: TaskTracker::new() }
    }

    pub fn serve(&self, listener: TcpListener, handler: impl Handler) {
        self.tasks.spawn(self.clone().accept(listener, handler));
    }

    /// Stops accepting, and returns once every request has its answer and every connection is closed.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn accept(self, listener: TcpListener, handler: impl Handler) {
        // A connection that is already waiting is preferred to the signal to close.
        while let Some(accepted) = tokio::select! {
            biased;
            accepted = listener.accept() => Some(accepted),
            () = self.closing.cancelled() => None,
        } {
            match accepted {
                Ok((socket, _)) => drop(self.tasks.spawn(self.clone().connection(socket, handler.clone()))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }

    async fn connection(self, socket: TcpStream, handler: impl Handler) {
        let _counted = handler.connected();
        let served = async {
            socket.set_nodelay(true)?;
            match self.tls.as_ref().map(|current| current.borrow().clone()) {
                Some(tls) => self.speak_http(timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??, handler).await,
                None => self.speak_http(socket, handler).await,
            }
        };
        if let Err(error) = served.await {
            tracing::debug!(%error, "a connection ended badly");
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        handler: impl Handler,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let service = hyper::service::service_fn(|request| {
            let handler = handler.clone();
            async move { Ok::<_, Infallible>(handler.handle(request).await) }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http2().adaptive_window(true);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        // A token of its own, so that connections do not contend for one lock each time they are polled.
        let closing = self.closing.child_token();
        let grace_is_over = async {
            closing.cancelled().await;
            sleep(IDLE_GRACE).await;
        };
        tokio::select! {
            ended = connection.as_mut() => return ended,
            () = grace_is_over => connection.as_mut().graceful_shutdown(),
        }
        connection.await
    }
}
