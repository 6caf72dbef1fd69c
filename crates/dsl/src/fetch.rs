//! What each hit is to carry, and the hits that come within other hits.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::params::{Param, required};
use crate::{Highlight, NestedQuery, Query, Sort};
use skerry_model::document::SourceFilter;
use skerry_model::{ApiError, ErrorKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FetchOptions {
    /// `None` is all of it, unless `stored_fields` are asked for.
    pub source: Option<SourceFilter>,
    pub stored_fields: Option<Vec<String>>,
    /// Values from `_source`, as the mapping reads them.
    pub fields: Vec<FieldRequest>,
    pub docvalue_fields: Vec<FieldRequest>,
    pub highlight: Vec<Highlight>,
    pub version: bool,
    pub seq_no_primary_term: bool,
    pub explain: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldRequest {
    pub pattern: String,
    pub format: Option<String>,
    pub include_unmapped: bool,
}

/// A small search within a hit or a bucket: `inner_hits`, or the `top_hits` aggregation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InnerHits {
    pub name: Option<String>,
    pub from: u32,
    pub size: u32,
    pub sort: Vec<Sort>,
    pub track_scores: bool,
    pub fetch: FetchOptions,
    pub collapse: Option<Collapse>,
}

/// Keeps the best hit for each value of a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collapse {
    pub field: String,
    pub inner_hits: Vec<InnerHits>,
}

impl FetchOptions {
    /// Returns whether the parameter is one of these options.
    pub(crate) fn set(&mut self, param: Param) -> Result<bool, ApiError> {
        let fields = || param.elements().map(FieldRequest::parse).collect::<Result<_, _>>();
        match param.name {
            "_source" => self.source = Some(parse_source(param.value)?),
            "stored_fields" => self.stored_fields = Some(param.elements().map(Param::text).collect::<Result<_, _>>()?),
            "fields" => self.fields = fields()?,
            "docvalue_fields" => self.docvalue_fields = fields()?,
            "highlight" => self.highlight = Highlight::parse_all(param)?,
            "version" => self.version = param.flag()?,
            "seq_no_primary_term" => self.seq_no_primary_term = param.flag()?,
            "explain" => self.explain = param.flag()?,
            "script_fields" if param.object()?.is_empty() => {}
            "script_fields" => return Err(param.unsupported()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `stored_fields: _none_`, which leaves out even the id.
    pub fn is_bare(&self) -> bool {
        self.stored_fields.iter().flatten().any(|name| name == "_none_")
    }

    /// The part of `_source` that hits carry, if any.
    pub fn source_filter(&self) -> Option<SourceFilter> {
        let is_default_on = self.stored_fields.as_ref().is_none_or(|names| names.iter().any(|name| name == "_source"));
        self.source.clone().or_else(|| is_default_on.then(SourceFilter::default)).filter(|filter| !filter.disabled)
    }

    pub(crate) fn validate(&self) -> Result<(), ApiError> {
        self.highlight.iter().filter_map(|field| field.query.as_ref()).try_for_each(|query| query.validate(1))?;
        let reason = match &self.stored_fields {
            _ if !self.is_bare() => return Ok(()),
            Some(names) if names.len() > 1 => "cannot combine [_none_] with other [stored_fields]",
            _ if self.source_filter().is_some() => "[stored_fields] cannot be disabled if [_source] is requested",
            _ if !self.fields.is_empty() => "[stored_fields] cannot be disabled when using the [fields] option",
            _ => return Ok(()),
        };
        Err(ErrorKind::IllegalArgument.because(reason))
    }
}

/// Elastic's clients send `exclude_vectors` unasked, and no field here holds vectors.
fn parse_source(value: &Value) -> Result<SourceFilter, ApiError> {
    let mut value = value.clone();
    value.as_object_mut().map(|members| members.shift_remove("exclude_vectors"));
    SourceFilter::parse(&value)
}

impl FieldRequest {
    fn parse(element: Param) -> Result<Self, ApiError> {
        if !element.value.is_object() {
            return Ok(Self { pattern: element.text()?, ..Self::default() });
        }
        let (mut pattern, mut request) = (None, Self::default());
        for param in element.members_of(element.name)? {
            match param.name {
                "field" => pattern = Some(param.text()?),
                "format" if param.value.is_null() => {}
                "format" => request.format = Some(param.text()?).filter(|format| format != "use_field_mapping"),
                "include_unmapped" => request.include_unmapped = param.flag()?,
                _ => return Err(param.refuse("")),
            }
        }
        Ok(Self { pattern: required(pattern, element.name, "field")?, ..request })
    }
}

impl InnerHits {
    pub fn needs_scores(&self) -> bool {
        self.track_scores || self.sort.is_empty() || self.sort.iter().any(|sort| sort.key == crate::SortKey::Score)
    }

    /// Parses the body of `clause`, which is `inner_hits` or `top_hits`.
    pub fn parse(clause: &str, body: &Value) -> Result<Self, ApiError> {
        let (sort, fetch) = (Vec::new(), FetchOptions::default());
        let mut inner = Self { name: None, from: 0, size: 3, sort, track_scores: false, fetch, collapse: None };
        let is_inner = clause == "inner_hits";
        for param in Param::new("search", clause, body).members_of(clause)? {
            match param.name {
                "from" => inner.from = param.count()?,
                "size" => inner.size = param.count()?,
                "sort" => inner.sort = Sort::parse_list(param.value)?,
                "track_scores" => inner.track_scores = param.flag()?,
                "name" if is_inner => inner.name = Some(param.text()?),
                "collapse" if is_inner => inner.collapse = Collapse::parse(param)?,
                // The query around it decides what an unmapped path means.
                "ignore_unmapped" if is_inner => drop(param.flag()?),
                _ if inner.fetch.set(param)? => {}
                _ => return Err(param.refuse("")),
            }
        }
        inner.validate().map(|()| inner)
    }

    pub(crate) fn validate(&self) -> Result<(), ApiError> {
        if self.collapse.as_ref().is_some_and(|collapse| !collapse.inner_hits.is_empty()) {
            return Err(ErrorKind::Parsing.because("a [collapse] within [inner_hits] cannot have [inner_hits]"));
        }
        Sort::validate_list(&self.sort)?;
        self.fetch.validate()
    }
}

impl Collapse {
    /// An empty object collapses nothing.
    pub(crate) fn parse(body: Param) -> Result<Option<Self>, ApiError> {
        let (mut field, mut inner_hits) = (None, Vec::new());
        for param in body.members_of("collapse")? {
            match param.name {
                "field" => field = Some(param.text()?),
                "inner_hits" => {
                    let parse = |element: Param| InnerHits::parse("inner_hits", element.value);
                    inner_hits = param.elements().map(parse).collect::<Result<_, _>>()?;
                }
                // This tunes how Elasticsearch goes about it.
                "max_concurrent_group_searches" => drop(param.count()?),
                _ => return Err(param.refuse("")),
            }
        }
        if body.object()?.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { field: required(field, "collapse", "field")?, inner_hits }))
    }
}

impl Query {
    /// The outermost `nested` queries that ask for inner hits, each with its name and options.
    pub fn inner_hits(&self) -> Result<Vec<(String, &NestedQuery, InnerHits)>, ApiError> {
        let (mut found, mut pending) = (Vec::<(String, _, _)>::new(), vec![self]);
        while let Some(query) = pending.pop() {
            let Some((nested, body)) = query.with_inner_hits() else {
                match &query.kind {
                    // No hit has nested documents that an excluding clause matches.
                    crate::QueryKind::Bool(bool) => {
                        pending.extend(bool.must.iter().chain(&bool.filter).chain(&bool.should).rev())
                    }
                    _ => pending.extend(query.children().into_iter().rev()),
                }
                continue;
            };
            let options = InnerHits::parse("inner_hits", body)?;
            let name = options.name.clone().unwrap_or_else(|| nested.path.clone());
            if found.iter().any(|(other, ..)| *other == name) {
                let reason = format!("[inner_hits] already contains an entry for key [{name}]");
                return Err(ErrorKind::IllegalArgument.because(reason));
            }
            found.push((name, nested, options));
        }
        Ok(found)
    }

    pub(crate) fn validate_inner_hits(&self) -> Result<(), ApiError> {
        self.inner_hits()?.iter().try_for_each(|(_, nested, _)| nested.query.validate_inner_hits())
    }
}
