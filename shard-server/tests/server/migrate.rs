//! `skerry migrate` from one Skerry to another. A relay between them plays a source that has more, or that fails.

use std::convert::Infallible;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::harness::{Answer, BINARY, Server, eventually};

fn command(from: &str, to: &str, flags: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["migrate", "--from", from, "--url", to]).args(flags).kill_on_drop(true);
    command
}

/// Whether it succeeded, and what it printed.
async fn migrate(from: &str, to: &str, flags: &[&str]) -> (bool, String) {
    let output = command(from, to, flags).output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Passes requests on, and lets `edit` change each answer, given the request's method, path and body. With status 0
/// the answer never comes. Returns its address.
async fn relay(to: &Server, edit: impl Fn(&str, &mut u16, &mut Value) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let (edit, to) = (Arc::new(edit), to.http.clone());
    let service = service_fn(move |request: http::Request<Incoming>| {
        let (edit, to, client) = (edit.clone(), to.clone(), client.clone());
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            let asked = format!("{} {} {}", head.method, head.uri, String::from_utf8_lossy(&body));
            let request = client.request(head.method, format!("{to}{}", head.uri)).headers(head.headers).body(body);
            let Answer { mut status, mut json, .. } = Answer::to(request).await;
            edit(&asked, &mut status, &mut json);
            if status == 0 {
                std::future::pending::<()>().await;
            }
            let response = http::Response::builder().status(status).body(Full::new(Bytes::from(json.to_string())));
            Ok::<_, Infallible>(response.unwrap())
        }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
        }
    });
    address
}

async fn pair() -> (Server, Server) {
    tokio::join!(Server::start(), Server::start())
}

fn numbered(count: u64) -> impl Iterator<Item = Value> {
    (0..count).map(|n| json!({"n": n}))
}

async fn put_text(server: &Server, line: &str, text: &'static str) {
    Answer::to(server.request(line).header(CONTENT_TYPE, "application/json").body(text)).await.ok();
}

async fn writes(server: &Server, index: &str) -> u64 {
    let stats = server.call(&format!("GET /{index}/_stats/indexing")).await.ok();
    stats["_all"]["primaries"]["indexing"]["index_total"].as_u64().unwrap()
}

#[tokio::test]
async fn everything_arrives_as_it_was_and_a_second_run_changes_nothing() {
    let (source, target) = pair().await;
    let analysis = json!({"analysis": {"analyzer": {"plain": {"tokenizer": "whitespace"}}}});
    let title = json!({"_meta": {"owner": "me"}, "properties": {"title": {"type": "text", "analyzer": "plain"}}});
    let books = json!({"settings": {"number_of_shards": 3, "analysis": analysis["analysis"]}, "mappings": title});
    source.send("PUT /books", books).await.ok();
    let texts = [
        ("a%2Fb%20%22?routing=x%26y", r#"{ "title":"\u00e9",  "price":1.50, "isbn":12345678901234567890123.0 }"#),
        ("pretty?routing=z&version=41&version_type=external", "{\n  \"title\": \"Ferns\"\r\n}"),
    ];
    for (id, text) in texts {
        put_text(&source, &format!("PUT /books/_doc/{id}"), text).await;
    }
    let dated = json!({"index_patterns": ["logs-*"], "data_stream": {}, "composed_of": ["words", "titled"]});
    let settings = json!({"default_pipeline": "stamp", "final_pipeline": "stamp", "lifecycle.name": "month"});
    for (line, body) in [
        ("PUT /_ingest/pipeline/stamp", json!({"processors": [{"append": {"field": "stamps", "value": "x"}}]})),
        (
            "PUT /_ilm/policy/month",
            json!({"policy": {"phases": {"delete": {"min_age": "30d", "actions": {"delete": {}}}}}}),
        ),
        ("PUT /_component_template/words", json!({"template": {"settings": analysis}})),
        ("PUT /_component_template/titled", json!({"template": {"mappings": title, "settings": settings}})),
        ("PUT /_index_template/logs", dated),
        ("PUT /_template/later", json!({"index_patterns": ["books*"], "order": 2, "aliases": {"unwanted": {}}})),
        ("PUT /_template/built-in", json!({"index_patterns": [".monitoring-*"]})),
        ("PUT /books/_alias/cheap", json!({"filter": {"range": {"price": {"lt": 2}}}, "is_write_index": true})),
        ("PUT /books/_settings", json!({"final_pipeline": "stamp", "blocks.write": true})),
        ("PUT /.kibana/_doc/1", json!({})),
        ("POST /logs-app/_doc", json!({"@timestamp": "2027-01-01"})),
        ("POST /logs-app/_rollover", json!({})),
        ("POST /logs-app/_doc", json!({"@timestamp": "2027-01-02"})),
        ("PUT /logs-app/_alias/all-logs", json!({})),
    ] {
        source.send(line, body).await.ok();
    }

    let (succeeded, printed) = migrate(&source.http, &target.http, &["--dry-run"]).await;
    assert!(succeeded && printed.contains("data stream [logs-app]"), "{printed}");
    assert_eq!(target.call("GET /*?expand_wildcards=all").await.ok(), json!({}));
    assert_eq!(target.call("GET /_ingest/pipeline").await.ok(), json!({}));

    for _ in 0..2 {
        let (succeeded, printed) = migrate(&source.http, &target.http, &[]).await;
        assert!(succeeded && printed.contains("[books]: 2 documents in the source, 2 in Skerry"), "{printed}");
    }
    assert_eq!(writes(&target, "books").await, 2);
    for (id, text) in texts {
        let id = id.split('&').next().unwrap();
        assert_eq!(target.call(&format!("GET /books/_source/{id}")).await.text, text);
    }
    assert_eq!(target.call("GET /books/_doc/pretty?routing=z").await.ok()["_version"], 41);
    for line in [
        "GET /_index_template",
        "GET /_component_template",
        "GET /_template/later",
        "GET /_ingest/pipeline",
        "GET /_ilm/policy?filter_path=*.policy",
        "GET /books?filter_path=-*.settings.index.uuid,-*.settings.index.migration",
        "GET /all-logs/_search?sort=@timestamp&filter_path=hits.hits._id,hits.hits._index,hits.hits._source",
    ] {
        assert_eq!(target.call(line).await.ok(), source.call(line).await.ok(), "{line}");
    }
    let backing = async |server: &Server| {
        let stream = server.call("GET /_data_stream/logs-app?filter_path=**.index_name").await.ok();
        stream["data_streams"][0]["indices"].as_array().unwrap().clone()
    };
    assert_eq!(backing(&target).await[..2], backing(&source).await);
    target.send("POST /logs-app/_doc", json!({"@timestamp": "2027-01-03"})).await.ok();
    assert_eq!(target.call("GET /.kibana").await.status, 404);
    assert_eq!(target.call("GET /_template/built-in").await.status, 404);
}

/// Kills a migration of `numbers` once it has recorded the first 100 of its documents.
async fn interrupt(source: &Server, target: &Server) {
    source.load("numbers", numbered(300)).await;
    source.call("PUT /numbers/_alias/current").await.ok();
    let stalling = relay(source, |asked, status, _| {
        if asked.contains(r#""gte":"#) && !asked.contains(r#""gte":0"#) {
            *status = 0;
        }
    })
    .await;
    let mut process = command(&stalling, &target.http, &["--batch-size=4"]).stdout(Stdio::null()).spawn().unwrap();
    eventually("a part is recorded", async || {
        target.call("GET /numbers/_settings").await.text.contains(r#"next_seq_no\":100,"#).then_some(())
    })
    .await;
    process.kill().await.unwrap();
}

#[tokio::test]
async fn a_killed_migration_resumes_where_it_was() {
    let (source, mut target) = pair().await;
    interrupt(&source, &target).await;
    target.send("PUT /numbers/_doc/intruder", json!({})).await.refused(400, "unfinished");
    assert_eq!(target.call("GET /_alias/current").await.status, 404);
    target.crash_and_restart().await;
    let before = eventually("it has recovered", async || {
        target.call("POST /numbers/_refresh").await;
        let is_back = target.call("GET /numbers/_count").await.json["count"] == 100;
        if is_back { Some(writes(&target, "numbers").await) } else { None }
    })
    .await;

    let (succeeded, printed) = migrate(&source.http, &target.http, &[]).await;
    assert!(succeeded && printed.contains("Resuming [numbers], which has 100 documents"), "{printed}");
    assert_eq!((target.count("current").await, writes(&target, "numbers").await - before), (300, 200));
    target.send("PUT /numbers/_doc/welcome", json!({})).await.ok();
}

#[tokio::test]
async fn a_source_that_has_changed_is_never_taken_for_copied() {
    let (source, target) = pair().await;
    interrupt(&source, &target).await;
    source.call("DELETE /numbers/_doc/1").await.ok();
    source.send("PUT /numbers/_doc/new", json!({"n": -1})).await.ok();
    let (succeeded, printed) = migrate(&source.http, &target.http, &[]).await;
    assert!(succeeded && printed.contains("Starting [numbers] again"), "{printed}");
    assert_eq!((target.count("numbers").await, target.call("GET /numbers/_doc/1").await.status), (300, 404));

    source.send("PUT /numbers/_doc/2", json!({"n": -2})).await.ok();
    let (succeeded, printed) = migrate(&source.http, &target.http, &[]).await;
    assert!(!succeeded && printed.contains("the source has changed"), "{printed}");
}

#[tokio::test]
async fn what_cannot_be_copied_is_named_and_the_rest_is_copied() {
    let (source, target) = pair().await;
    source.send("PUT /sourceless", json!({"mappings": {"_source": {"enabled": false}}})).await.ok();
    source.send("PUT /trimmed", json!({"mappings": {"_source": {"excludes": ["n"]}}})).await.ok();
    for index in ["sourceless", "trimmed", "closed", "taken", "unasked"] {
        source.load(index, numbered(2)).await;
    }
    source.load("rich", [json!({"title": "fern", "vector": [1, 2], "n": 1}), json!({"n": 1000})]).await;
    source.call("POST /closed/_close").await.ok();
    target.load("taken", [json!({"mine": true})]).await;
    for (server, age) in [(&source, "30d"), (&target, "0d")] {
        let phases = json!({"delete": {"min_age": age, "actions": {"delete": {}}}});
        server.send("PUT /_ilm/policy/expiry", json!({"policy": {"phases": phases}})).await.ok();
    }
    source.send("PUT /rich/_settings", json!({"lifecycle.name": "expiry"})).await.ok();
    let richer = relay(&source, |asked, _, json| {
        if asked.starts_with("GET /rich ") {
            json["rich"]["settings"]["index"]["sort"] = json!({"field": "n"});
            json["rich"]["settings"]["index"]["default_pipeline"] = json!("scripted");
            json["rich"]["settings"]["index"]["routing"] = json!({"allocation": {"require": {"rack": "a"}}});
            json["rich"]["mappings"]["properties"]["vector"] = json!({"type": "dense_vector", "dims": 2});
            json["rich"]["mappings"]["properties"]["n"] = json!({"type": "byte"});
        } else if asked.starts_with("GET /_ingest/pipeline") {
            json["scripted"] = json!({"processors": [{"script": {"source": "ctx.n++"}}]});
        }
    })
    .await;

    let (succeeded, foreseen) = migrate(&richer, &target.http, &["--index=*,-unasked", "--dry-run"]).await;
    assert!(!succeeded, "{foreseen}");
    let (succeeded, printed) = migrate(&richer, &target.http, &["--index=*,-unasked"]).await;
    assert!(!succeeded && !printed.contains("rack"), "{printed}");
    for problem in [
        "index [sourceless]: not copied: it keeps no _source",
        "index [trimmed]: the fields that its _source leaves out",
        "index [closed]: not copied",
        "index [taken]: not copied",
        "index [rich]: setting [index.sort.field] is left out",
        "index [rich]: field [vector] stays in _source",
        "pipeline [scripted]: not copied",
        "lifecycle policy [expiry]: Skerry has a different one",
    ] {
        assert!(foreseen.contains(problem) && printed.contains(problem), "{problem}\n{foreseen}\n{printed}");
    }
    assert!(printed.contains("rejected 1 document") && printed.contains("the counts differ"), "{printed}");
    assert_eq!(target.call("GET /_cat/indices?h=index&s=index").await.text.split_whitespace().count(), 3);
    assert_eq!(target.count("taken").await, 1);
    assert_eq!(target.call("GET /rich/_ilm/explain").await.ok()["indices"]["rich"]["managed"], false);
    let found = target.call("GET /rich/_search?q=title:fern").await.ok();
    assert_eq!(found["hits"]["hits"][0]["_source"]["vector"], json!([1, 2]));
}

#[tokio::test]
async fn a_page_that_lacks_documents_stops_its_index() {
    let (source, target) = pair().await;
    source.load("numbers", numbered(10)).await;
    let faults: [(fn(&mut Value), _); 2] = [
        (|page| page["_shards"]["failed"] = json!(1), "1 of the shards failed"),
        (|page| page["hits"]["hits"] = json!([]), "sent 4 documents where it had counted 10"),
    ];
    for (fault, expected) in faults {
        let failing = relay(&source, move |asked, _, json| {
            if asked.starts_with("POST /_search/scroll") {
                fault(json);
            }
        });
        let (succeeded, printed) = migrate(&failing.await, &target.http, &["--batch-size=4"]).await;
        assert!(!succeeded && printed.contains(expected) && !printed.contains("Copied"), "{printed}");
    }
    let (succeeded, printed) = migrate(&source.http, &target.http, &[]).await;
    assert!(succeeded && target.count("numbers").await == 10, "{printed}");
}

#[tokio::test]
async fn overload_at_either_end_is_waited_out() {
    let (source, target) = pair().await;
    source.load("numbers", numbered(10)).await;
    let (searches, bulks) = (AtomicU32::new(0), AtomicU32::new(0));
    let busy_source = relay(&source, move |asked, status, _| {
        if asked.contains("_search?scroll") && searches.fetch_add(1, Ordering::Relaxed) == 0 {
            *status = 429;
        }
    });
    let busy_target = relay(&target, move |asked, status, json| {
        match asked.contains("/_bulk").then(|| bulks.fetch_add(1, Ordering::Relaxed)) {
            Some(0) => *status = 429,
            Some(1) => json["items"][3]["index"] = json!({"status": 429, "error": {"type": "busy"}}),
            _ => {}
        }
    });
    let (succeeded, printed) = migrate(&busy_source.await, &busy_target.await, &[]).await;
    assert!(succeeded, "{printed}");
    assert_eq!((target.count("numbers").await, writes(&target, "numbers").await), (10, 21));
}

#[tokio::test]
async fn a_login_in_the_url_is_used_and_never_printed() {
    let credentials = tempfile::tempdir().unwrap();
    std::fs::write(credentials.path().join("username"), "admin").unwrap();
    std::fs::write(credentials.path().join("password"), "hush@hush-hush").unwrap();
    let source = Server::start_with(&["--credentials-dir", credentials.path().to_str().unwrap()]).await;
    let target = Server::start().await;
    for (from, expected) in [
        (source.http.replace("://", "://admin:hush%40hush-hush@"), "No problems"),
        (source.http.replace("://", "://admin:hush@"), "--from-username"),
        (source.http.replace("http://", "admin:hush@"), "--from must look like"),
    ] {
        let (_, printed) = migrate(&from, &target.http, &[]).await;
        assert!(printed.contains(expected) && !printed.contains("hush"), "{printed}");
    }
}
