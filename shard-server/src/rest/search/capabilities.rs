//! `_field_caps`: what each field is, across indices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_dsl::{Query, SearchRequest};
use skerry_model::api::IndexSelector;
use skerry_model::mapping::Mapping;
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind};

use crate::rest::params::{invalid, split_list, unsupported};
use crate::rest::{Reply, Request};

/// Each with its type, and whether it is searchable and aggregatable.
const METADATA: [(&str, &str, bool, bool); 7] = [
    ("_id", "_id", true, false),
    ("_index", "_index", true, true),
    ("_routing", "_routing", true, false),
    ("_ignored", "_ignored", true, true),
    ("_seq_no", "_seq_no", true, true),
    ("_source", "_source", false, false),
    ("_version", "_version", false, true),
];
const FILTERS: [&str; 5] = ["+metadata", "-metadata", "-nested", "-multifield", "-parent"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    fields: Option<Value>,
    index_filter: Option<Value>,
    #[serde(default)]
    runtime_mappings: Map<String, Value>,
}

/// One field of one index.
#[derive(Clone, Copy, Default)]
struct Capability<'a> {
    index: &'a str,
    type_name: &'static str,
    is_searchable: bool,
    is_aggregatable: bool,
    is_metadata: bool,
    meta: Option<&'a Map<String, Value>>,
}

struct Wanted {
    patterns: Vec<String>,
    filters: Vec<String>,
    types: Vec<String>,
}

pub async fn field_capabilities(mut request: Request) -> Result<Reply, ApiError> {
    let (selector, body) = (request.indices()?, request.json::<Body>()?);
    if !body.runtime_mappings.is_empty() {
        return Err(unsupported("[runtime_mappings]"));
    }
    let wanted = Wanted::take(&mut request, body.fields)?;
    let includes_unmapped = request.params.flag("include_unmapped")?;
    request.params.only("include_empty_fields", "true")?;
    let node = request.node()?;
    let mut indices = node.searchable_indices(&selector).await?;
    if let Some(filter) = &body.index_filter {
        let search =
            Arc::new(SearchRequest { terminate_after: Some(1), ..SearchRequest::counting(Query::parse(filter)?) });
        for index in std::mem::take(&mut indices) {
            // An index that cannot be asked may yet match.
            let found = node.search(&IndexSelector::list(&index.name).into(), search.clone()).await;
            indices.extend(
                (!found.is_ok_and(|it| super::matches(&it) == 0 && it.shards.failures.is_empty())).then_some(index),
            );
        }
    }
    let names: Vec<_> = indices.iter().map(|index| index.name.as_str()).collect();
    let mut fields = BTreeMap::<&str, Vec<Capability>>::new();
    for index in &indices {
        for (name, capability) in wanted.of(&index.mapping) {
            fields.entry(name).or_default().push(Capability { index: &index.name, ..capability });
        }
    }
    let unmapped = if includes_unmapped { &names[..] } else { &[] };
    let fields: Map<_, _> = fields.into_iter().map(|(name, all)| (name.to_owned(), by_type(all, unmapped))).collect();
    Ok(Reply::json(&json!({"indices": names, "fields": fields})))
}

impl Wanted {
    fn take(request: &mut Request, in_body: Option<Value>) -> Result<Self, ApiError> {
        let mut patterns = request.params.list("fields");
        let listed = in_body.iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        patterns.extend(listed.filter_map(Value::as_str).flat_map(split_list));
        if patterns.is_empty() {
            return Err(ErrorKind::Validation.because("Validation Failed: 1: no fields specified;"));
        }
        // An unescaped plus in a URL arrives as a space, which is trimmed.
        let signed = |filter: String| if filter.starts_with(['+', '-']) { filter } else { format!("+{filter}") };
        let filters: Vec<_> = request.params.list("filters").into_iter().map(signed).collect();
        if let Some(unknown) = filters.iter().find(|filter| !FILTERS.contains(&filter.as_str())) {
            return Err(invalid("filters", unknown, &format!("one of [{}]", FILTERS.join(", "))));
        }
        Ok(Self { patterns, filters, types: request.params.list("types") })
    }

    fn of<'m>(&self, mapping: &'m Mapping) -> BTreeMap<&'m str, Capability<'m>> {
        let has = |filter: &str| self.filters.iter().any(|given| given == filter);
        let is_named = |name: &str| self.patterns.iter().any(|pattern| wildcard_match(pattern, name));
        let mut found = BTreeMap::new();
        for (name, type_name, is_searchable, is_aggregatable) in
            METADATA.into_iter().filter(|it| is_named(it.0) && !has("-metadata"))
        {
            found.insert(
                name,
                Capability { type_name, is_searchable, is_aggregatable, is_metadata: true, ..Capability::default() },
            );
        }
        for (name, field) in
            mapping.fields_matching("*").into_iter().filter(|(name, _)| is_named(name) && !has("+metadata"))
        {
            if !((has("-nested") && field.nested.is_some()) || (has("-multifield") && field.parent.is_some())) {
                let (type_name, meta) = (family(field.type_name), field.meta());
                let (is_searchable, is_aggregatable) = (field.is_searchable(), field.doc_values);
                found.insert(
                    name,
                    Capability { type_name, is_searchable, is_aggregatable, meta, ..Capability::default() },
                );
            }
        }
        found.retain(|_, field| self.types.is_empty() || self.types.iter().any(|wanted| wanted == field.type_name));
        let parents: BTreeSet<&str> =
            found.keys().flat_map(|&name| name.match_indices('.').map(move |(dot, _)| &name[..dot])).collect();
        for (path, is_nested) in mapping.objects().filter(|(path, _)| parents.contains(path) && !has("-parent")) {
            found.insert(
                path,
                Capability { type_name: if is_nested { "nested" } else { "object" }, ..Capability::default() },
            );
        }
        found
    }
}

/// Types that are searched alike are reported as one.
fn family(type_name: &'static str) -> &'static str {
    match type_name {
        "constant_keyword" | "wildcard" => "keyword",
        "match_only_text" => "text",
        "token_count" => "integer",
        other => other,
    }
}

/// Those of the `checked` indices that lack the field are listed as `unmapped`.
fn by_type<'a>(mut all: Vec<Capability<'a>>, checked: &[&'a str]) -> Value {
    let mapped: BTreeSet<_> = all.iter().map(|capability| capability.index).collect();
    let lacking = checked.iter().filter(|index| !mapped.contains(*index));
    all.extend(lacking.map(|&index| Capability { index, type_name: "unmapped", ..Capability::default() }));
    all.sort_by_key(|capability| capability.type_name);
    let groups = all.chunk_by(|a, b| a.type_name == b.type_name);
    Value::Object(
        groups.map(|group| (group[0].type_name.to_owned(), summary(group, group.len() < all.len()))).collect(),
    )
}

fn summary(group: &[Capability], lists_indices: bool) -> Value {
    let indices =
        |keep: fn(&Capability) -> bool| group.iter().filter(|it| keep(it)).map(|it| it.index).collect::<Vec<_>>();
    let (unsearchable, unaggregatable) = (indices(|it| !it.is_searchable), indices(|it| !it.is_aggregatable));
    let mut summary = json!({
        "type": group[0].type_name,
        "metadata_field": group[0].is_metadata,
        "searchable": unsearchable.is_empty(),
        "aggregatable": unaggregatable.is_empty(),
    });
    if lists_indices {
        summary["indices"] = json!(indices(|_| true));
    }
    for (name, exceptions) in [("non_searchable_indices", unsearchable), ("non_aggregatable_indices", unaggregatable)] {
        if (1..group.len()).contains(&exceptions.len()) {
            summary[name] = json!(exceptions);
        }
    }
    let mut meta = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (key, value) in group.iter().flat_map(|capability| capability.meta).flatten() {
        meta.entry(key).or_default().extend(value.as_str());
    }
    if !meta.is_empty() {
        summary["meta"] = json!(meta);
    }
    summary
}
