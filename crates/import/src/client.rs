//! The few REST calls that the command line makes.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use reqwest::header::{self, HeaderValue};
use reqwest::{Certificate, Method, StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Above the minute for which a node holds a write while a shard has no primary.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// With the backoff doubling, an overloaded node gets about 100 seconds.
const MAX_RETRIES: u32 = 11;

/// Where a node is, and how to log in to it.
#[derive(Clone, Debug, clap::Args)]
pub struct Connection {
    /// A node's REST address
    #[arg(long, env = "SKERRY_URL", default_value = "http://127.0.0.1:9200", hide_env_values = true)]
    pub url: String,
    /// The user to log in as
    #[arg(long, env = "SKERRY_USERNAME", requires = "password")]
    pub username: Option<String>,
    /// That user's password; the variable keeps it out of the process list
    #[arg(long, env = "SKERRY_PASSWORD", hide_env_values = true, requires = "username")]
    pub password: Option<String>,
    /// The PEM certificate of the authority that signed the node's [default: the system's authorities]
    #[arg(long, env = "SKERRY_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    login: Option<(String, String)>,
    api_key: Option<HeaderValue>,
    /// What to say if the login is refused.
    login_advice: &'static str,
}

/// The pauses between attempts at something that a node cannot do just now.
#[derive(Default)]
pub(crate) struct Backoff {
    retries: u32,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
}

/// An error as a node reports it.
#[derive(Deserialize)]
pub(crate) struct Failure {
    #[serde(rename = "type")]
    kind: String,
    reason: Option<String>,
    caused_by: Option<Box<Failure>>,
}

impl Client {
    pub fn new(connection: &Connection) -> Result<Self> {
        Self::connect(connection, "--url", "the node wants a valid --username and --password")
    }

    /// Of the cluster that a migration reads.
    pub(crate) fn of_source(connection: &Connection, api_key: Option<&str>) -> Result<Self> {
        let advice = "the source wants a valid --from-username and --from-password, or --from-api-key";
        let mut client = Self::connect(connection, "--from", advice)?;
        if let Some(key) = api_key {
            let mut value = HeaderValue::try_from(format!("ApiKey {key}")).context("--from-api-key is not a key")?;
            value.set_sensitive(true);
            client.api_key = Some(value);
        }
        let has_two = client.url.password().is_some() && (client.login.is_some() || client.api_key.is_some());
        ensure!(!has_two, "--from holds a login, so it takes neither --from-username nor --from-api-key");
        Ok(client)
    }

    fn connect(connection: &Connection, url_flag: &str, login_advice: &'static str) -> Result<Self> {
        let url = Url::parse(&connection.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("{url_flag} must look like http://127.0.0.1:9200"))?;
        let mut http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
        if let Some(path) = &connection.ca {
            let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            http = http.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        } else if url.scheme() == "http" {
            // Otherwise the system's authorities are loaded, and a small image has none.
            http = http.tls_certs_only([]);
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            http = http.no_proxy();
        }
        let login = connection.username.clone().zip(connection.password.clone());
        Ok(Self { http: http.build()?, url, login, api_key: None, login_advice })
    }

    /// Its address, without any login.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) async fn get(&self, path: &[&str]) -> Result<Value> {
        object(&self.request(Method::GET, path, Bytes::new()).await?.success()?)
    }

    pub(crate) async fn get_if_present(&self, path: &[&str]) -> Result<Option<Value>> {
        self.request(Method::GET, path, Bytes::new()).await?.unless_missing()?.as_deref().map(object).transpose()
    }

    /// Null if the server has no such endpoint, or nothing to list there.
    pub(crate) async fn get_if_offered(&self, path: &[&str]) -> Result<Value> {
        let answer = self.request(Method::GET, path, Bytes::new()).await?;
        match answer.status {
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Ok(Value::Null),
            _ => object(&answer.success()?),
        }
    }

    pub async fn search(&self, index: &str, body: &Value) -> Result<Value> {
        self.json(Method::POST, &[index, "_search"], body).await
    }

    /// Makes a request that must succeed.
    pub(crate) async fn json(&self, method: Method, path: &[&str], body: &Value) -> Result<Value> {
        let answer = self.request(method, path, body.to_string().into()).await?;
        Ok(serde_json::from_slice(&answer.success()?)?)
    }

    /// A client whose requests also have these URL parameters.
    pub(crate) fn with_parameters(&self, parameters: &[(&str, &str)]) -> Self {
        let mut client = self.clone();
        client.url.query_pairs_mut().extend_pairs(parameters);
        client
    }

    /// Creates the index unless it exists, in which case its own mapping stands.
    pub(crate) async fn ensure_index(&self, index: &str, mapping: Option<Value>) -> Result<()> {
        let body = json!({ "mappings": mapping.unwrap_or_else(|| json!({})) });
        let answer = self.request(Method::PUT, &[index], body.to_string().into()).await?;
        if answer.failure().is_some_and(|failure| failure.kind == "resource_already_exists_exception") {
            return Ok(());
        }
        answer.success().map(drop).with_context(|| format!("cannot create the index [{index}]"))
    }

    pub(crate) async fn refresh(&self, index: &str) -> Result<()> {
        let answer = self.request(Method::POST, &[index, "_refresh"], Bytes::new()).await?;
        let answer: Value = serde_json::from_slice(&answer.success()?)?;
        if answer["_shards"]["failed"] != 0 {
            bail!("some shards could not be refreshed: {}", answer["_shards"]);
        }
        Ok(())
    }

    /// Tries again after a 429, which says that nothing was done.
    pub(crate) async fn request(&self, method: Method, path: &[&str], body: Bytes) -> Result<Answer> {
        let mut backoff = Backoff::default();
        loop {
            let answer = self.attempt(method.clone(), path, body.clone()).await?;
            ensure!(answer.status != StatusCode::UNAUTHORIZED, self.login_advice);
            if answer.status != StatusCode::TOO_MANY_REQUESTS || !backoff.wait().await {
                return Ok(answer);
            }
        }
    }

    async fn attempt(&self, method: Method, path: &[&str], body: Bytes) -> Result<Answer> {
        let mut url = self.url.clone();
        url.path_segments_mut().map_err(|()| anyhow!("--url has no host"))?.pop_if_empty().extend(path);
        let mut request = self.http.request(method, url).header(header::CONTENT_TYPE, "application/json").body(body);
        if let Some((username, password)) = &self.login {
            request = request.basic_auth(username, Some(password));
        }
        if let Some(key) = &self.api_key {
            request = request.header(header::AUTHORIZATION, key);
        }
        let no_answer = || format!("no answer from {}", self.origin());
        let response = request.send().await.map_err(reqwest::Error::without_url).with_context(no_answer)?;
        Ok(Answer { status: response.status(), body: response.bytes().await.with_context(no_answer)? })
    }
}

fn object(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).map(Value::Object).context("the answer is not a JSON object")
}

impl Backoff {
    /// False, at once, when it is time to give up.
    pub async fn wait(&mut self) -> bool {
        if self.retries == MAX_RETRIES {
            return false;
        }
        tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(self.retries)).await;
        self.retries += 1;
        true
    }
}

impl Answer {
    pub fn unless_missing(self) -> Result<Option<Bytes>> {
        (self.status != StatusCode::NOT_FOUND).then(|| self.success()).transpose()
    }

    pub fn success(self) -> Result<Bytes> {
        match (self.status, self.failure()) {
            (status, _) if status.is_success() => Ok(self.body),
            (_, Some(failure)) => bail!(failure.describe()),
            (status, None) => bail!("the server answered {status}"),
        }
    }

    fn failure(&self) -> Option<Failure> {
        #[derive(Deserialize)]
        struct Body {
            error: Failure,
        }
        let body = (!self.status.is_success()).then_some(&self.body)?;
        serde_json::from_slice(body).ok().map(|body: Body| body.error)
    }
}

impl Failure {
    pub fn describe(&self) -> String {
        let chain = std::iter::successors(Some(self), |failure| failure.caused_by.as_deref());
        chain.map(|failure| failure.reason.as_deref().unwrap_or(&failure.kind)).collect::<Vec<_>>().join(": ")
    }
}
