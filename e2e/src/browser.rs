//! Headless Chromium, driven through `chromedriver` by the WebDriver protocol. Both are found on `PATH`.

use std::process::{Child, Stdio};
use std::thread;

use reqwest::Url;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::connection::Connection;
use crate::tools::{command, free_addresses, run, wait_for};

/// WebDriver's code for the key, for [`Browser::type_in`].
pub const ENTER: char = '\u{e007}';
/// The member that holds an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1400,1000";

/// Every step waits for its element. Dropping it closes the browser, after printing the page if the test has failed.
pub struct Browser {
    driver: Child,
    connection: Connection,
    session: String,
    profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let [address] = free_addresses();
        let driver = command(&format!("chromedriver --port={}", address.port())).stdout(Stdio::null()).spawn();
        let mut browser = Self {
            driver: driver.expect("chromedriver is on PATH"),
            connection: Connection::local(&address.to_string(), ""),
            session: String::new(),
            profile: TempDir::new().expect("a directory can be made"),
        };
        let profile = format!("--user-data-dir={}", browser.profile.path().display());
        // Chromium's sandbox refuses to run as root.
        let as_root = (run("id -u").trim() == "0").then_some("--no-sandbox");
        let args: Vec<_> = FLAGS.split_whitespace().chain([profile.as_str()]).chain(as_root).collect();
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let answer =
            browser.connection.call("POST /session", &json!({ "capabilities": { "alwaysMatch": wanted } }).to_string());
        browser.session = answer["value"]["sessionId"].as_str().expect("a session has an id").to_owned();
        browser
    }

    /// Opens a page, and answers its request for a password. The browser remembers the login for that host and port.
    #[track_caller]
    pub fn log_in(&self, url: &str, (user, password): (&str, &str)) {
        let mut url = Url::parse(url).expect("the URL is valid");
        url.set_username(user).and(url.set_password(Some(password))).expect("the URL has a host");
        self.open(url.as_str());
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        wait_for("the page to load", || self.post("url", json!({ "url": url })));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        wait_for(&format!("a click on {selector}"), || self.act_on(selector, "click", json!({})));
    }

    /// Replaces what a field holds.
    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        wait_for(&format!("{selector} to take text"), || {
            self.act_on(selector, "clear", json!({}))?;
            self.act_on(selector, "value", json!({ "text": text }))
        });
    }

    /// Sends keys to an element that is not a field.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        wait_for(&format!("{selector} to take keys"), || self.act_on(selector, "value", json!({ "text": keys })));
    }

    /// Waits until an element that matches holds this text.
    #[track_caller]
    pub fn await_text(&self, selector: &str, wanted: &str) {
        wait_for(&format!("{selector} to say {wanted:?}"), || {
            let texts = self.texts(selector)?;
            if texts.iter().any(|text| text.contains(wanted)) { Ok(()) } else { Err(format!("{texts:?}")) }
        });
    }

    #[track_caller]
    pub fn await_count(&self, selector: &str, wanted: usize) {
        wait_for(&format!("{wanted} of {selector}"), || {
            let texts = self.texts(selector)?;
            if texts.len() == wanted { Ok(()) } else { Err(format!("{texts:?}")) }
        });
    }

    /// Uncaught exceptions and breaches of the page's policy since the last call. A refused request is neither.
    pub fn errors(&self) -> Vec<Value> {
        let log = wait_for("the browser's log", || self.post("se/log", json!({ "type": "browser" })));
        log.as_array().expect("a log is a list").iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }

    fn texts(&self, selector: &str) -> Result<Vec<String>, String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)";
        let texts = self.post("execute/sync", json!({ "script": script, "args": [selector] }))?;
        serde_json::from_value(texts).map_err(|error| error.to_string())
    }

    fn act_on(&self, selector: &str, action: &str, body: Value) -> Result<Value, String> {
        let found = self.post("element", json!({ "using": "css selector", "value": selector }))?;
        self.post(&format!("element/{}/{action}", found[ELEMENT].as_str().expect("an element has an id")), body)
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        let request = format!("POST /session/{}/{path}", self.session);
        Ok(self.connection.try_call(&request, &body.to_string())?["value"].take())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() {
            println!("the page said: {:?}", self.texts("body"));
        }
        self.connection.send(&format!("DELETE /session/{}", self.session), "").ok();
        self.driver.kill().and_then(|()| self.driver.wait()).ok();
    }
}
