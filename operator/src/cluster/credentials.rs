//! What a cluster's Secrets hold. All of a pass's randomness is here, which keeps the plan a pure function.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::jiff::Timestamp;
use ring::rand::SystemRandom;
use skerry_kubernetes::SearchCluster;
use skerry_model::ApiError;
use skerry_model::units::parse_duration;

use crate::cluster::certificates::{self, Identity};
use crate::cluster::names::{Key, Kind, Names};
use crate::cluster::observe::Observed;
use crate::conditions::{Verdict, obstacle};
use crate::drift::digest;

const DEFAULT_USERNAME: &str = "admin";
const PASSWORD_BYTES: usize = 24;
/// A certificate, its key and its authority, as a TLS Secret names them.
pub const TLS_ENTRIES: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];
/// The same for the copy of a user's own, beside the operator's in the Secret that the pods mount.
pub const PUBLIC_ENTRIES: [&str; 3] = ["public.crt", "public.key", "public-ca.crt"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot issue a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot generate a password: the system gives no random bytes")]
    Password,
    #[error(transparent)]
    Lifetime(#[from] ApiError),
}

pub struct Credentials {
    pub authority: Identity,
    pub node: Identity,
    /// The user's own certificate, and its authority if that was given.
    pub public: Option<(Identity, Option<String>)>,
    /// Why `public` is not the one that the spec names, but the last that could be used.
    pub public_verdict: Verdict,
    pub username: String,
    pub password: String,
}

impl Credentials {
    /// Keeps whatever the Secrets hold that is still good, and generates the rest.
    pub fn renew(cluster: &SearchCluster, observed: &Observed, domain: &str, now: Timestamp) -> Result<Self, Error> {
        let (names, tls) = (Names::of(cluster), cluster.spec.tls.clone().unwrap_or_default());
        let read = |secret: &Key, entries: [&str; 3]| {
            let [certificate, key, authority] = entries.map(|entry| observed.secret(secret, entry));
            Some((Identity { certificate: certificate?, key: key? }, authority))
        };
        let held = |secret| read(&secret, TLS_ENTRIES).map(|(identity, _)| identity);
        let lifetime = tls.certificate_lifetime.map(|text| parse_duration("certificateLifetime", &text)).transpose()?;
        let lifetime = lifetime.unwrap_or(certificates::NODE_LIFETIME);
        let authority = certificates::authority(held(names.authority_secret()), &names.cluster, now)?;
        let node = certificates::node(held(names.tls_secret()), &authority, &names.dns_names(domain), lifetime, now)?;

        let own = tls.secret_name.map(|name| Key { kind: Kind::Secret, name }).map(|secret| {
            let Some(own) = read(&secret, TLS_ENTRIES) else {
                return obstacle("SecretMissing", format!("there is no {secret} with tls.crt and tls.key"));
            };
            let unusable = |error| obstacle("ChangeRefused", format!("cannot use {secret}: {error}"));
            certificates::check(&own.0).map_or_else(unusable, |()| Ok(own))
        });
        let (public, public_verdict) = match own.transpose() {
            Ok(public) => (public, Ok(())),
            Err(obstacle) => (read(&names.tls_secret(), PUBLIC_ENTRIES), Err(obstacle)),
        };

        let admin = names.admin_secret();
        let username = observed.secret(&admin, "username").unwrap_or_else(|| DEFAULT_USERNAME.into());
        let password = observed.secret(&admin, "password").map_or_else(generate_password, Ok)?;
        Ok(Self { authority, node, public, public_verdict, username, password })
    }

    /// Changes with anything that a node reads from its Secrets. The private key salts it, so that those who can read
    /// pods cannot test guesses at the password.
    pub fn fingerprint(&self) -> String {
        let Self { authority, node, public, username, password, .. } = self;
        let public = public.as_ref().map(|(identity, authority)| (&identity.certificate, authority));
        digest(&serde_json::json!([authority.certificate, node.certificate, node.key, public, username, password]))
    }
}

fn generate_password() -> Result<String, Error> {
    let random = ring::rand::generate::<[u8; PASSWORD_BYTES]>(&SystemRandom::new()).map_err(|_| Error::Password)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random.expose()))
}
