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

use anyhow::Result;
use http::request::Parts;
use http::{Request, Response};
use hyper::body::Incoming;
use skerry_access::Access;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::Node;
use skerry_proto::v1::admin_server::{self, AdminServer};
use skerry_proto::v1::documents_server::{self, DocumentsServer};
use skerry_proto::v1::ingest_server::{self, IngestServer};
use skerry_proto::v1::search_server::{self, SearchServer};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tower::ServiceExt;

use crate::serve::Handler;
use crate::work::MAX_REQUEST_BYTES;

/// The only calls that need no credentials.
const PROBES: [&str; 2] = ["/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"];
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
    services: Services,
}

/// Implements every service.
#[derive(Clone)]
struct Services {
    node: Node,
    stopping: CancellationToken,
}

impl Grpc {
    pub async fn new(node: &Node, access: Access, stopping: &CancellationToken) -> Result<Self> {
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
        let services = Services { node: node.clone(), stopping: stopping.clone() };
        let routes =
            Routes::new(health).add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);
        Ok(Self { routes: routes.prepare(), access, services })
    }

    /// The services, with a handle on the node that reaches only what the caller may.
    async fn admit(&self, head: &Parts) -> Result<Services, ApiError> {
        let caller = self.access.authenticate(&head.method, &head.uri, &head.headers).await?;
        let path = head.uri.path();
        let rule =
            rules::rule_for(path).ok_or_else(|| ErrorKind::Forbidden.because(format!("no rule admits [{path}]")))?;
        Ok(Services { node: caller.admit(rule, &self.services.node)?, ..self.services.clone() })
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
    type Body = tonic::body::Body;

    async fn handle(self, request: Request<Incoming>) -> Response<Self::Body> {
        let (head, body) = request.into_parts();
        let admitted =
            if PROBES.contains(&head.uri.path()) { Ok(self.services.clone()) } else { self.admit(&head).await };
        let services = match admitted {
            Ok(services) => services,
            Err(refusal) => return convert::status(refusal).into_http(),
        };
        let (uri, request) = (head.uri.clone(), Request::from_parts(head, body));
        let Ok(response) = match uri.path().split('/').nth(1).unwrap_or_default() {
            documents_server::SERVICE_NAME => {
                DocumentsServer::new(services).max_decoding_message_size(MAX_REQUEST_BYTES).oneshot(request).await
            }
            search_server::SERVICE_NAME => {
                SearchServer::new(services).max_decoding_message_size(MAX_REQUEST_BYTES).oneshot(request).await
            }
            ingest_server::SERVICE_NAME => {
                IngestServer::new(services).max_decoding_message_size(MAX_REQUEST_BYTES).oneshot(request).await
            }
            admin_server::SERVICE_NAME => {
                AdminServer::new(services).max_decoding_message_size(MAX_REQUEST_BYTES).oneshot(request).await
            }
            _ => self.routes.oneshot(request).await,
        };
        response
    }
}

type Answer<T> = Result<tonic::Response<T>, tonic::Status>;

/// Runs a call in the node's terms, and gives its failure a gRPC status.
async fn answer<T>(call: impl Future<Output = Result<T, ApiError>>) -> Answer<T> {
    call.await.map(tonic::Response::new).map_err(convert::status)
}
