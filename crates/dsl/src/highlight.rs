//! Which fields to highlight, and how.

use serde::{Deserialize, Serialize};

use crate::Query;
use crate::params::{Param, malformed};
use skerry_model::ApiError;

/// The classes of the tags in `tags_schema: styled`.
const STYLED_TAGS: u32 = 10;
/// Each marked word repeats a tag, so their length multiplies a response's.
const MAX_TAG_BYTES: usize = 1024;

/// One entry of `highlight.fields`, with the options that it inherits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Highlight {
    pub pattern: String,
    pub highlighter: Highlighter,
    /// Neither list is empty.
    pub pre_tags: Vec<String>,
    pub post_tags: Vec<String>,
    /// In characters.
    pub fragment_size: u32,
    /// With 0, whole values are highlighted.
    pub number_of_fragments: u32,
    /// How much of a field's start stands in when nothing in it is marked.
    pub no_match_size: u32,
    pub orders_by_score: bool,
    pub escapes_html: bool,
    pub require_field_match: bool,
    /// In place of the search's.
    pub query: Option<Query>,
    /// The fields whose matches are marked in this one's text.
    pub matched_fields: Vec<String>,
    pub boundary_scanner: Option<BoundaryScanner>,
    pub boundary_chars: String,
    pub boundary_max_scan: u32,
    /// `fvh`: how far before its first match a fragment starts.
    pub fragment_offset: Option<u32>,
    /// `plain`: whether a phrase stays in one fragment.
    pub keeps_spans: bool,
    /// Text past this many characters is not marked.
    pub max_analyzed_offset: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Highlighter {
    Unified,
    Plain,
    FastVector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BoundaryScanner {
    Chars,
    Word,
    Sentence,
}

impl Default for Highlight {
    fn default() -> Self {
        Self {
            pattern: String::new(),
            highlighter: Highlighter::Unified,
            pre_tags: vec!["<em>".to_owned()],
            post_tags: vec!["</em>".to_owned()],
            fragment_size: 100,
            number_of_fragments: 5,
            no_match_size: 0,
            orders_by_score: false,
            escapes_html: false,
            require_field_match: true,
            query: None,
            matched_fields: Vec::new(),
            boundary_scanner: None,
            boundary_chars: ".,!? \t\n".to_owned(),
            boundary_max_scan: 20,
            fragment_offset: None,
            keeps_spans: true,
            max_analyzed_offset: None,
        }
    }
}

impl Highlight {
    pub(crate) fn parse_all(body: Param) -> Result<Vec<Self>, ApiError> {
        let shared = Self::default().with(body)?;
        let mut all = Vec::new();
        for fields in body.members_of("highlight")?.filter(|param| param.name == "fields").flat_map(Param::elements) {
            for field in fields.members_of("highlight")? {
                all.push(Self { pattern: field.name.to_owned(), ..shared.clone() }.with(field)?);
            }
        }
        Ok(all)
    }

    fn with(mut self, options: Param) -> Result<Self, ApiError> {
        let given = options.object()?;
        if given.contains_key("pre_tags") && !given.contains_key("post_tags") {
            return Err(malformed("[pre_tags] are set but [post_tags] are not set"));
        }
        options.members_of("highlight")?.try_for_each(|param| self.set(param))?;
        Ok(self)
    }

    fn set(&mut self, param: Param) -> Result<(), ApiError> {
        use {BoundaryScanner::*, Highlighter::*};
        // A negative number means that there is no limit.
        let limit = || if param.number()? < 0.0 { Ok(None) } else { param.count().map(Some) };
        match param.name {
            "fields" if self.pattern.is_empty() => {}
            "type" => {
                self.highlighter = param.choice(&[("unified", Unified), ("plain", Plain), ("fvh", FastVector)])?
            }
            "pre_tags" => self.pre_tags = parse_tags(param)?,
            "post_tags" => self.post_tags = parse_tags(param)?,
            "tags_schema" if param.choice(&[("default", false), ("styled", true)])? => {
                self.pre_tags = (1..=STYLED_TAGS).map(|class| format!("<em class=\"hlt{class}\">")).collect();
                self.post_tags = Self::default().post_tags;
            }
            "tags_schema" => Self { pre_tags: self.pre_tags, post_tags: self.post_tags, .. } = Self::default(),
            "fragment_size" => self.fragment_size = limit()?.unwrap_or(self.fragment_size),
            "number_of_fragments" => self.number_of_fragments = limit()?.unwrap_or(self.number_of_fragments),
            "no_match_size" => self.no_match_size = limit()?.unwrap_or(self.no_match_size),
            "order" => self.orders_by_score = param.text()?.eq_ignore_ascii_case("score"),
            "encoder" => self.escapes_html = param.choice(&[("default", false), ("html", true)])?,
            "require_field_match" => self.require_field_match = param.flag()?,
            "highlight_query" => self.query = Some(Query::parse(param.value)?),
            "matched_fields" => self.matched_fields = param.elements().map(Param::text).collect::<Result<_, _>>()?,
            "boundary_scanner" => {
                self.boundary_scanner =
                    Some(param.choice(&[("chars", Chars), ("word", Word), ("sentence", Sentence)])?);
            }
            "boundary_chars" => self.boundary_chars = param.text()?,
            "boundary_max_scan" => self.boundary_max_scan = param.count()?,
            "fragment_offset" => self.fragment_offset = limit()?,
            "fragmenter" => self.keeps_spans = param.choice(&[("simple", false), ("span", true)])?,
            "max_analyzed_offset" | "max_analyzer_offset" => self.max_analyzed_offset = limit()?.or(Some(u32::MAX)),
            // Boundaries are Unicode's in every language, the text always comes from `_source`, and every phrase counts.
            "boundary_scanner_locale" | "force_source" | "phrase_limit" | "highlight_filter" => drop(param.scalar()?),
            "options" => drop(param.object()?),
            _ => return Err(param.refuse("")),
        }
        Ok(())
    }
}

fn parse_tags(param: Param) -> Result<Vec<String>, ApiError> {
    let tags: Vec<_> = param.elements().map(Param::text).collect::<Result<_, _>>()?;
    if tags.is_empty() || tags.iter().any(|tag| tag.len() > MAX_TAG_BYTES) {
        return Err(param.expected(&format!("one or more tags of at most {MAX_TAG_BYTES} bytes")));
    }
    Ok(tags)
}
