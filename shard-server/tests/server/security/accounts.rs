use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{ADMIN_PASSWORD, PASSWORD, add_user, as_ada, call_as, guarded};
use crate::harness::{Answer, Server, eventually};

const WHO: &str = "GET /_security/_authenticate";

fn on_logs(privileges: &[&str]) -> Value {
    json!({"cluster": ["manage_own_api_key"], "indices": [{"names": ["logs-*"], "privileges": privileges}]})
}

async fn with_key(server: &Server, key: &Value, line: &str) -> Answer {
    let header = format!("ApiKey {}", key["encoded"].as_str().unwrap());
    Answer::to(server.anonymous_request(line).header("authorization", header)).await
}

/// The files under a directory that hold this text.
fn files_with(directory: &Path, text: &str) -> Vec<String> {
    let search = |entry: fs::DirEntry| match fs::read(entry.path()) {
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains(text) => vec![entry.file_name().into_string().unwrap()],
        Ok(_) => Vec::new(),
        Err(_) => files_with(&entry.path(), text),
    };
    fs::read_dir(directory).into_iter().flatten().flatten().flat_map(search).collect()
}

#[tokio::test]
async fn a_user_logs_in_until_the_password_changes_or_the_user_is_disabled() {
    let (mut server, _credentials) = guarded(&[]).await;
    add_user(&server, on_logs(&["read"])).await;
    Answer::to(server.anonymous_request(WHO)).await.refused(401, "missing authentication");
    call_as(&server, ("ada", ADMIN_PASSWORD), WHO, "").await.refused(401, "wrong username or password");
    call_as(&server, ("bob", PASSWORD), WHO, "").await.refused(401, "wrong username or password");
    server.crash_and_restart().await;
    assert_eq!(as_ada(&server, WHO, "").await.ok()["roles"], json!(["hers"]));

    let change = r#"{"password": "another-one"}"#;
    as_ada(&server, "POST /_security/user/admin/_password", change).await.refused(403, "manage_security");
    as_ada(&server, "POST /_security/user/_password", change).await.ok();
    assert_eq!(as_ada(&server, WHO, "").await.status, 401);
    for (action, status) in [("_disable", 401), ("_enable", 200)] {
        server.call(&format!("PUT /_security/user/ada/{action}")).await.ok();
        assert_eq!(call_as(&server, ("ada", "another-one"), WHO, "").await.status, status);
    }
    assert_eq!(files_with(server.directory.path(), "$argon2"), ["hashes"]);
    assert!(files_with(server.directory.path(), "another-one").is_empty());
}

#[tokio::test]
async fn putting_a_user_again_changes_nothing_and_no_answer_has_a_password() {
    let (server, _credentials) = guarded(&[]).await;
    let user = json!({"password": PASSWORD, "roles": [], "metadata": {"from": "git"}});
    let hashes = || fs::read(server.directory.path().join("data/credentials/hashes")).unwrap();
    assert_eq!(server.send("PUT /_security/user/ada", user.clone()).await.ok()["created"], true);
    let first = hashes();
    assert_eq!(server.send("PUT /_security/user/ada", user).await.ok()["created"], false);
    assert_eq!(hashes(), first);
    let shown = json!({"username": "ada", "roles": [], "full_name": null, "email": null, "metadata": {"from": "git"}, "enabled": true});
    assert_eq!(server.call("GET /_security/user/ada").await.ok(), json!({"ada": shown}));

    let refused = server.send("PUT /_security/user/ada", json!({"password": 12345678, "roles": []})).await;
    assert!(refused.status == 400 && !refused.text.contains("12345678"), "{}", refused.text);
    server.call("DELETE /_security/user/admin").await.refused(400, "reserved");
}

#[tokio::test]
async fn a_key_has_no_more_than_its_owner_and_ends_with_them() {
    let (server, _credentials) = guarded(&[]).await;
    add_user(&server, on_logs(&["read"])).await;
    for index in ["logs-1", "logs-2", "other"] {
        server.load(index, [json!({})]).await;
    }
    let create = async |body: Value| as_ada(&server, "POST /_security/api_key", &body.to_string()).await.ok();
    let limits = json!({"r": {"indices": [{"names": ["logs-1", "other"], "privileges": ["all"]}]}});
    let narrow = create(json!({"name": "narrow", "role_descriptors": limits})).await;
    let whole = create(json!({"name": "whole"})).await;
    let expired = create(json!({"name": "expired", "expiration": "0ms"})).await;
    assert_eq!(with_key(&server, &narrow, "GET /logs-1/_doc/1").await.status, 200);
    for line in ["GET /logs-2/_doc/1", "GET /other/_doc/1", "DELETE /logs-1/_doc/1"] {
        with_key(&server, &narrow, line).await.refused(403, "security_exception");
    }
    assert_eq!(with_key(&server, &expired, WHO).await.status, 401);

    let admins = server.send("POST /_security/api_key", json!({"name": "admin's"})).await.ok();
    let listed = as_ada(&server, "GET /_security/api_key", "").await;
    assert!(!listed.text.contains(whole["api_key"].as_str().unwrap()));
    assert_eq!(listed.ok()["api_keys"].as_array().unwrap().len(), 3);
    let both = json!({"ids": [narrow["id"], admins["id"]]}).to_string();
    assert_eq!(
        as_ada(&server, "DELETE /_security/api_key", &both).await.ok()["invalidated_api_keys"],
        json!([narrow["id"]])
    );
    for (key, status) in [(&narrow, 401), (&whole, 200), (&admins, 200)] {
        assert_eq!(with_key(&server, key, WHO).await.status, status);
    }

    server.call("DELETE /_security/user/ada").await.ok();
    add_user(&server, on_logs(&["read"])).await;
    assert_eq!(with_key(&server, &whole, WHO).await.status, 401);
}

#[tokio::test]
async fn each_item_of_a_bulk_is_judged_alone_by_the_role_as_it_is_now() {
    let (server, _credentials) = guarded(&[]).await;
    server.load("logs-1", [json!({})]).await;
    let bulk = [
        r#"{"create": {"_index": "logs-1"}}"#,
        "{}",
        r#"{"index": {"_index": "logs-1", "_id": "1"}}"#,
        "{}",
        r#"{"delete": {"_index": "logs-1", "_id": "1"}}"#,
        r#"{"create": {"_index": "logs-new"}}"#,
        "{}",
        r#"{"create": {"_index": "other"}}"#,
        "{}",
    ];
    for (privileges, expected) in [
        (&["read"][..], [403, 403, 403, 403, 403]),
        (&["create_doc"], [201, 403, 403, 403, 403]),
        (&["write", "auto_configure"], [201, 200, 200, 201, 403]),
    ] {
        add_user(&server, on_logs(privileges)).await;
        let answer = as_ada(&server, "POST /_bulk", &bulk.join("\n")).await.ok();
        let items = answer["items"].as_array().unwrap().iter().flat_map(|item| item.as_object().unwrap().values());
        assert_eq!(items.map(|item| item["status"].clone()).collect::<Vec<_>>(), expected, "{privileges:?}");
    }
}

#[tokio::test]
async fn a_user_follows_their_own_task_and_no_other() {
    let (server, _credentials) = guarded(&[]).await;
    add_user(&server, json!({"cluster": ["monitor"], "indices": [{"names": "logs-*", "privileges": "all"}]})).await;
    server.load("logs-1", [json!({})]).await;
    let start = "POST /logs-1/_update_by_query?wait_for_completion=false";
    for (task, status) in [(as_ada(&server, start, "").await.ok(), 200), (server.call(start).await.ok(), 404)] {
        let line = format!("GET /_tasks/{}", task["task"].as_str().unwrap());
        assert_eq!((as_ada(&server, &line, "").await.status, server.call(&line).await.status), (status, 200));
    }
}

#[tokio::test]
async fn the_administrators_password_changes_with_its_file() {
    let (server, credentials) = guarded(&[]).await;
    fs::write(credentials.path().join("password"), "rotated").unwrap();
    let works = async || (call_as(&server, ("admin", "rotated"), WHO, "").await.status == 200).then_some(());
    eventually("the new password works", works).await;
    assert_eq!(server.call(WHO).await.status, 401);
}

#[tokio::test]
async fn an_open_node_keeps_no_users_and_takes_nothing_from_a_web_page() {
    let server = Server::start().await;
    server.send("PUT /_security/role/r", json!({})).await.refused(400, "--credentials-dir");
    for (name, value, status) in
        [("origin", "http://page.example", 403), ("host", "page.example", 403), ("content-type", "text/plain", 406)]
    {
        assert_eq!(Answer::to(server.request("POST /i/_doc").header(name, value).body("{}")).await.status, status);
    }
}
