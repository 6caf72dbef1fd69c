use std::fs;
use std::path::Path;

use skerry_proto::Client;
use tempfile::TempDir;

use super::guarded;
use crate::harness::eventually;

const INTERNAL_NAME: &str = "node.skerry.internal";

/// Writes a new certificate that is its own authority, and returns it.
fn issue(directory: &Path, stem: &str) -> String {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned(), INTERNAL_NAME.to_owned()]).unwrap();
    fs::write(directory.join(format!("{stem}.key")), issued.signing_key.serialize_pem()).unwrap();
    fs::write(directory.join(format!("{stem}.crt")), issued.cert.pem()).unwrap();
    issued.cert.pem()
}

fn trusting(authority: &str) -> reqwest::Client {
    let authority = reqwest::Certificate::from_pem(authority.as_bytes()).unwrap();
    let builder = reqwest::Client::builder().no_proxy().resolve(INTERNAL_NAME, ([127, 0, 0, 1], 0).into());
    builder.tls_certs_only([authority]).build().unwrap()
}

#[tokio::test]
async fn new_connections_get_the_new_certificate_and_open_ones_go_on() {
    let directory = TempDir::new().unwrap();
    let first = issue(directory.path(), "tls");
    let (server, _credentials) = guarded(&["--tls-dir", directory.path().to_str().unwrap()]).await;
    let [rest, grpc] = [&server.http, &server.grpc].map(|url| url.replace("http:", "https:"));
    let reaches = async |client: &reqwest::Client, url: &str| {
        client.get(format!("{url}/_skerry/live")).send().await.ok()?.text().await.ok()
    };
    let connected = trusting(&first);
    reaches(&connected, &rest).await.unwrap();

    fs::write(directory.path().join("tls.key"), "damaged").unwrap();
    eventually("the damage is seen", async || server.log().contains("still using the old files").then_some(())).await;
    reaches(&trusting(&first), &rest).await.unwrap();

    let second = issue(directory.path(), "tls");
    eventually("the new certificate is served", async || reaches(&trusting(&second), &rest).await).await;
    Client::connect_tls(grpc, &second).await.unwrap();
    assert_eq!(reaches(&trusting(&first), &rest).await, None);
    reaches(&connected, &rest).await.unwrap();

    let public = issue(directory.path(), "public");
    eventually("the user's certificate is served", async || reaches(&trusting(&public), &rest).await).await;
    reaches(&trusting(&second), &rest.replace("127.0.0.1", INTERNAL_NAME)).await.unwrap();
}
