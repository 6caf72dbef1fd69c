//! The expected tokens are Lucene's.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::settings::IndexSettings;

use crate::{AnalyzeRequest, AnalyzedToken, Analyzers, Scratch};

fn analyze(mut request: Value, text: &str) -> Result<Vec<AnalyzedToken>, ApiError> {
    request["text"] = text.into();
    Ok(AnalyzeRequest::parse(&request)?.run(None)?.tokens)
}

fn shown(request: Value, text: &str, show: impl Fn(&AnalyzedToken) -> String) -> String {
    analyze(request, text).unwrap().iter().map(show).collect::<Vec<_>>().join("|")
}

fn terms(request: Value, text: &str) -> String {
    shown(request, text, |token| token.text.clone())
}

/// Each token with the nodes that it joins.
fn graph(filters: Value, text: &str) -> String {
    let request = json!({"tokenizer": "whitespace", "filter": filters});
    shown(request, text, |token| {
        format!("{} {}-{}", token.text, token.position, token.position + token.position_length)
    })
}

fn analyzers(analysis: Value) -> Result<std::sync::Arc<Analyzers>, ApiError> {
    Analyzers::shared(IndexSettings::parse(&json!({"analysis": analysis}))?.given())
}

#[test]
fn built_in_analyzers_stem_and_drop_stop_words() {
    for (analyzer, text, expected) in [
        ("english", "The ponies' generalizations were hopping, sensibly, John's", "poni|gener|were|hop|sensibl|john"),
        ("snowball", "the generously running foxes", "generous|run|fox"),
        ("french", "L'avion et les chevaux investissement", "avion|cheval|investi"),
        ("german", "Die Häuser und Straßen", "haus|strass"),
        ("spanish", "los torneos y las luces", "torne|luz"),
        ("italian", "dell'abbandonata", "abbandonat"),
        ("portuguese", "quilométricas corações", "quilometric|coraca"),
        ("dutch", "de lidstaten kind", "lidstat|kinder"),
        ("russian", "Вместе с тем", "вмест"),
        ("arabic", "والكتابات", "كتاب"),
        ("turkish", "AĞACI Türkiye'de", "ağaç|türki"),
        ("cjk", "多くの ｶﾞｷﾞ ＡＢ", "多く|くの|ガギ|ab"),
        ("fingerprint", "Gödel said yes, YES", "godel said yes"),
        ("pattern", "Café_1-b", "caf|_1|b"),
        ("stop", "The 2 ferns", "ferns"),
        ("classic", "I.B.M. AT&T ab-12 Jo's", "ibm|at&t|ab-12|jo"),
    ] {
        assert_eq!(terms(json!({"analyzer": analyzer}), text), expected, "{analyzer}");
    }
}

#[test]
fn tokenizers_split_as_they_are_told() {
    for (tokenizer, text, expected) in [
        (json!("ngram"), "éab", "é|éa|a|ab|b"),
        (json!({"type": "edge_ngram", "max_gram": 3, "token_chars": ["letter"]}), "fern 2 go", "f|fe|fer|g|go"),
        (json!("path_hierarchy"), "/a/b/", "/a|/a/b|/a/b/"),
        (json!({"type": "path_hierarchy", "delimiter": ".", "reverse": true, "skip": 1}), "a.b.c", "a.b.|b."),
        (json!({"type": "char_group", "tokenize_on_chars": ["-", "whitespace"]}), "a-b c.d", "a|b|c.d"),
        (json!({"type": "pattern", "pattern": r"(?<=\p{Lower})(?=\p{Upper})"}), "fooBarBaz", "foo|Bar|Baz"),
        (json!({"type": "simple_pattern", "pattern": "a|ab"}), "xab a", "ab|a"),
        (json!({"type": "standard", "max_token_length": 2}), "ferns 😀", "fe|rn|s|😀"),
        (json!("uax_url_email"), "see http://a.example/b?c=1 or j.o@x.org", "see|http://a.example/b?c=1|or|j.o@x.org"),
    ] {
        assert_eq!(terms(json!({"tokenizer": tokenizer}), text), expected, "{tokenizer}");
    }
}

#[test]
fn offsets_point_into_the_text_before_character_filters() {
    let offsets = |token: &AnalyzedToken| format!("{} {}-{}", token.text, token.start_offset, token.end_offset);
    for (filter, text, expected) in [
        (json!("html_strip"), "<p>caf&eacute;<script>x</script><b>b</b>c", "café 3-14|bc 35-41"),
        (json!({"type": "mapping", "mappings": ["ß => ss", "😀 =>"]}), "😀 maß x", "mass 3-6|x 7-8"),
        (json!({"type": "pattern_replace", "pattern": r"(\d)-", "replacement": "$1"}), "1-2 x", "12 0-3|x 4-5"),
    ] {
        assert_eq!(shown(json!({"tokenizer": "standard", "char_filter": [filter]}), text, offsets), expected);
    }
}

#[test]
fn filters_make_lucenes_graphs() {
    let synonyms = |kind| json!({"type": kind, "synonyms": ["new york, ny", "us => united states"]});
    for (filters, text, expected) in [
        (json!([synonyms("synonym_graph")]), "in new york now", "in 0-1|ny 1-3|new 1-2|york 2-3|now 3-4"),
        (json!([synonyms("synonym_graph")]), "us now", "united 0-1|states 1-2|now 2-3"),
        (json!([synonyms("synonym")]), "ny now", "ny 0-1|new 0-1|now 1-2|york 1-2"),
        (json!([synonyms("synonym_graph"), "flatten_graph"]), "ny x", "new 0-1|ny 0-2|york 1-2|x 2-3"),
        (
            json!([{"type": "word_delimiter_graph", "catenate_words": true}]),
            "Wi-Fi2's",
            "WiFi 0-2|Wi 0-1|Fi 1-2|2 2-3|s 3-4",
        ),
        (json!([{"type": "word_delimiter", "preserve_original": true}]), "O'Neil's", "O'Neil's 0-1|O 0-1|Neil 1-2"),
        (json!(["stop", "shingle"]), "x the y", "x 0-1|x _ 0-2|_ y 1-3|y 2-3"),
        (json!([{"type": "edge_ngram", "min_gram": 2, "max_gram": 3}]), "a fern", "fe 1-2|fer 1-2"),
        (json!(["keyword_repeat", "porter_stem", "remove_duplicates"]), "ferns go", "ferns 0-1|fern 0-1|go 1-2"),
        (json!([{"type": "asciifolding", "preserve_original": true}]), "Æon", "AEon 0-1|Æon 0-1"),
    ] {
        assert_eq!(graph(filters, text), expected);
    }
}

#[test]
fn a_pattern_query_gets_only_the_steps_that_work_on_characters() {
    let built_in = Analyzers::default();
    assert_eq!(built_in.analyzer("german").unwrap().normalize("Die HÄUSER*"), "die hauser*");
    assert_eq!(built_in.analyzer("whitespace").unwrap().normalize("A b"), "A b");
}

#[test]
fn stop_words_at_the_end_still_take_up_positions() {
    let built_in = Analyzers::default();
    assert_eq!(built_in.analyzer("english").unwrap().analyze("fern of the", &mut Scratch::default(), |_| {}), 3);
}

#[test]
fn mistakes_in_settings_are_named() {
    for (analysis, fault) in [
        (json!({"analyzer": {"a": {"tokenizer": "standard", "filter": ["nope"]}}}), "no filter [nope]"),
        (json!({"analyzer": {"a": {"filter": ["lowercase"]}}}), "[a] must have [tokenizer]"),
        (json!({"normalizer": {"n": {"filter": ["stop"]}}}), "may not use filter [stop]"),
        (json!({"filter": {"f": {"type": "synonym", "synonyms_path": "x"}}}), "[synonyms_path]"),
        (json!({"filter": {"f": {"type": "stemmer", "language": "elvish"}}}), "no stemmer [elvish]"),
        (json!({"filter": {"f": {"type": "pattern_replace", "pattern": "a", "replacement": "$1"}}}), "no group"),
        (json!({"tokenizer": {"t": {"type": "ngram", "max_gram": 3}}}), "index.max_ngram_diff"),
        (json!({"tokenizer": {"t": {"type": "pattern", "pattern": "("}}}), "invalid pattern"),
        (json!({"analyser": {"a": {"type": "simple"}}}), "unknown setting"),
    ] {
        let error = analyzers(analysis).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn a_chain_that_would_make_too_much_is_refused() {
    let tenfold = json!({"type": "pattern_replace", "pattern": ".+", "replacement": "$0".repeat(10)});
    let mapped = json!({"type": "mapping", "mappings": [format!("a => {}", "a".repeat(1000))]});
    for (request, text) in [
        (json!({"tokenizer": "path_hierarchy"}), "/".repeat(20_000)),
        (json!({"tokenizer": "keyword", "char_filter": vec![mapped; 9]}), "a".to_owned()),
        (json!({"tokenizer": "keyword", "filter": vec![tenfold; 30]}), "a".repeat(500)),
    ] {
        assert!(analyze(request, &text).unwrap_err().to_string().contains("would make more than"));
    }
}

fn any_of(choices: Value) -> impl Strategy<Value = Value> {
    prop::sample::select(choices.as_array().unwrap().clone())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn any_chain_gives_ordered_positions_and_offsets_within_the_text(
        text in "(a|B|the|1|é|ß|東|ｶ|ﾞ|😀|'s| | |-|/|<b>|<|&amp;|ing){0,12}",
        char_filters in prop::collection::vec(any_of(json!([
            "html_strip",
            {"type": "mapping", "mappings": ["é => eee", "a => 東", "- =>"]},
            {"type": "pattern_replace", "pattern": "1*", "replacement": "é"},
        ])), 0..3),
        tokenizer in any_of(json!(["standard", "whitespace", "keyword", "ngram", "path_hierarchy", "pattern", "lowercase"])),
        filters in prop::collection::vec(any_of(json!([
            "stop", "shingle", "cjk_bigram", "cjk_width", "asciifolding", "porter_stem", "flatten_graph", "unique", "reverse",
            "edge_ngram", "fingerprint", "word_delimiter",
            {"type": "stemmer", "language": "light_french"},
            {"type": "word_delimiter_graph", "catenate_all": true, "preserve_original": true},
            {"type": "synonym", "synonyms": ["a, B 1", "東 a => é"], "lenient": true},
            {"type": "synonym_graph", "synonyms": ["a, B 1", "東 a => é"], "lenient": true},
        ])), 0..4),
    ) {
        let request = json!({"char_filter": char_filters, "tokenizer": tokenizer, "filter": filters});
        let tokens = analyze(request, &text).unwrap();
        prop_assert!(tokens.is_sorted_by_key(|token| token.position));
        for token in tokens {
            prop_assert!(token.start_offset <= token.end_offset && token.end_offset <= text.encode_utf16().count());
            prop_assert!(token.position_length > 0);
        }
    }
}
