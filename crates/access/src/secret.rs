//! Makes and checks the hashes of passwords and keys.

use std::sync::Arc;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use quick_cache::sync::Cache;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Deserialize;
use serde_json::Value;
use skerry_model::{ApiError, ErrorKind};
use tokio::sync::Semaphore;

use crate::invalid;

const MIN_PASSWORD_CHARACTERS: usize = 6;
const MAX_PASSWORD_BYTES: usize = 1024;
/// Each hash takes 19 MB and a core, so few run at once, and a flood of wrong passwords cannot starve searches.
const HASHES_AT_ONCE: usize = 1;
const MAX_WAITING_HASHES: usize = 256;
const REMEMBERED_LOGINS: usize = 10_000;

/// It has no `Debug`, and its errors never quote it.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Password(pub(crate) String);

impl TryFrom<Value> for Password {
    type Error = ApiError;

    fn try_from(json: Value) -> Result<Self, ApiError> {
        match json {
            Value::String(text)
                if text.chars().count() >= MIN_PASSWORD_CHARACTERS && text.len() <= MAX_PASSWORD_BYTES =>
            {
                Ok(Self(text))
            }
            _ => Err(invalid(format!(
                "passwords must be strings of at least [{MIN_PASSWORD_CHARACTERS}] characters and at most \
                 [{MAX_PASSWORD_BYTES}] bytes"
            ))),
        }
    }
}

/// Text with this many bytes of randomness.
pub(crate) fn random_text(bytes: usize) -> Result<String, ApiError> {
    let mut random = vec![0; bytes];
    SystemRandom::new()
        .fill(&mut random)
        .map_err(|_| ErrorKind::Internal.because("the system gives no random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}

/// For secrets that are too random to guess, and to compare others without showing their length.
pub(crate) fn quick_hash(secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, secret.as_bytes()))
}

pub(crate) struct Passwords {
    waiting: Semaphore,
    running: Arc<Semaphore>,
    /// Quick hashes of a slow hash with its password. A new password has a new slow hash, so nothing goes stale.
    verified: Cache<String, ()>,
}

impl Default for Passwords {
    fn default() -> Self {
        let (waiting, running) = (Semaphore::new(MAX_WAITING_HASHES), Arc::new(Semaphore::new(HASHES_AT_ONCE)));
        Self { waiting, running, verified: Cache::new(REMEMBERED_LOGINS) }
    }
}

impl Passwords {
    pub async fn hash(&self, password: &str) -> Result<String, ApiError> {
        let (password, salt) = (password.to_owned(), random_text(16)?);
        let hash = self.slowly(move || Argon2::default().hash_password_with_salt(password.as_bytes(), salt.as_bytes()));
        hash.await?.map(|hash| hash.to_string()).map_err(|_| ErrorKind::Internal.because("cannot hash the password"))
    }

    /// With no hash this takes as long as with one, so that the time does not tell which users exist.
    pub async fn verify(&self, password: &str, hash: Option<String>) -> Result<bool, ApiError> {
        let Some(hash) = hash else { return self.hash(password).await.map(|_| false) };
        let Err(unverified) = self.verified.get_value_or_guard_async(&quick_hash(&format!("{hash}:{password}"))).await
        else {
            return Ok(true);
        };
        let password = password.to_owned();
        let is_right =
            self.slowly(move || Argon2::default().verify_password(password.as_bytes(), hash.as_str()).is_ok()).await?;
        if is_right {
            unverified.insert(()).ok();
        }
        Ok(is_right)
    }

    async fn slowly<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
        let busy = || ErrorKind::Rejected.because("too many passwords are waiting to be checked");
        let _place = self.waiting.try_acquire().map_err(|_| busy())?;
        // The work holds the turn, since it goes on even if the client hangs up.
        let turn = self.running.clone().acquire_owned().await.map_err(|_| busy())?;
        let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        done.map_err(|_| ErrorKind::Internal.because("cannot check the password"))
    }
}
