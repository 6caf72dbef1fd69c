//! Calls a cluster's REST API as its administrator, on one of its pods.

use std::fmt::Display;
use std::net::SocketAddr;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Certificate, Client, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::conditions::Obstacle;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The cluster gives up on a change after 30 seconds, and says why.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(35);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The cluster will not take this request.
    #[error("{reason}")]
    Rejected { status: StatusCode, reason: String },
    /// A pod refuses a new password until the Secret has reached it.
    #[error("the pod does not take the password")]
    WrongLogin,
    /// The same request may pass later.
    #[error("{0}")]
    Unavailable(String),
}

impl Failure {
    /// `attempt` is what could not be done, such as "create the index".
    pub fn to_obstacle(&self, attempt: &str) -> Obstacle {
        let reason = if let Self::Rejected { .. } = self { "Rejected" } else { "ClusterNotReady" };
        Obstacle::new(reason, format!("cannot {attempt}: {self}"))
    }

    pub fn has_status(&self, expected: StatusCode) -> bool {
        matches!(self, Self::Rejected { status, .. } if *status == expected)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Unavailable(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

#[derive(Clone)]
pub struct Admin {
    client: Client,
    base: String,
    username: String,
    password: String,
}

impl Admin {
    /// The pod at `address` must show a certificate for `name` that `authority` has signed.
    pub fn new(name: &str, address: SocketAddr, authority: &str, login: [&str; 2]) -> Result<Self, Failure> {
        let client = Client::builder()
            .tls_certs_only([Certificate::from_pem(authority.as_bytes())?])
            .resolve(name, address)
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        let [username, password] = login.map(|text| without_line_break(text).to_owned());
        Ok(Self { client, base: format!("https://{name}:{}", address.port()), username, password })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let answer = self.send(Method::GET, path, None).await?;
        serde_json::from_value(answer)
            .map_err(|error| Failure::Unavailable(format!("an odd answer to {path}: {error}")))
    }

    /// None if there is no such thing.
    pub async fn find(&self, path: &str) -> Result<Option<Value>, Failure> {
        unless(StatusCode::NOT_FOUND, self.get(path).await)
    }

    pub async fn delete(&self, path: &str) -> Result<(), Failure> {
        unless(StatusCode::NOT_FOUND, self.send(Method::DELETE, path, None).await).map(drop)
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        self.send(Method::PUT, path, Some(body)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        self.send(Method::POST, path, Some(body)).await
    }

    pub async fn accepts_login(&self, username: &str, password: &str) -> Result<bool, Failure> {
        let user = Self { username: username.into(), password: password.into(), ..self.clone() };
        match user.get::<Value>("/_security/_authenticate").await {
            Err(Failure::WrongLogin) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let timeout = if method == Method::GET { READ_TIMEOUT } else { CHANGE_TIMEOUT };
        let request = self.client.request(method, format!("{}{path}", self.base)).timeout(timeout);
        let request = request.basic_auth(&self.username, Some(&self.password));
        let response = body.into_iter().fold(request, |request, body| request.json(body)).send().await?;
        let (status, answer) = (response.status(), response.json::<Value>().await?);
        if status.is_success() { Ok(answer) } else { Err(failure(status, &answer)) }
    }
}

fn failure(status: StatusCode, answer: &Value) -> Failure {
    let causes = std::iter::successors(answer.get("error"), |error| error.get("caused_by"));
    let mut reasons: Vec<_> = causes.filter_map(|error| error["reason"].as_str().or(error.as_str())).collect();
    reasons.dedup();
    let reason = reasons.join(": ");
    match status.as_u16() {
        401 => Failure::WrongLogin,
        408 | 429 | 500.. => Failure::Unavailable(format!("{status}: {reason}")),
        _ => Failure::Rejected { status, reason },
    }
}

/// Turns a rejection with this status into None.
pub fn unless<T>(status: StatusCode, answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        Err(failure) if failure.has_status(status) => Ok(None),
        answer => answer.map(Some),
    }
}

/// A name as one segment of a path.
pub fn segment(name: &str) -> impl Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

/// Whether REST would take `name` for one thing, and not for a pattern, a list or a step up the path.
pub fn is_plain_name(name: &str) -> bool {
    !["", ".", "..", "_all"].contains(&name) && !name.contains(['*', ','])
}

/// A Secret that was made from a file may end in a line break, which the nodes drop too.
pub fn without_line_break(secret: &str) -> &str {
    secret.trim_end_matches(['\r', '\n'])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_answer_that_will_not_change_is_a_rejection() {
        let answer = json!({ "error": { "reason": "bad mapping", "caused_by": { "reason": "no type [txet]" } } });
        for (status, reason, message) in [
            (400, "Rejected", "cannot try: bad mapping: no type [txet]"),
            (401, "ClusterNotReady", "cannot try: the pod does not take the password"),
            (503, "ClusterNotReady", "cannot try: 503 Service Unavailable: bad mapping: no type [txet]"),
        ] {
            let found = failure(StatusCode::from_u16(status).unwrap(), &answer).to_obstacle("try");
            assert_eq!(found, Obstacle::new(reason, message));
        }
    }
}
