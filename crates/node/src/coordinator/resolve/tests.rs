use skerry_cluster::state::DataStream;
use skerry_model::settings::IndexSettings;

use super::*;
use crate::coordinator::fixtures::with_indices;

fn state() -> ClusterState {
    let mut state = with_indices(&["logs-2", "logs-1", "shop", "shut", ".ds-1", ".ds-2"]);
    for index in state.indices.values_mut().map(Arc::make_mut) {
        index.closed = index.name == "shut";
        index.settings = Arc::new(IndexSettings::parse(&json!({"hidden": index.name.starts_with('.')})).unwrap());
    }
    let catalog = Arc::make_mut(&mut state.catalog);
    let indices = vec![".ds-1".to_owned(), ".ds-2".to_owned()];
    catalog.streams.insert("events".to_owned(), DataStream { indices, ..DataStream::default() });
    for (name, target, alias) in [
        ("both", "logs-1", json!({})),
        ("both", "logs-2", json!({"is_write_index": true})),
        ("red", "shop", json!({"filter": {"term": {"c": "red"}}, "search_routing": "1,2"})),
        ("tan", "shop", json!({"filter": {"term": {"c": "tan"}}, "routing": "3"})),
    ] {
        let alias = Alias::parse(alias.as_object().unwrap()).unwrap();
        catalog.aliases.entry(name.to_owned()).or_default().insert(target.to_owned(), alias);
    }
    state
}

fn shown(resolved: Result<Vec<Target>, ApiError>) -> String {
    match resolved {
        Ok(targets) => targets.iter().map(|target| target.index.name.as_str()).collect::<Vec<_>>().join(" "),
        Err(error) => error.reason.clone(),
    }
}

fn many(selector: &IndexSelector, purpose: Purpose) -> Result<Vec<Target>, ApiError> {
    Resolver { state: &state(), permit: None }.many(selector, purpose)
}

#[test]
fn expressions_select_from_left_to_right() {
    for (list, expected) in [
        ("", ".ds-1 .ds-2 logs-1 logs-2 shop"),
        ("_all,-events", "logs-1 logs-2 shop"),
        ("shop,logs-1,shop", "logs-1 shop"),
        ("*,-logs-*,-ev*,logs-2", "logs-2 shop"),
        ("logs-*,-logs-1,-absent", "logs-2"),
        ("bo*", "logs-1 logs-2"),
        ("*ds*", ""),
        (".*", ".ds-1 .ds-2"),
        ("<logs-{now{'1'}}>", "logs-1"),
        ("shut", "closed"),
        ("shop,absent", "no such index [absent]"),
        ("shop,-shop", "no such index [-shop]"),
        ("_search", "Invalid index name [_search], must not start with '_'."),
    ] {
        assert_eq!(shown(many(&IndexSelector::list(list), Purpose::Read)), expected, "{list}");
    }
}

#[test]
fn options_decide_whether_a_miss_is_an_error() {
    for (list, ignore_unavailable, allow_no_indices, expand, expected) in [
        ("shop,absent,shut", true, None, "open", "shop"),
        ("absent", true, None, "open", ""),
        ("absent", true, Some(false), "open", "no such index [absent]"),
        ("shop,absent*", false, Some(false), "open", "no such index [absent*]"),
        ("l*,shop", false, None, "none", "shop"),
        ("*ds*", false, None, "open,hidden", ".ds-1 .ds-2"),
        ("sh*", false, None, "all", "closed"),
    ] {
        let (expressions, expand_wildcards) = (IndexSelector::list(list).expressions, expand.parse().ok());
        let selector = IndexSelector { expressions, ignore_unavailable, allow_no_indices, expand_wildcards };
        assert_eq!(shown(many(&selector, Purpose::Read)), expected, "{selector:?}");
    }
}

#[test]
fn a_deletion_never_reaches_through_an_alias_or_a_data_stream() {
    let deleted = |list| shown(many(&IndexSelector::list(list), Purpose::DeleteIndex));
    assert_eq!(deleted("bo*,ev*,sh*"), "shop shut");
    assert!(deleted("both").contains("matches an alias") && deleted("events").contains("matches a data stream"));
}

#[test]
fn filters_and_routing_hold_only_if_every_way_to_the_index_has_them() {
    let terms = |list, requested: &[&str]| {
        let target = many(&IndexSelector::list(list), Purpose::Read).unwrap().remove(0);
        (target.filter(), target.routing(&requested.iter().map(|&it| it.to_owned()).collect::<Vec<_>>()).join(","))
    };
    let (red, tan) = (json!({"term": {"c": "red"}}), json!({"term": {"c": "tan"}}));
    assert_eq!(terms("red", &["2", "7"]), (Some(red.clone()), "2".to_owned()));
    assert_eq!(terms("red,tan", &[]), (Some(json!({"bool": {"should": [red, tan]}})), "1,2,3".to_owned()));
    assert_eq!(terms("red,shop", &["7"]), (None, "7".to_owned()));
}

#[test]
fn a_write_goes_to_the_write_index_and_a_read_needs_a_single_one() {
    let state = state();
    let one = |name, purpose| Resolver { state: &state, permit: None }.one(name, purpose);
    assert_eq!(one("both", Purpose::Index).unwrap().index.name, "logs-2");
    assert_eq!(one("events", Purpose::CreateDocument).unwrap().index.name, ".ds-2");
    assert!(one("both", Purpose::Read).is_err());
    assert_eq!(one("tan", Purpose::Read).unwrap().routing(None), Ok(Some("3".to_owned())));
    assert!(one("tan", Purpose::Index).unwrap().routing(Some("4".to_owned())).is_err());
}

#[test]
fn a_permit_narrows_patterns_and_refuses_names_whether_or_not_they_exist() {
    struct Only([&'static str; 2]);
    impl Permit for Only {
        fn identity(&self) -> String {
            String::new()
        }

        fn check(&self, name: &str, _: Purpose) -> Result<(), ApiError> {
            if self.0.contains(&name) { Ok(()) } else { Err(ErrorKind::Forbidden.because("no")) }
        }
    }
    let state = state();
    let many = |list| {
        Resolver { state: &state, permit: Some(&Only(["red", "events"])) }
            .many(&IndexSelector::list(list), Purpose::Read)
    };
    assert_eq!(
        ["*", "shop", "absent", ".ds-1"].map(|list| shown(many(list))),
        [".ds-1 .ds-2 shop", "no", "no", ".ds-1"]
    );
    assert!(many("*").unwrap()[2].filter().is_some());
}
