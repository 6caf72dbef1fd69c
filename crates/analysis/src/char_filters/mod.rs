//! Character filters change the text before it is split, and remember where each part came from.

pub(crate) mod html;

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use skerry_model::ApiError;

use crate::params::{Params, split_rule, unescape};
use crate::pattern::Replacer;
use crate::text::{Words, boundaries};

pub(crate) struct CharFilter {
    pub name: String,
    method: Method,
}

enum Method {
    /// With the tags that are left in.
    HtmlStrip(Words),
    Mapping(AhoCorasick, Vec<String>),
    PatternReplace(Replacer),
}

impl CharFilter {
    pub fn new(params: &Params) -> Result<Self, ApiError> {
        let method = match params.kind()? {
            "html_strip" => Method::HtmlStrip(Words::new(params.list("escaped_tags").unwrap_or_default(), true)),
            "mapping" => mapping(params)?,
            "pattern_replace" => Method::PatternReplace(Replacer::new(params)?),
            kind => return Err(params.error(format!("Skerry has no char_filter [{kind}]"))),
        };
        Ok(Self { name: params.name.clone(), method })
    }

    /// Whether a normalizer may use it.
    pub fn normalizes(&self) -> bool {
        !matches!(self.method, Method::HtmlStrip(_))
    }

    pub fn apply(&self, text: &str, limit: usize) -> Rewritten {
        let mut out = Rewritten { limit, ..Rewritten::default() };
        match &self.method {
            Method::HtmlStrip(kept) => html::strip(text, kept, |span, with| out.replace(text, span, with)),
            Method::Mapping(keys, values) => {
                keys.find_iter(text).for_each(|found| out.replace(text, found.range(), &values[found.pattern()]));
            }
            Method::PatternReplace(replacer) => {
                replacer.replacements(text).for_each(|(span, with)| out.replace(text, span, &with));
            }
        }
        out.text += &text[out.consumed..];
        out
    }
}

fn mapping(params: &Params) -> Result<Method, ApiError> {
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for rule in params.rules("mappings")? {
        let (from, to) = split_rule(&rule, params)?;
        if from.is_empty() {
            return Err(params.error(format!("has a rule that matches nothing: [{rule}]")));
        }
        keys.push(unescape(from, params)?);
        values.push(unescape(to, params)?);
    }
    let keys = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(keys);
    Ok(Method::Mapping(keys.map_err(|error| params.error(error))?, values))
}

#[derive(Default)]
pub(crate) struct Rewritten {
    pub text: String,
    /// Offsets in the new text and in the old that mean the same place, in order.
    anchors: Vec<(usize, usize)>,
    /// How much of the old text has been dealt with.
    consumed: usize,
    /// In bytes. Once the anchors would take more, nothing more is replaced.
    limit: usize,
    pub has_overflowed: bool,
}

impl Rewritten {
    /// The characters of `with` stand for those of `span` one for one, and any surplus for its last.
    fn replace(&mut self, old: &str, span: Range<usize>, with: &str) {
        self.has_overflowed |= (self.anchors.len() + with.len()) * size_of::<(usize, usize)>() > self.limit;
        if self.has_overflowed {
            return;
        }
        self.text += &old[self.consumed..span.start];
        let mut origins = boundaries(&old[span.clone()]).map(|at| span.start + at).filter(|at| *at < span.end);
        let mut origin = span.start;
        for character in with.chars() {
            origin = origins.next().unwrap_or(origin);
            self.anchors.push((self.text.len(), origin));
            self.text.push(character);
        }
        self.anchors.push((self.text.len(), span.end));
        self.consumed = span.end;
    }

    pub fn original_offset(&self, offset: usize) -> usize {
        let passed = &self.anchors[..self.anchors.partition_point(|(new, _)| *new <= offset)];
        passed.last().map_or(offset, |(new, old)| old + (offset - new))
    }
}
