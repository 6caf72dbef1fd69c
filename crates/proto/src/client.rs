//! One connection, with its login, for all three services.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Error};
use tonic::{Request, Status};

use crate::v1::admin_client::AdminClient;
use crate::v1::documents_client::DocumentsClient;
use crate::v1::ingest_client::IngestClient;
use crate::v1::search_client::SearchClient;

pub type Connection = InterceptedService<Channel, Login>;

/// Cheap to clone. Its answers have no size limit, where tonic's own is 4 MiB.
#[derive(Clone)]
pub struct Client {
    channel: Channel,
    login: Login,
}

impl Client {
    /// Connects in plain text to a URL such as `http://127.0.0.1:9400`.
    pub async fn connect(url: impl Into<String>) -> Result<Self, Error> {
        Ok(Endpoint::from_shared(url.into())?.connect().await?.into())
    }

    /// Connects to an `https` URL, trusting only the authority with this PEM certificate.
    pub async fn connect_tls(url: impl Into<String>, authority: impl AsRef<[u8]>) -> Result<Self, Error> {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
        Ok(Endpoint::from_shared(url.into())?.tls_config(tls)?.connect().await?.into())
    }

    #[must_use]
    pub fn with_login(self, username: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
        let mut header: AsciiMetadataValue = format!("Basic {encoded}").parse().expect("base64 is printable ASCII");
        header.set_sensitive(true);
        Self { login: Login(Some(header)), ..self }
    }

    pub fn documents(&self) -> DocumentsClient<Connection> {
        DocumentsClient::new(self.connection()).max_decoding_message_size(usize::MAX)
    }

    pub fn search(&self) -> SearchClient<Connection> {
        SearchClient::new(self.connection()).max_decoding_message_size(usize::MAX)
    }

    pub fn admin(&self) -> AdminClient<Connection> {
        AdminClient::new(self.connection()).max_decoding_message_size(usize::MAX)
    }

    pub fn ingest(&self) -> IngestClient<Connection> {
        IngestClient::new(self.connection()).max_decoding_message_size(usize::MAX)
    }

    fn connection(&self) -> Connection {
        InterceptedService::new(self.channel.clone(), self.login.clone())
    }
}

impl From<Channel> for Client {
    fn from(channel: Channel) -> Self {
        Self { channel, login: Login(None) }
    }
}

/// Adds the `authorization` header to every call.
#[derive(Clone)]
pub struct Login(Option<AsciiMetadataValue>);

impl Interceptor for Login {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
