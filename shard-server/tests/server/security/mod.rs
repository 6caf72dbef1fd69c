mod accounts;
mod certificates;
mod walk;

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Server};

const ADMIN_PASSWORD: &str = "admin-password";
const PASSWORD: &str = "user-password";

/// A server on which the harness's own requests are the administrator's, and the directory of its credentials.
async fn guarded(flags: &[&str]) -> (Server, TempDir) {
    let credentials = TempDir::new().unwrap();
    fs::write(credentials.path().join("username"), "admin\n").unwrap();
    fs::write(credentials.path().join("password"), ADMIN_PASSWORD).unwrap();
    let own = ["--credentials-dir", credentials.path().to_str().unwrap()];
    let mut server = Server::start_with(&[&own, flags].concat()).await;
    server.login = Some(("admin", ADMIN_PASSWORD));
    (server, credentials)
}

/// Makes the user `ada`, with one role.
async fn add_user(server: &Server, role: Value) {
    server.send("PUT /_security/role/hers", role).await.ok();
    server.send("PUT /_security/user/ada", json!({"password": PASSWORD, "roles": ["hers"]})).await.ok();
}

async fn call_as(server: &Server, (name, password): (&str, &str), line: &str, body: &str) -> Answer {
    let request = server.anonymous_request(line).basic_auth(name, Some(password));
    Answer::to(request.header("content-type", "application/json").body(body.to_owned())).await
}

async fn as_ada(server: &Server, line: &str, body: &str) -> Answer {
    call_as(server, ("ada", PASSWORD), line, body).await
}
