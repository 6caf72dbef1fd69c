//! `skerry demo`: a throwaway node with a sample in it, to try Skerry with nothing else installed.

use std::ffi::OsStr;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::{Value, json};
use skerry_import::{Client, Options};

use crate::serve::{Addresses, Flags, Server};

const SAMPLE: &str = include_str!("../../examples/articles.jsonl");
const INDEX: &str = "articles";

pub async fn run(addresses: Addresses) -> Result<()> {
    let directory = tempfile::Builder::new().prefix("skerry-demo-").tempdir()?;
    let data = directory.path().join("data");
    let flags = Flags::try_parse_from([OsStr::new("serve"), "--data".as_ref(), data.as_ref()])?;
    let server = Server::start(Flags { addresses, ..flags }).await?;
    let url = format!("http://{}", server.addresses.http);
    println!("Skerry is serving REST at {url} and gRPC at {}.\n", server.addresses.grpc);

    let sample = directory.path().join("articles.jsonl");
    tokio::fs::write(&sample, SAMPLE).await?;
    let flags = ["import", "--index", INDEX, "--id", "slug", "--url", &url].map(OsStr::new);
    let options = Options::try_parse_from(flags.into_iter().chain([sample.as_os_str()]))?;
    let client = Client::new(&options.connection)?;
    let summary = skerry_import::import(options).await?;
    ensure!(summary.is_complete(), "{summary}");
    println!("{summary}\n");

    let search = json!({ "query": { "match": { "body": "fern shade" } }, "size": 3 });
    println!("curl '{url}/{INDEX}/_search?pretty' --json '{search}'\n");
    show(&client.search(INDEX, &search).await?);
    println!("\nTry it in another terminal. Ctrl-C stops the node and removes its data; `skerry serve` keeps it.");
    server.run_until_signal().await
}

fn show(answer: &Value) {
    println!("{} articles match. The best:", answer["hits"]["total"]["value"]);
    for hit in answer["hits"]["hits"].as_array().into_iter().flatten() {
        let (score, title) = (hit["_score"].as_f64(), hit["_source"]["title"].as_str());
        println!("  {:.2}  {}", score.unwrap_or_default(), title.unwrap_or_default());
    }
}
