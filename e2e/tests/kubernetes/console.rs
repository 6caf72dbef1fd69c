//! The console in a real browser, against three members that ask for a password.

use serde_json::{Value, json};
use skerry_e2e::browser::{Browser, ENTER};
use skerry_e2e::{ADMIN, Connection, Processes};

const DOCUMENTS: usize = 3000;
/// It is in one document, both as a value and as the name of a field.
const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const READER: (&str, &str) = ("ada", "her long password");
const HOME: char = '\u{e011}';

#[test]
#[ignore = "needs Kubernetes, chromium and chromedriver"]
fn the_console_searches_and_follows_a_reshard_and_the_loss_of_a_node() {
    let mut members = Processes::guarded_members("console");
    let api = members.connect(0);
    load_notes(&api);
    let console = format!("{}/_console", api.url());
    let browser = Browser::start();

    browser.log_in(&console, ADMIN);
    browser.await_text(".identity", "as admin");
    browser.await_text(".health .badge", "green");
    browser.await_count(".charts figure", 8);

    visit_an_index_and_a_node(&browser);
    search(&browser);
    keep_markup_as_text(&browser);
    follow_a_reshard(&browser, &api);

    members.stop(2, "KILL");
    browser.await_text(".health .badge", "yellow");
    browser.await_text(".map tbody.yellow", "notes");
    browser.await_count(".map a[href^='#/node']", 2);
    browser.await_count(".map .copy.unassigned", 2);
    browser.click("nav a[href='#/']");
    browser.await_text(".reasons", "notes lacks a replica of shard");

    // A browser keeps one login for each port.
    refuse_a_reader_the_overview(&browser, &members.connect(1));
    members.stop(1, "KILL");
    browser.click("nav a[href='#/shards']");
    browser.await_text("#connection", "The node does not answer");
    assert_eq!(browser.errors(), Vec::<Value>::new());
}

/// One a second, with a copy of each on every node.
fn load_notes(api: &Connection) {
    let properties = json!({ "@timestamp": { "type": "date" }, "kind": { "type": "keyword" } });
    api.create_index("notes", 2, properties);
    let note = |number: usize| {
        let (time, kind) = (1_700_000_000_000 + 1000 * number, if number.is_multiple_of(3) { "gull" } else { "tern" });
        match number {
            0 => {
                json!({ "@timestamp": time, "kind": MARKUP, MARKUP: "hostile", "long": 9_007_199_254_740_993_u64 })
            }
            _ => json!({ "@timestamp": time, "kind": kind, "text": format!("sighting {number}") }),
        }
    };
    api.load("notes", &(0..DOCUMENTS).map(|number| note(number).to_string()).collect::<Vec<_>>());
}

fn visit_an_index_and_a_node(browser: &Browser) {
    browser.click("a[href='#/index?name=notes']");
    browser.await_text(".facts", "Documents3,000");
    browser.await_count(".charts figure", 4);
    browser.click(".tabs a[href*=Mapping]");
    browser.await_text("td", MARKUP);
    browser.click(".tabs a[href*=Slow]");
    browser.await_text(".empty", "No slow queries");
    browser.click(".tabs a[href*=Shards]");
    browser.click("a[href='#/node?name=node-1']");
    browser.await_text(".facts", "Shard copies3");
    browser.click(".tabs a[href*=Segments]");
    browser.await_text("td", "notes");
    browser.await_count(".failure", 0);
}

fn search(browser: &Browser) {
    browser.click("nav a[href='#/discover']");
    browser.await_text(".results h2", "3,000 documents");
    browser.type_in("input[name=q]", &format!("kind:(({ENTER}"));
    browser.await_text(".failure", "Failed to parse query");
    browser.type_in("input[name=q]", &format!("sighting kind:tern{ENTER}"));
    browser.await_text(".results h2", "2,000 documents");
    // The first bar is half a minute wide, and the notes begin 20 seconds into it.
    browser.press(".histogram .area", &format!("{HOME}{ENTER}"));
    browser.await_text(".results h2", "6 documents");
    browser.await_count(".document", 6);
}

fn keep_markup_as_text(browser: &Browser) {
    browser.type_in("input[name=q]", &format!("*{ENTER}"));
    browser.await_count(".document", 10);
    browser.click(".fields [data-key=kind] .field");
    browser.await_text(".values", MARKUP);
    browser.click(&format!(".values [aria-label='Keep only {MARKUP}']"));
    browser.await_count(".document", 1);
    browser.await_text(".preview", MARKUP);
    browser.click(".document summary");
    browser.await_text(".whole", &format!("\"{MARKUP}\": \"hostile\""));
    browser.await_text(".whole", "9007199254740993");
    browser.await_count("main img, .document b, .fields b", 0);
}

/// Ends on the shard map, with two shards.
fn follow_a_reshard(browser: &Browser, api: &Connection) {
    browser.click("nav a[href='#/requests']");
    browser.type_in("textarea", r#"{"number_of_shards": 2, "max_bytes_per_second": 1}"#);
    browser.type_in("input[name=line]", &format!("POST /notes/_reshard?wait_for_completion=false{ENTER}"));
    browser.await_text(".response", r#""phase": "building""#);
    browser.await_text(".history", "POST /notes/_reshard");

    browser.click("nav a[href='#/shards']");
    browser.await_text(".reshard", "Resharding from 3 to 2 shards");
    browser.await_count(".map .copy.p", 3);
    api.call("POST /notes/_reshard/_rethrottle", r#"{"max_bytes_per_second": null}"#);
    browser.await_count(".reshard", 0);
    browser.await_count(".map .copy.p", 2);
    browser.await_text(".health .badge", "green");
}

fn refuse_a_reader_the_overview(browser: &Browser, api: &Connection) {
    let role = json!({ "indices": [{ "names": ["notes"], "privileges": ["read", "view_index_metadata"] }] });
    api.call("PUT /_security/role/reader", &role.to_string());
    api.call("PUT /_security/user/ada", &json!({ "password": READER.1, "roles": ["reader"] }).to_string());
    browser.log_in(&format!("{}/_console", api.url()), READER);
    browser.await_text(".failure", "You do not have permission");
    browser.click("nav a[href='#/discover']");
    browser.await_text(".results h2", "3,000 documents");
}
