use std::sync::Arc;

use serde_json::{Value, json};

use crate::*;

/// 2024-06-01T00:00:00Z.
const NOW_MS: i64 = 1_717_200_000_000;

/// The indices come with their default and final pipelines.
#[derive(Default)]
struct Stored {
    pipelines: Vec<Arc<Pipeline>>,
    indices: Vec<(&'static str, &'static str, &'static str)>,
    plugin: Option<Arc<Plugin>>,
}

impl Stored {
    fn with(mut self, name: &str, processors: Value) -> Self {
        self.pipelines.push(Pipeline::compile(name, &json!({ "processors": processors })).unwrap().into());
        self
    }

    fn ingest(&self, source: &Value) -> Result<Option<(String, Value)>> {
        let metadata = Metadata { index: "logs".to_owned(), ..Metadata::default() };
        let pipelines = IndexPipelines { first: Some("main".into()), ..self.pipelines_of("logs")? };
        let event = ingest(Event { metadata, source: source.to_string().into() }, pipelines, self, NOW_MS)?;
        Ok(event.map(|event| (event.metadata.index, serde_json::from_slice(&event.source).unwrap())))
    }
}

impl Catalog for Stored {
    fn pipeline(&self, name: &str) -> Result<Option<Arc<Pipeline>>> {
        Ok(self.pipelines.iter().find(|pipeline| pipeline.name == name).cloned())
    }

    fn plugin(&self, _: &str) -> Result<Option<Arc<Plugin>>> {
        Ok(self.plugin.clone())
    }

    fn pipelines_of(&self, index: &str) -> Result<IndexPipelines> {
        let found = self.indices.iter().find(|(name, ..)| *name == index);
        Ok(found
            .map(|&(_, first, last)| IndexPipelines { first: Some(first.into()), last: Some(last.into()) })
            .unwrap_or_default())
    }
}

fn run(processors: Value, source: Value) -> Result<Value> {
    Ok(Stored::default().with("main", processors).ingest(&source)?.unwrap().1)
}

/// Each row is a processor, which is given the field `f`, that field's value, and the field that it should then have.
#[test]
fn each_processor_makes_what_elasticsearch_does() {
    let chrome = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_9_2) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/33.0.1750.149 Safari/537.36";
    let apache = r#"10.0.0.1 - ada [01/Jun/2024:02:00:00 +0200] "GET /a?b=1 HTTP/1.1" 200 5 "-" "curl/8""#;
    let rows = json!([
        ["append", {"value": ["a", "{{f}}!"], "allow_duplicates": false}, "a", "/f", ["a", "a!"]],
        ["bytes", {}, "1.5kb", "/f", 1536],
        ["convert", {"type": "auto"}, ["1", "0.1", "TRUE", "x", 2], "/f", [1, 0.1, true, "x", 2]],
        ["csv", {"target_fields": ["o.a", "o.b", "o.c"]}, "1,,\"x,\"\"y\"", "/o", {"a": "1", "c": "x,\"y"}],
        ["date", {"formats": ["UNIX", "MMM  d HH:mm:ss"]}, "Feb  3 04:05:06", "/@timestamp", "2024-02-03T04:05:06.000Z"],
        ["date", {"formats": ["UNIX"], "timezone": "Europe/Oslo"}, 1.5, "/@timestamp", "1970-01-01T01:00:01.500+01:00"],
        ["date", {"formats": ["TAI64N"]}, "4000000050d506482dbdf024", "/@timestamp", "2012-12-22T01:00:46.767Z"],
        ["dissect", {"pattern": "[%{+o.a/2} %{+o.a/1->} %{}|%{*k}=%{&k}]"}, "[x y   z|o.b=1]", "/o", {"a": "yx", "b": "1"}],
        ["grok", {"patterns": ["%{COMBINEDAPACHELOG}"]}, apache, "/request", "/a?b=1"],
        ["grok", {"patterns": ["^x", "%{INT:o.n:int} (?<o.w>\\w+)"]}, "a\nb 12 größe", "/o", {"n": 12, "w": "größe"}],
        ["gsub", {"pattern": "(\\d)(?<x>-)", "replacement": "${x}$1\\$"}, "1-2-", "/f", "-1$-2$"],
        ["html_strip", {}, "<b>a</b>&amp;b", "/f", "a&b"],
        ["join", {"separator": "-"}, [1, "a"], "/f", "1-a"],
        ["json", {"add_to_root": true}, "{\"a\": [1]}", "/a", [1]],
        ["kv", {"field_split": " +", "value_split": "=", "target_field": "o", "trim_value": "'"}, "a='1'  a=b=c", "/o/a", ["1", "b=c"]],
        ["rename", {"target_field": "f.inner"}, 1, "/f", {"inner": 1}],
        ["set", {"value": {"{{_index}}": "{{{f}}}{{missing}}"}}, "\"", "/f", {"logs": "\""}],
        ["sort", {"order": "desc"}, [9, 10, 1.5], "/f", [10, 9, 1.5]],
        ["split", {"separator": ","}, ",a,,b,,", "/f", ["", "a", "", "b"]],
        ["split", {"separator": ""}, "aé", "/f", ["a", "é"]],
        ["urldecode", {}, "a+%C3%A9", "/f", "a é"],
        ["uri_parts", {"keep_original": false}, "http://h:80/a.gif?k=v", "/url",
            {"scheme": "http", "domain": "h", "port": 80, "path": "/a.gif", "extension": "gif", "query": "k=v"}],
        ["user_agent", {"properties": ["name", "version", "device"]}, chrome, "/user_agent",
            {"name": "Chrome", "version": "33.0.1750.149", "device": {"name": "Mac"}}],
        ["foreach", {"processor": {"uppercase": {"field": "_ingest._key"}}}, {"a": 1}, "/f", {"A": 1}],
    ]);
    for row in rows.as_array().unwrap() {
        let (kind, mut options) = (row[0].as_str().unwrap(), row[1].clone());
        options["field"] = "f".into();
        let source = run(json!([{ kind: options }]), json!({"f": row[2]})).unwrap();
        assert_eq!(source.pointer(row[3].as_str().unwrap()), Some(&row[4]), "{row}: {source}");
    }
}

#[test]
fn dots_are_expanded_and_fields_kept() {
    let processors = json!([{"dot_expander": {"field": "*"}}, {"remove": {"keep": ["a.b"]}}]);
    assert_eq!(run(processors, json!({"a.b": 2, "a": {"b": 1, "c": 3}, "d": 4})), Ok(json!({"a": {"b": [1, 2]}})));
}

#[test]
fn a_fingerprint_is_elasticsearchs() {
    let user = json!({"last_name": "Smith", "first_name": "John", "date_of_birth": "1980-01-15", "is_active": true});
    let source = run(json!([{"fingerprint": {"fields": ["user"]}}]), json!({ "user": user })).unwrap();
    assert_eq!(source["fingerprint"], "WbSUPW4zY1PBPehh2AA/sSxiRjw=");
}

#[test]
fn every_standard_grok_pattern_compiles() {
    for name in grok_patterns().keys() {
        let body = json!({"processors": [{"grok": {"field": "f", "patterns": [format!("%{{{name}}}")]}}]});
        assert_eq!(Pipeline::compile("p", &body).err(), None, "{name}");
    }
}

#[test]
fn conditions_compare_check_for_null_and_search() {
    let source = json!({"n": 2, "tags": ["a"], "o": {"s": "Text"}, "@t": null});
    let holds = |condition| {
        run(json!([{"set": {"if": condition, "field": "yes", "value": 1}}]), source.clone()).map(|it| it["yes"] == 1)
    };
    for condition in [
        "ctx.n >= 2 && ctx.n < 2.5 && ctx.n == 2.0",
        "ctx.x?.y?.z == null && ctx['@t'] == null",
        "ctx.x != null && ctx.x.y == 1 || !(ctx.tags.contains('b'))",
        "['text', 'b'].contains(ctx.o?.s?.toLowerCase()) && ctx.o.s.contains(\"ex\")",
        "return ctx.containsKey('o') && ctx.tags instanceof List && ctx.tags[0] == 'a' && ctx._index == 'logs';",
    ] {
        assert_eq!((holds(condition.to_owned()), condition), (Ok(true), condition));
    }
    assert_eq!(holds("ctx.tags.size() > 1".to_owned()), Ok(false));
    assert!(holds("ctx.x.y == 1".to_owned()).unwrap_err().reason.contains("has no [y]"));
}

#[test]
fn what_cannot_run_is_refused_when_it_is_compiled() {
    for (processor, telling) in [
        (json!({"script": {"source": "ctx.a = 1"}}), "[script]"),
        (json!({"drop": {"if": "ctx.a = 1"}}), "not scripts"),
        (json!({"drop": {"if": "(".repeat(100_000)}}), "too deeply"),
        (json!({"drop": {"if": format!("ctx{}", ".a".repeat(100_000))}}), "too deeply"),
        (json!({"trim": {"field": "a", "typo": 1}}), "[typo]"),
        (json!({"set": {"field": "a", "value": "{{#each}}"}}), "only fields"),
        (json!({"grok": {"field": "a", "patterns": ["%{A}"], "pattern_definitions": {"A": "%{A}"}}}), "itself"),
    ] {
        let error = Pipeline::compile("p", &json!({"processors": [processor]})).err().unwrap();
        assert!(error.reason.contains(telling), "{error}");
    }
}

#[test]
fn a_handler_learns_of_the_failure_and_the_pipeline_goes_on() {
    let told = "{{_ingest.on_failure_message}} {{_ingest.on_failure_processor_tag}} {{_ingest.on_failure_pipeline}}";
    let processors = json!([
        {"fail": {"message": "no", "tag": "t", "on_failure": [{"set": {"field": "told", "value": told}}]}},
        {"rename": {"field": "a", "target_field": "told.b", "ignore_failure": true}},
        {"terminate": {}},
        {"drop": {}},
    ]);
    assert_eq!(run(processors, json!({"a": 1})), Ok(json!({"a": 1, "told": "no t main"})));
}

#[test]
fn only_a_reroute_runs_the_new_indexs_default_pipeline() {
    let mark = |name| json!([{"append": {"field": "ran", "value": name}}]);
    for (change, ran) in [
        (json!({"set": {"field": "_index", "value": "new"}}), json!(["final"])),
        (json!({"reroute": {"destination": "new"}}), json!(["default", "final"])),
    ] {
        let stored =
            Stored { indices: vec![("logs", "main", "old"), ("new", "default", "final")], ..Stored::default() };
        let stored = stored.with("main", json!([change])).with("default", mark("default")).with("final", mark("final"));
        assert_eq!(stored.ingest(&json!({})), Ok(Some(("new".to_owned(), json!({ "ran": ran })))));
    }
}

#[test]
fn runaway_work_fails_its_document() {
    let repeated = |processor| json!([{"foreach": {"field": "list", "processor": processor}}]);
    for (processors, telling) in [
        (json!([{"pipeline": {"name": "main"}}]), "Cycle"),
        (repeated(json!({"set": {"field": "text", "value": "{{{text}}}{{{text}}}"}})), "too large"),
        (repeated(json!({"rename": {"field": "text", "target_field": "text.deeper"}})), "deep"),
        (json!([{"grok": {"field": "text", "patterns": ["^(a|aa)+\\d(?=x)"]}}]), "gave up"),
    ] {
        let error = run(processors, json!({"list": vec![0; 200], "text": "a".repeat(80) + "!1"})).unwrap_err();
        assert!(error.reason.contains(telling), "{error}");
    }
}

#[test]
fn no_text_makes_a_parser_panic() {
    let pieces =
        ["%{", "}", "a", "é", "(?<", ">", "\\", "{{", "}}", "'", "\"", "ctx", ".", "[", "(", "+", ",", "$", ":", " "];
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let mut compiled = 0;
    for _ in 0..500 {
        for processor in [
            json!({"dissect": {"field": "f", "pattern": text()}}),
            json!({"grok": {"field": "f", "patterns": [text()]}}),
            json!({"gsub": {"field": "f", "pattern": text(), "replacement": text()}}),
            json!({"set": {"field": text(), "value": text()}}),
            json!({"drop": {"if": text()}}),
            json!({"csv": {"field": "f", "target_fields": ["a", "b"]}}),
            json!({"uri_parts": {"field": "f"}}),
        ] {
            if let Ok(pipeline) = Pipeline::compile("main", &json!({"processors": [processor]})) {
                Stored { pipelines: vec![pipeline.into()], ..Stored::default() }.ingest(&json!({"f": text()})).ok();
                compiled += 1;
            }
        }
    }
    assert!(compiled > 1000);
}

fn plugin(imports: &str, process: &str) -> Result<Plugin> {
    let module = format!(
        r#"(module {imports} (memory (export "memory") 1) (data (i32.const 0) "{{\"source\":{{\"a\":1}}}}")
           (func (export "allocate") (param i32) (result i32) (i32.const 100))
           (func $process (export "process") (param i32 i32) (result i64) {process}))"#
    );
    Plugin::compile("custom", &wat::parse_str(module).unwrap())
}

#[test]
fn a_plugin_answers_within_its_limits_or_fails_its_document() {
    let outcome = |process| {
        let stored = Stored { plugin: Some(plugin("", process).unwrap().into()), ..Stored::default() };
        stored.with("main", json!([{"custom": {}}])).ingest(&json!({}))
    };
    assert_eq!(outcome("(i64.const 18)").unwrap().unwrap().1, json!({"a": 1}));
    for (process, telling) in [
        ("(loop (br 0)) (i64.const 18)", "fuel"),
        ("(drop (memory.grow (i32.const 2000))) (i64.const 18)", "grow"),
        ("(call $process (i32.const 0) (i32.const 0))", "stack"),
        ("(i64.const -1)", "outside"),
        ("(i64.const 5)", "malformed"),
    ] {
        let error = outcome(process).unwrap_err();
        assert!(error.reason.contains(telling), "{error}");
    }
    assert!(plugin(r#"(import "env" "clock" (func))"#, "(i64.const 0)").err().unwrap().reason.contains("[clock]"));
}
