//! Mutual TLS. Both ends must hold a certificate from the cluster's authority for the cluster's transport name.

use std::io;
use std::sync::Arc;

use rustls::client::verify_server_name;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, InvalidDnsNameError, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, VerifierBuilderError, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

#[derive(Clone)]
pub struct Tls {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
    name: ServerName<'static>,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("a certificate or key is not PEM: {0}")]
    Pem(#[from] pem::Error),
    #[error("the certificate, key and authority cannot be used: {0}")]
    Unusable(#[from] rustls::Error),
    #[error("the certificate authority cannot be used: {0}")]
    Authority(#[from] VerifierBuilderError),
    #[error("the cluster's name cannot be part of a DNS name")]
    ClusterName(#[from] InvalidDnsNameError),
}

impl Tls {
    /// The DNS name that every member's certificate must carry.
    pub fn member_name(cluster: &str) -> String {
        format!("{cluster}.transport.skerry.internal")
    }

    pub fn from_pem(cluster: &str, certificate: &[u8], key: &[u8], authority: &[u8]) -> Result<Self, TlsError> {
        let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<Vec<_>, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(key)?;
        let mut roots = RootCertStore::empty();
        for root in CertificateDer::pem_slice_iter(authority) {
            roots.add(root?)?;
        }
        let roots = Arc::new(roots);
        let members = WebPkiClientVerifier::builder(roots.clone()).build()?;
        let server = ServerConfig::builder_with_protocol_versions(&[&TLS13])
            .with_client_cert_verifier(members)
            .with_single_cert(chain.clone(), key.clone_key())?;
        let client = ClientConfig::builder_with_protocol_versions(&[&TLS13])
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        let name = ServerName::try_from(Self::member_name(cluster))?;
        Ok(Self { connector: Arc::new(client).into(), acceptor: Arc::new(server).into(), name })
    }

    pub(crate) async fn connect(&self, socket: TcpStream) -> io::Result<client::TlsStream<TcpStream>> {
        self.connector.connect(self.name.clone(), socket).await
    }

    /// The authority may sign other certificates too, so its signature alone does not make a member.
    pub(crate) async fn accept(&self, socket: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        let stream = self.acceptor.accept(socket).await?;
        let presented = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        presented
            .ok_or(rustls::Error::NoCertificatesPresented)
            .and_then(ParsedCertificate::try_from)
            .and_then(|certificate| verify_server_name(&certificate, &self.name))
            .map_err(io::Error::other)?;
        Ok(stream)
    }
}
