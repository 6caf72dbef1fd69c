//! Reads a node's certificates and credentials, and reads them again when they change.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use skerry_access::Admin;
use skerry_node::Tls;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// The operator calls a node by a name that ends so, and trusts only the cluster's own authority.
const INTERNAL_DOMAIN: &str = ".skerry.internal";

/// Some files of a directory, as they were at one moment.
#[derive(PartialEq)]
struct Files {
    directory: PathBuf,
    texts: BTreeMap<&'static str, String>,
}

impl Files {
    async fn read(directory: &Path, names: &[&'static str]) -> Result<Self> {
        let mut texts = BTreeMap::new();
        for &name in names {
            let path = directory.join(name);
            match tokio::fs::read_to_string(&path).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                text => drop(texts.insert(name, text.with_context(|| format!("cannot read {}", path.display()))?)),
            }
        }
        Ok(Self { directory: directory.to_owned(), texts })
    }

    fn text(&self, name: &str) -> Result<&str> {
        self.texts
            .get(name)
            .map(String::as_str)
            .with_context(|| format!("{} is missing", self.directory.join(name).display()))
    }
}

/// What `build` makes of the files, now and after each change. Files that it refuses leave the last good value in use.
async fn follow<T: Send + Sync + 'static>(
    directory: &Path,
    names: &'static [&'static str],
    build: impl Fn(&Files) -> Result<T> + Send + 'static,
) -> Result<watch::Receiver<T>> {
    let mut seen = Files::read(directory, names).await?;
    let (sender, receiver) = watch::channel(build(&seen)?);
    tokio::spawn(async move {
        while !sender.is_closed() {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let built = match Files::read(&seen.directory, names).await {
                Ok(files) if files == seen => continue,
                read => read.and_then(|files| {
                    seen = files;
                    build(&seen)
                }),
            };
            match built.map(|value| drop(sender.send_replace(value))) {
                Ok(()) => tracing::info!(files = ?names, "reloaded"),
                Err(error) => tracing::warn!(files = ?names, "still using the old files: {error:#}"),
            }
        }
    });
    Ok(receiver)
}

#[derive(Debug)]
struct Certificates {
    own: Arc<CertifiedKey>,
    /// The user's, for clients.
    public: Option<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_internal = hello.server_name().is_some_and(|name| name.ends_with(INTERNAL_DOMAIN));
        Some(self.public.as_ref().filter(|_| !is_internal).unwrap_or(&self.own).clone())
    }
}

pub async fn acceptors(tls_dir: &Path) -> Result<watch::Receiver<TlsAcceptor>> {
    let provider = CryptoProvider::get_default().context("no cryptography is installed")?;
    follow(tls_dir, &["tls.crt", "tls.key", "public.crt", "public.key"], move |files| {
        let own = certified_key(files, "tls", provider)?;
        let public = files.text("public.crt").is_ok().then(|| certified_key(files, "public", provider)).transpose()?;
        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Certificates { own, public }));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    })
    .await
}

fn certified_key(files: &Files, stem: &str, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_slice_iter(files.text(&format!("{stem}.crt"))?.as_bytes());
    let chain = chain.collect::<Result<_, _>>().with_context(|| format!("{stem}.crt is not PEM"))?;
    // The parser's own message could quote the key.
    let key = PrivateKeyDer::from_pem_slice(files.text(&format!("{stem}.key"))?.as_bytes()).ok();
    let certified =
        CertifiedKey::from_der(chain, key.with_context(|| format!("{stem}.key holds no PEM key"))?, provider);
    certified
        .map(Arc::new)
        .with_context(|| format!("cannot use {stem}.crt and {stem}.key in {}", files.directory.display()))
}

pub async fn transport_tls(tls_dir: &Path, cluster: &str) -> Result<Tls> {
    let cluster = cluster.to_owned();
    let mut versions = follow(tls_dir, &["tls.crt", "tls.key", "ca.crt"], move |files| {
        let (chain, key, authority) = (files.text("tls.crt")?, files.text("tls.key")?, files.text("ca.crt")?);
        Ok(Tls::from_pem(&cluster, chain.as_bytes(), key.as_bytes(), authority.as_bytes())?)
    })
    .await?;
    let tls = versions.borrow().clone();
    let in_use = tls.clone();
    tokio::spawn(async move {
        while versions.changed().await.is_ok() {
            in_use.replace(&versions.borrow());
        }
    });
    Ok(tls)
}

pub async fn admin(credentials_dir: &Path) -> Result<watch::Receiver<Admin>> {
    follow(credentials_dir, &["username", "password"], |files| {
        // An editor or `echo` leaves a line break that is no part of the secret.
        let [username, password] =
            [files.text("username")?, files.text("password")?].map(|text| text.trim_end_matches(['\r', '\n']));
        let place = files.directory.display();
        ensure!(!username.is_empty() && !password.is_empty(), "the username and password in {place} must not be empty");
        ensure!(!username.contains(':'), "the username in {place} must not contain a colon");
        Ok(Admin::new(username, password))
    })
    .await
}
