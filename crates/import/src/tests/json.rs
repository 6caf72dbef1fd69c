use proptest::prelude::*;
use serde_json::{Value, json};

use super::{contents, read, seeded};
use crate::bulk::bulk_lines;

#[test]
fn every_way_of_saving_json_gives_the_same_documents() {
    let expected = [r#"{"a":"é]"}"#, r#"{"b":[1.10]}"#];
    let lines = "{\"a\":\"é]\"}\n{\"b\":[1.10]}\n";
    let utf16: Vec<u8> = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (case, name, bytes) in [
        ("lines", "x.jsonl", lines.as_bytes()),
        ("lines named .json", "x.json", lines.as_bytes()),
        ("no extension", "x", lines.as_bytes()),
        ("UTF-16", "x.jsonl", &utf16),
        ("mark, CRLF and blank lines", "x.jsonl", "\u{feff}\r\n{\"a\":\"é]\"}\r\n\r\n{\"b\":[1.10]}".as_bytes()),
        ("an array on one line", "x.json", r#"[{"a":"é]"},{"b":[1.10]}]"#.as_bytes()),
        ("an indented array", "x.json", "[\n {\n  \"a\":\"é]\"\n },\n {\"b\":[\n1.10]},\n]\n".as_bytes()),
        ("indented objects", "x.json", "{\n  \"a\":\"é]\"\n}\n{\n  \"b\":[1.10]\n}".as_bytes()),
    ] {
        assert_eq!(read(name, bytes, &[]).unwrap(), expected, "{case}");
    }
}

#[test]
fn a_bad_row_is_rejected_by_its_line_and_the_rest_are_kept() {
    let rows = read("x.jsonl", b"{\"a\":1}\n\n{\"a\":\n7\n{\"a\":\"\xe9\"}\n{\"a\":2}\n", &[]).unwrap();
    assert_eq!(rows[1], "line 3: is not JSON: EOF while parsing a value on line 3, at [:]");
    assert_eq!(rows[2], "line 4: is not a JSON object");
    assert!(rows[3].starts_with("line 5: is not UTF-8"), "{rows:?}");
    assert_eq!(rows[4], r#"{"a":2}"#);

    let rows = read("x.json", "[\n{\"a\":1},\n{\n\"a\":x},\n7, {\"a\":2}]", &[]).unwrap();
    let bad = "line 3: is not JSON: expected value on line 4, at [x}]";
    assert_eq!(rows, [r#"{"a":1}"#, bad, "line 5: is not a JSON object", r#"{"a":2}"#]);
}

#[test]
fn a_file_that_cannot_be_read_to_its_end_says_why() {
    for (text, cause) in [
        ("[{\"a\":1},\n", "line 2: the file ends before its array does"),
        ("[{\"a\":1},\n{\"a\":", "line 2: the value that starts here never ends"),
        ("{\"index\":{\"_id\":\"1\"}}\n{\"a\":1}\n", "is a bulk action"),
        (" \n", "the file is empty"),
        ("PK\x03\x04\0\0", "save a spreadsheet as CSV"),
    ] {
        let error = read("x.json", text, &[]).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn numbers_and_dates_that_will_be_text_are_named() {
    let text = r#"{"at":{"lat":"1.5"},"n":"n/a","zip":"01840","day":"31.01.2024","iso":"2024-01-31","name":"7"}
        {"at":{"lat":"2.5"},"n":2,"zip":"20417","day":"01.02.2024","iso":"2024-02-01","name":"Ayr"}"#;
    let notes = contents("x.jsonl", text, &[]).unwrap().notes.concat();
    assert!(notes.contains(r#"text: at.lat ("1.5"), day ("31.01.2024"), n ("n/a")."#), "{notes}");
}

#[test]
fn an_id_comes_from_the_named_field() {
    assert_eq!(bulk_lines(r#"{"n":7}"#, Some("n")).unwrap(), "{\"index\":{\"_id\":\"7\"}}\n{\"n\":7}\n");
    assert_eq!(bulk_lines(r#"{"_id":"a","n":7}"#, Some("_id")).unwrap(), "{\"index\":{\"_id\":\"a\"}}\n{\"n\":7}\n");
    assert!(bulk_lines(r#"{"n":null}"#, Some("n")).unwrap_err().contains("[n]"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_array_splits_into_its_documents(texts in prop::collection::vec(r#"[a-z"\\{}\[\],\n ]{0,8}"#, 1..6)) {
        let documents: Vec<_> = texts.iter().map(|text| json!({ "text": text, "nested": [{ "text": text }] })).collect();
        let rows = read("x.json", serde_json::to_string_pretty(&documents).unwrap(), &[]).unwrap();
        let rows: Vec<Value> = rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect();
        prop_assert_eq!(rows, documents);
    }
}
