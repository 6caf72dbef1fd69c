//! Runs the real binary on free ports, with its data in a temporary directory.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_skerry");
/// Generous, since tests run side by side on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Killed when it is dropped.
pub struct Server {
    /// As in `http://127.0.0.1:40123`.
    pub http: String,
    pub grpc: String,
    pub directory: TempDir,
    /// The user and password that its requests carry.
    pub login: Option<(&'static str, &'static str)>,
    flags: Vec<String>,
    process: Child,
    client: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null unless the text is JSON.
    pub json: Value,
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// With more flags for `skerry serve`.
    pub async fn start_with(flags: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), flags).await
    }

    /// Its data is the folder `data` of this directory.
    pub async fn start_in(directory: TempDir, flags: &[&str]) -> Self {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube uses")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
        let process = spawn(&directory, &flags);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        let mut server =
            Self { http: String::new(), grpc: String::new(), directory, login: None, flags, process, client };
        server.learn_addresses().await;
        server
    }

    /// Kills it as `kill -9` does, and starts it again on the same data and new ports.
    pub async fn crash_and_restart(&mut self) {
        self.kill();
        self.process = spawn(&self.directory, &self.flags);
        self.learn_addresses().await;
    }

    pub fn kill(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }

    async fn learn_addresses(&mut self) {
        let line = eventually("the server listens", async || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the server has stopped");
            self.log()
                .split_inclusive('\n')
                .find(|it| it.contains(" serving ") && it.ends_with('\n'))
                .map(str::to_owned)
        })
        .await;
        let url = |key| format!("http://{}", line.split(' ').find_map(|word| word.strip_prefix(key)).unwrap());
        (self.http, self.grpc) = (url("http="), url("grpc="));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    /// A request such as `"PUT /index?refresh"`, to add headers or a body to. [`Answer::to`] sends it.
    pub fn request(&self, line: &str) -> RequestBuilder {
        self.login
            .iter()
            .fold(self.anonymous_request(line), |request, (user, password)| request.basic_auth(user, Some(password)))
    }

    pub fn anonymous_request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.http))
    }

    /// Sends a request with no body.
    pub async fn call(&self, line: &str) -> Answer {
        Answer::to(self.request(line)).await
    }

    pub async fn send(&self, line: &str, body: Value) -> Answer {
        Answer::to(self.request(line).json(&body)).await
    }

    pub async fn send_lines(&self, line: &str, lines: impl IntoIterator<Item = Value>) -> Answer {
        let body: String = lines.into_iter().map(|json| format!("{json}\n")).collect();
        Answer::to(self.request(line).header(CONTENT_TYPE, "application/x-ndjson").body(body)).await
    }

    /// Indexes documents under the ids 1, 2 and so on, and makes them searchable.
    pub async fn load(&self, index: &str, documents: impl IntoIterator<Item = Value>) {
        let with_action = |(document, id)| [serde_json::json!({"index": {"_id": id}}), document];
        let lines = documents.into_iter().zip(1..).flat_map(with_action);
        let answer = self.send_lines(&format!("POST /{index}/_bulk?refresh"), lines).await.ok();
        assert_eq!(answer["errors"], false, "{answer}");
    }

    pub async fn count(&self, indices: &str) -> u64 {
        self.call(&format!("GET /{indices}/_count")).await.ok()["count"].as_u64().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

fn spawn(directory: &TempDir, flags: &[String]) -> Child {
    let mut command = Command::new(BINARY);
    command.args(["serve", "--http=127.0.0.1:0", "--grpc=127.0.0.1:0", "--log=info"]).args(flags);
    command.arg("--data").arg(directory.path().join("data"));
    command.stderr(File::create(directory.path().join("log")).unwrap()).spawn().unwrap()
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    /// The body of an answer that must be a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text);
        self.json
    }

    /// Checks that it is an error with this status, whose text holds `telling`: its type, or part of its reason.
    #[track_caller]
    pub fn refused(self, status: u16, telling: &str) {
        assert!(self.status == status && self.text.contains(telling), "{}: {}", self.status, self.text);
    }
}

/// Tries until the attempt gives something.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
