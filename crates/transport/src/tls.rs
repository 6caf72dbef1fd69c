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

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
    use tokio::net::TcpListener;

    use super::*;

    type Authority = CertifiedIssuer<'static, KeyPair>;

    fn authority(name: &str) -> Authority {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    fn member(certified_for: &str, signer: &Authority, trusted: &[&Authority]) -> Tls {
        #[expect(deprecated, reason = "it is the provider that the server installs")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let (key, params) = (KeyPair::generate().unwrap(), CertificateParams::new([Tls::member_name(certified_for)]));
        let certificate = params.unwrap().signed_by(&key, signer).unwrap().pem();
        let bundle: String = trusted.iter().map(|authority| authority.pem()).collect();
        Tls::from_pem("c", certificate.as_bytes(), key.serialize_pem().as_bytes(), bundle.as_bytes()).unwrap()
    }

    async fn connects(client: &Tls, server: &Tls) -> bool {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (dialled, accepted) =
            tokio::join!(client.connect(socket), server.accept(listener.accept().await.unwrap().0));
        dialled.is_ok() && accepted.is_ok()
    }

    #[tokio::test]
    async fn a_running_member_takes_up_a_new_authority_and_drops_the_old() {
        let (old, new) = (authority("old"), authority("new"));
        let running = member("c", &old, &[&old]);
        let (behind, ahead) = (member("c", &old, &[&old, &new]), member("c", &new, &[&old, &new]));
        assert!(connects(&behind, &running).await && !connects(&ahead, &running).await);
        running.clone().replace(&member("c", &new, &[&new]));
        assert!(connects(&ahead, &running).await && connects(&running, &ahead).await);
        assert!(!connects(&behind, &running).await && !connects(&running, &behind).await);
    }

    #[tokio::test]
    async fn a_certificate_for_another_name_does_not_make_a_member() {
        let signer = authority("shared");
        let (own, other) = (member("c", &signer, &[&signer]), member("d", &signer, &[&signer]));
        assert!(!connects(&other, &own).await && !connects(&own, &other).await);
    }
}
