//! Accepts HTTP connections, with or without TLS, and closes them without failing a request.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::vitals::OpenConnection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::activity::{Activity, Verdict, Watched};
use crate::work::meters::{SLOW_CLIENTS, SURPLUS_CONNECTIONS};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails when the process is out of file handles, and would fail again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Closing an idle connection fails a request that is already on its way, so a busy client gets this long to be told
/// in an answer that the connection is closing.
const IDLE_GRACE: Duration = Duration::from_millis(250);
const IDLE_TIMEOUT: Duration = Duration::from_mins(15);
/// Of a request's line and headers together. In HTTP/1.1 it also bounds what a connection buffers.
const MAX_HEADER_BYTES: usize = 96 << 10;
/// So many connections past the limit are kept for so long, to be told of it. Others are closed unanswered.
const MAX_SURPLUS_CONNECTIONS: usize = 256;
const SURPLUS_LIFETIME: Duration = Duration::from_secs(2);

/// Answers the requests of one port. One that has an [`ApiError`] among its extensions must be refused with it, unless
/// it is a probe.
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
    client_timeout: Duration,
    max_connections: usize,
    places: Arc<Semaphore>,
    surplus_places: Arc<Semaphore>,
}

impl Listeners {
    pub fn new(tls: Option<watch::Receiver<TlsAcceptor>>, max_connections: usize, client_timeout: Duration) -> Self {
        Self {
            tls,
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
            client_timeout,
            max_connections,
            places: Arc::new(Semaphore::new(max_connections)),
            surplus_places: Arc::new(Semaphore::new(MAX_SURPLUS_CONNECTIONS)),
        }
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
        let place = self.places.try_acquire();
        let refusal = place.is_err().then(|| {
            SURPLUS_CONNECTIONS.fetch_add(1, Relaxed);
            let limit = self.max_connections;
            ErrorKind::Rejected.because(format!("the node has all of its [--max-connections] of [{limit}] open"))
        });
        let Ok(_place) = place.or_else(|_| self.surplus_places.try_acquire()) else { return };
        let lifetime = if refusal.is_some() { SURPLUS_LIFETIME } else { Duration::MAX };
        let _counted = handler.connected();
        let served = async {
            socket.set_nodelay(true)?;
            match self.tls.as_ref().map(|current| current.borrow().clone()) {
                Some(tls) => {
                    self.speak_http(timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??, handler, refusal).await
                }
                None => self.speak_http(socket, handler, refusal).await,
            }
        };
        if let Ok(Err(error)) = timeout(lifetime, served).await {
            tracing::debug!(%error, "a connection ended badly");
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        handler: impl Handler,
        refusal: Option<ApiError>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let activity = Arc::<Activity>::default();
        let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
            let (handler, running) = (handler.clone(), activity.start_request());
            if let Some(refusal) = &refusal {
                request.extensions_mut().insert(refusal.clone());
            }
            async move {
                let _running = running;
                Ok::<_, Infallible>(handler.handle(request).await)
            }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(MAX_HEADER_BYTES).keep_alive(refusal.is_none());
        // A client that stops in the middle of its headers cannot answer a ping.
        builder.http2().adaptive_window(true).timer(TokioTimer::new());
        builder.http2().keep_alive_interval(self.client_timeout).keep_alive_timeout(self.client_timeout);
        let stream = TokioIo::new(Watched::new(stream, activity.clone()));
        let mut connection = pin!(builder.serve_connection(stream, service));
        // A token of its own, so that connections do not contend for one lock each time they are polled.
        let closing = self.closing.child_token();
        let grace_is_over = async {
            closing.cancelled().await;
            sleep(IDLE_GRACE).await;
        };
        tokio::select! {
            ended = connection.as_mut() => return ended,
            () = grace_is_over => {}
            watched = self.watch(&activity, IDLE_TIMEOUT) => watched?,
        }
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            ended = connection => ended,
            watched = self.watch(&activity, Duration::MAX) => Ok(watched?),
        }
    }

    /// Returns once the connection has been idle for so long, and fails if its client stalls.
    async fn watch(&self, activity: &Activity, max_idle: Duration) -> Result<(), &'static str> {
        let (mut before, mut idle) = (activity.look(), Duration::ZERO);
        while idle < max_idle {
            sleep(self.client_timeout).await;
            let now = activity.look();
            idle = match now.since(std::mem::replace(&mut before, now), self.client_timeout) {
                Verdict::Busy => Duration::ZERO,
                Verdict::Idle => idle + self.client_timeout,
                Verdict::Stalled => {
                    SLOW_CLIENTS.fetch_add(1, Relaxed);
                    return Err("the client stalled for longer than --client-timeout");
                }
            };
        }
        Ok(())
    }
}
