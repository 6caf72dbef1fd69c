use std::fs;

use serde_json::json;
use tokio::process::Command;

use crate::harness::{BINARY, Server};

/// Whether it succeeded, and what it printed.
async fn import(server: &Server, file: &str, content: &str, flags: &[&str]) -> (bool, String) {
    let path = server.directory.path().join(file);
    fs::write(&path, content).unwrap();
    let mut command = Command::new(BINARY);
    command.arg("import").arg(path).args(["--url", &server.http]).args(flags).env("NO_PROXY", "*");
    let output = command.output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn each_kind_of_file_is_searchable_when_the_import_returns() {
    let server = Server::start().await;
    for (index, file, content) in [
        ("lines", "a.jsonl", "{\"name\":\"Oban\",\"depth\":7}\n{\"name\":\"Wick\",\"depth\":12}\n"),
        ("array", "a.json", r#"[{"name":"Oban","depth":7},{"name":"Wick","depth":12}]"#),
        ("table", "a.csv", "name,depth\nOban,7\nWick,12\n"),
    ] {
        let (succeeded, printed) = import(&server, file, content, &["--index", index, "--id", "name"]).await;
        assert!(succeeded, "{printed}");
        let deep =
            server.send(&format!("POST /{index}/_search"), json!({"query": {"range": {"depth": {"gt": 8}}}})).await;
        assert_eq!(deep.ok()["hits"]["hits"][0]["_id"], "Wick", "{file}");
        assert_eq!(server.count(index).await, 2, "{file}");
    }
}

#[tokio::test]
async fn rejected_rows_are_named_and_the_rest_are_loaded() {
    let server = Server::start().await;
    let content = "{\"n\":1}\n{\"n\":\"many\"}\nnot json\n{\"n\":4}\n";
    let (succeeded, printed) = import(&server, "a.jsonl", content, &["--index", "i"]).await;
    assert!(!succeeded && printed.contains("line 2") && printed.contains("line 3"), "{printed}");
    assert_eq!(server.count("i").await, 2);
}
