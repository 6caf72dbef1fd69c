//! Reads a node's certificates and credentials.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use skerry_node::Tls;
use tokio_rustls::TlsAcceptor;

use crate::access::Access;

pub fn acceptor(tls_dir: &Path) -> Result<TlsAcceptor> {
    let chain = read(tls_dir, "tls.crt")?;
    let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>();
    let key = PrivateKeyDer::from_pem_slice(read(tls_dir, "tls.key")?.as_bytes());
    let mut config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain.context("tls.crt is not PEM")?, key.context("tls.key holds no PEM key")?)
        .with_context(|| format!("cannot use the certificate and key in {}", tls_dir.display()))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

pub fn transport_tls(tls_dir: &Path, cluster: &str) -> Result<Tls> {
    let (chain, key, authority) = (read(tls_dir, "tls.crt")?, read(tls_dir, "tls.key")?, read(tls_dir, "ca.crt")?);
    Ok(Tls::from_pem(cluster, chain.as_bytes(), key.as_bytes(), authority.as_bytes())?)
}

pub fn access(credentials_dir: &Path) -> Result<Access> {
    let (username, password) = (read(credentials_dir, "username")?, read(credentials_dir, "password")?);
    // An editor or `echo` leaves a line break that is no part of the secret.
    let [username, password] = [&username, &password].map(|text| text.trim_end_matches(['\r', '\n']));
    let place = credentials_dir.display();
    ensure!(!username.is_empty() && !password.is_empty(), "the username and password in {place} must not be empty");
    ensure!(!username.contains(':'), "the username in {place} must not contain a colon");
    Ok(Access::password(username, password))
}

fn read(directory: &Path, name: &str) -> Result<String> {
    let path = directory.join(name);
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}
