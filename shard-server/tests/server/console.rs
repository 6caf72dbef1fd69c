//! The console's files. What they do in a browser is tested in `e2e`.

use std::fs;

use tempfile::TempDir;

use crate::harness::{Answer, Server};

#[tokio::test]
async fn every_file_of_the_console_is_served_with_its_type_and_a_strict_policy() {
    let server = Server::start().await;
    let types = [("html", "text/html"), ("css", "text/css"), ("js", "text/javascript"), ("svg", "image/svg+xml")];
    for file in fs::read_dir("console/src").unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let answer = server.call(&format!("GET /_console/{name}")).await;
        assert_eq!(answer.text, fs::read_to_string(file.path()).unwrap(), "{name}");
        let (_, media_type) = types.iter().find(|(extension, _)| name.ends_with(extension)).unwrap();
        assert_eq!(answer.headers["content-type"], format!("{media_type}; charset=UTF-8"));
        let policy = answer.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
    }
    for page in ["GET /_console", "GET /_console/"] {
        assert!(server.call(page).await.text.starts_with("<!doctype html>"));
    }
    server.call("GET /_console/..%2Fpackage.json").await.refused(404, "the console has no file [../package.json]");
}

#[tokio::test]
async fn a_guarded_node_asks_the_browser_to_log_in() {
    let credentials = TempDir::new().unwrap();
    fs::write(credentials.path().join("username"), "admin").unwrap();
    fs::write(credentials.path().join("password"), "admin-password").unwrap();
    let mut server = Server::start_with(&["--credentials-dir", credentials.path().to_str().unwrap()]).await;
    server.login = Some(("admin", "admin-password"));
    for line in ["GET /_console", "GET /_console/app.js"] {
        let anonymous = Answer::to(server.anonymous_request(line)).await;
        assert_eq!(anonymous.status, 401);
        assert!(anonymous.headers["www-authenticate"].to_str().unwrap().starts_with("Basic "));
        assert_eq!(server.call(line).await.status, 200);
    }
}
