//! What a cluster's Secrets hold. All of a pass's randomness is here, which keeps the plan a pure function.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::jiff::Timestamp;
use ring::rand::SystemRandom;

use crate::certificates::{self, Identity};
use crate::drift::digest;
use crate::names::{Key, Names};
use crate::observe::Observed;

const DEFAULT_USERNAME: &str = "admin";
const PASSWORD_BYTES: usize = 24;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot issue a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot generate a password: the system gives no random bytes")]
    Password,
}

pub struct Credentials {
    pub authority: Identity,
    pub node: Identity,
    pub username: String,
    pub password: String,
}

impl Credentials {
    /// Keeps whatever the Secrets hold that is still good, and generates the rest.
    pub fn renew(names: &Names, observed: &Observed, cluster_domain: &str, now: Timestamp) -> Result<Self, Error> {
        let identity = |secret: Key| {
            Some(Identity {
                certificate: observed.secret(&secret, "tls.crt")?,
                key: observed.secret(&secret, "tls.key")?,
            })
        };
        let authority = certificates::authority(identity(names.authority_secret()), &names.cluster, now)?;
        let node = certificates::node(identity(names.tls_secret()), &authority, &names.dns_names(cluster_domain), now)?;
        let admin = names.admin_secret();
        let username = observed.secret(&admin, "username").unwrap_or_else(|| DEFAULT_USERNAME.into());
        let password = observed.secret(&admin, "password").map_or_else(generate_password, Ok)?;
        Ok(Self { authority, node, username, password })
    }

    /// Changes with anything that a node reads when it starts. The private key salts it, so that those who can read
    /// pods cannot test guesses at the password.
    pub fn fingerprint(&self) -> String {
        let Self { authority, node, username, password } = self;
        digest(&serde_json::json!([authority.certificate, node.certificate, node.key, username, password]))
    }
}

fn generate_password() -> Result<String, Error> {
    let random = ring::rand::generate::<[u8; PASSWORD_BYTES]>(&SystemRandom::new()).map_err(|_| Error::Password)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random.expose()))
}
