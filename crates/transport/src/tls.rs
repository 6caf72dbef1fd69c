//! Mutual TLS. Both ends must hold a certificate from the cluster's authority for the cluster's transport name.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::client::verify_server_name;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, InvalidDnsNameError, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, VerifierBuilderError, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

/// Clones share their certificates.
#[derive(Clone)]
pub struct Tls {
    ends: Arc<Mutex<(TlsConnector, TlsAcceptor)>>,
    name: ServerName<'static>,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("a certificate is not PEM: {0}")]
    Pem(#[from] pem::Error),
    #[error("the certificate, key and authority cannot be used: {0}")]
    Unusable(#[from] rustls::Error),
    #[error("the certificate authority cannot be used: {0}")]
    Authority(#[from] VerifierBuilderError),
    #[error("the cluster's name cannot be part of a DNS name")]
    ClusterName(#[from] InvalidDnsNameError),
    #[error("the key is not PEM")]
    Key,
    #[error("no cryptography is installed")]
    NoProvider,
}

impl Tls {
    /// The DNS name that every member's certificate must carry.
    pub fn member_name(cluster: &str) -> String {
        format!("{cluster}.transport.skerry.internal")
    }

    pub fn from_pem(cluster: &str, certificate: &[u8], key: &[u8], authority: &[u8]) -> Result<Self, TlsError> {
        let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<Vec<_>, _>>()?;
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| TlsError::Key)?;
        let provider = CryptoProvider::get_default().ok_or(TlsError::NoProvider)?;
        let mut roots = RootCertStore::empty();
        for root in CertificateDer::pem_slice_iter(authority) {
            roots.add(root?)?;
        }
        let roots = Arc::new(roots);
        let members = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(members)
            .with_single_cert(chain.clone(), key.clone_key())?;
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        let name = ServerName::try_from(Self::member_name(cluster))?;
        Ok(Self { ends: Arc::new(Mutex::new((Arc::new(client).into(), Arc::new(server).into()))), name })
    }

    /// New connections use the other's certificate and authorities. Open ones go on.
    pub fn replace(&self, newer: &Self) {
        let ends = newer.ends.lock().clone();
        *self.ends.lock() = ends;
    }

    pub(crate) async fn connect(&self, socket: TcpStream) -> io::Result<client::TlsStream<TcpStream>> {
        let connector = self.ends.lock().0.clone();
        connector.connect(self.name.clone(), socket).await
    }

    /// The authority may sign other certificates too, so its signature alone does not make a member.
    pub(crate) async fn accept(&self, socket: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        let acceptor = self.ends.lock().1.clone();
        let stream = acceptor.accept(socket).await?;
        let presented = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        presented
            .ok_or(rustls::Error::NoCertificatesPresented)
            .and_then(ParsedCertificate::try_from)
            .and_then(|certificate| verify_server_name(&certificate, &self.name))
            .map_err(io::Error::other)?;
        Ok(stream)
    }
}
