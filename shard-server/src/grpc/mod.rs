//! The gRPC API: each call is translated into one call on the node.

mod admin;
mod analyze;
mod convert;
mod documents;
mod ingest;
mod names;
mod query;
mod resharding;
mod rules;
mod search;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use skerry_access::Access;
use skerry_model::memory::{DOCUMENTS, Reservation, TREES};
use skerry_model::{ApiError, ErrorKind};
use skerry_node::{Node, request_span};
use skerry_proto::v1::admin_server::{self, AdminServer};
use skerry_proto::v1::documents_server::{self, DocumentsServer};
use skerry_proto::v1::ingest_server::{self, IngestServer};
use skerry_proto::v1::search_server::{self, SearchServer};
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tower::ServiceExt;
use tracing::Instrument;

use self::rules::Call;
use crate::serve::Handler;
use crate::work::meters::GRPC_LATENCIES;
use crate::work::{Intake, MAX_REQUEST_BYTES, counted, opaque_id};

/// The only calls that need no credentials.
const PROBES: [&str; 2] = ["/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"];
const MAX_PROBE_BYTES: usize = 1 << 10;
/// What the health service reports on. The empty name is the whole server.
const SERVICES: [&str; 5] = [
    "",
    ingest_server::SERVICE_NAME,
    documents_server::SERVICE_NAME,
    search_server::SERVICE_NAME,
    admin_server::SERVICE_NAME,
];

#[derive(Clone)]
pub struct Grpc {
    /// Health and reflection, which never reach the node.
    routes: Routes,
    access: Access,
    node: Node,
    stopping: CancellationToken,
    client_timeout: Duration,
}

/// Implements every service, for one call.
#[derive(Clone)]
struct Services {
    /// It reaches only what the caller may.
    node: Node,
    /// What the call's messages have drawn.
    memory: Arc<Reservation>,
    stopping: CancellationToken,
}

impl Grpc {
    pub async fn new(
        node: &Node,
        access: Access,
        stopping: &CancellationToken,
        client_timeout: Duration,
    ) -> Result<Self> {
        let (reporter, health) = tonic_health::server::health_reporter();
        for service in SERVICES {
            reporter.set_service_status(service, ServingStatus::Serving).await;
        }
        tokio::spawn(report_stopping(reporter, stopping.clone()));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(skerry_proto::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = Routes::new(health.max_decoding_message_size(MAX_PROBE_BYTES));
        let routes = routes.add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);
        Ok(Self { routes: routes.prepare(), access, node: node.clone(), stopping: stopping.clone(), client_timeout })
    }

    async fn admit(&self, head: &Parts, call: Option<Call>) -> Result<(Node, Call), ApiError> {
        head.extensions.get::<ApiError>().cloned().map_or(Ok(()), Err)?;
        let caller = self.access.authenticate(&head.method, &head.uri, &head.headers).await?;
        let call = call.ok_or_else(|| ErrorKind::Forbidden.because(format!("no rule admits [{}]", head.uri.path())))?;
        Ok((caller.admit(call.rule, &self.node)?.tagged(opaque_id(&head.headers)), call))
    }

    async fn serve(self, request: Request<Incoming>, call: Option<Call>) -> Result<Response<Body>, ApiError> {
        let (head, body) = request.into_parts();
        let (node, call) = self.admit(&head, call).await?;
        let (span, memory) = (request_span(node.opaque_id().map(|id| &**id)), Arc::<Reservation>::default());
        let cost = if matches!(call.method, "Write" | "Bulk" | "StreamBulk") { DOCUMENTS } else { TREES };
        let intake = Intake::new(body, memory.clone(), cost, self.client_timeout);
        let intake = intake.streaming(call.method == "StreamBulk");
        let services = Services { node, memory: memory.clone(), stopping: self.stopping };
        macro_rules! served_by {
            ($server:ident) => {{
                let request = Request::from_parts(head, intake.map_err(convert::status));
                $server::new(services)
                    .max_decoding_message_size(MAX_REQUEST_BYTES)
                    .oneshot(request)
                    .instrument(span)
                    .await
            }};
        }
        let Ok(response) = match call.service {
            documents_server::SERVICE_NAME => served_by!(DocumentsServer),
            search_server::SERVICE_NAME => served_by!(SearchServer),
            ingest_server::SERVICE_NAME => served_by!(IngestServer),
            admin_server::SERVICE_NAME => served_by!(AdminServer),
            _ => self.routes.oneshot(Request::from_parts(head, intake.into_inner())).await,
        };
        Ok(response.map(|body| Body::new(body.map_frame(|frame| frame.map_data(counted)))))
    }
}

async fn report_stopping(mut reporter: HealthReporter, stopping: CancellationToken) {
    stopping.cancelled().await;
    for service in SERVICES {
        reporter.set_service_status(service, ServingStatus::NotServing).await;
        // This ends the watches, which would otherwise keep their connections open, and fails later checks.
        reporter.clear_service_status(service).await;
    }
}

impl Handler for Grpc {
    type Body = Body;

    async fn handle(self, request: Request<Incoming>) -> Response<Body> {
        if PROBES.contains(&request.uri().path()) {
            let Ok(response) = self.routes.oneshot(request).await;
            return response;
        }
        let (started, call) = (Instant::now(), rules::find(request.uri().path()));
        let response = self.serve(request, call).await.unwrap_or_else(|refusal| convert::status(refusal).into_http());
        let (service, method) = call.map_or(("other", "other"), |call| (call.service, call.method));
        let labels = [("service", service), ("method", method), ("code", convert::code_name(response.headers()))];
        GRPC_LATENCIES.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        response
    }
}

type Answer<T> = Result<tonic::Response<T>, tonic::Status>;

/// Runs a call in the node's terms, and gives its failure a gRPC status.
async fn answer<T>(call: impl Future<Output = Result<T, ApiError>>) -> Answer<T> {
    call.await.map(tonic::Response::new).map_err(convert::status)
}
