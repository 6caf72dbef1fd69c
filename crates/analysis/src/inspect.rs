//! The `_analyze` API.

use serde_json::{Value, json};
use skerry_model::{ApiError, ErrorKind};

use crate::analyzer::{Chain, Scratch};
use crate::filters::Role;
use crate::params::{Params, invalid};
use crate::text::utf16_length;
use crate::{Analyzer, Analyzers, Schema};

/// The positions that a custom analyzer leaves between texts.
const CUSTOM_GAP: u32 = 100;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_TEXTS: usize = 10_000;
/// At any one step.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub struct AnalyzeRequest {
    texts: Vec<String>,
    analyzer: Option<String>,
    normalizer: Option<String>,
    field: Option<String>,
    /// Each is a name or a definition.
    tokenizer: Option<Value>,
    filters: Vec<Value>,
    char_filters: Vec<Value>,
    explain: bool,
    /// Which optional attributes an explanation shows. None means all.
    attributes: Vec<String>,
}

#[derive(Debug)]
pub struct AnalyzedToken {
    pub text: String,
    /// In UTF-16 code units, counted on through the request's texts with one between each two.
    pub start_offset: usize,
    pub end_offset: usize,
    pub kind: &'static str,
    pub position: u32,
    pub position_length: u32,
    is_keyword: bool,
}

#[derive(Debug)]
pub struct Analysis {
    pub tokens: Vec<AnalyzedToken>,
    /// What each step made, if the request asked.
    pub detail: Option<Value>,
}

/// The analyzer that a request means.
struct Chosen {
    analyzer: Analyzer,
    /// The name of an analyzer that is explained as a whole.
    whole: Option<String>,
    gap: u32,
}

impl AnalyzeRequest {
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        let malformed = |reason: String| ErrorKind::MalformedJson.because(format!("[analyze_request] {reason}"));
        let mut request = Self::default();
        for (key, value) in json.as_object().ok_or_else(|| malformed("must be an object".to_owned()))? {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let text = |value: &Value| match value {
                Value::String(text) => Ok(text.clone()),
                Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
                _ => Err(malformed(format!("[{key}] must be text, not [{value}]"))),
            };
            match key.as_str() {
                _ if value.is_null() => {}
                "text" => request.texts = items.iter().map(text).collect::<Result<_, _>>()?,
                "attributes" => request.attributes = items.iter().map(text).collect::<Result<_, _>>()?,
                "analyzer" => request.analyzer = Some(text(value)?),
                "normalizer" => request.normalizer = Some(text(value)?),
                "field" => request.field = Some(text(value)?),
                "tokenizer" => request.tokenizer = Some(value.clone()),
                "filter" => request.filters = items.to_vec(),
                "char_filter" => request.char_filters = items.to_vec(),
                "explain" => {
                    request.explain =
                        text(value)?.parse().map_err(|_| malformed("[explain] must be a boolean".into()))?;
                }
                _ => return Err(malformed(format!("unknown field [{key}]"))),
            }
        }
        let problem = match &request {
            Self { texts, .. } if texts.is_empty() => "text is missing",
            Self { texts, .. } if texts.len() > MAX_TEXTS => "there are over 10000 texts",
            Self { texts, .. } if texts.iter().map(String::len).sum::<usize>() > MAX_TEXT_BYTES => "text is over 1 MB",
            Self { analyzer: Some(_), .. } if request.has_parts() => {
                "cannot define extra components on a named analyzer"
            }
            Self { normalizer: Some(_), .. } if request.has_parts() || request.analyzer.is_some() => {
                "cannot define an analyzer or extra components on a named normalizer"
            }
            Self { field: Some(_), .. } if request.has_parts() => {
                "cannot define extra components on a field's analyzer"
            }
            _ => return Ok(request),
        };
        Err(ErrorKind::Validation.because(format!("Validation Failed: 1: {problem};")))
    }

    fn has_parts(&self) -> bool {
        self.tokenizer.is_some() || !self.filters.is_empty() || !self.char_filters.is_empty()
    }

    /// `schema` is that of the index which the request names, if any.
    pub fn run(&self, schema: Option<&Schema>) -> Result<Analysis, ApiError> {
        let built_in = Analyzers::default();
        let analyzers = schema.map_or(&built_in, |schema| &schema.analyzers);
        let Chosen { analyzer, whole, gap } = self.choose(schema, analyzers)?;
        let chain = analyzer.chain();
        let tokens = |chain: &Chain| self.tokens(chain, gap, analyzers.limits.max_token_count);
        let step = |name: &str, chain: &Chain| -> Result<Value, ApiError> {
            let has_keywords = chain.filters.iter().any(|filter| filter.role == Role::Stems);
            let tokens: Value = tokens(chain)?.iter().map(|token| self.explained(token, has_keywords)).collect();
            Ok(json!({"name": name, "tokens": tokens}))
        };
        let last = tokens(chain)?;
        let detail = match whole {
            _ if !self.explain => None,
            Some(name) => Some(json!({"custom_analyzer": false, "analyzer": step(&name, chain)?})),
            None => {
                let up_to = |count: usize| Chain { filters: chain.filters[..count].to_vec(), ..chain.clone() };
                let filters =
                    chain.filters.iter().enumerate().map(|(index, filter)| step(&filter.name, &up_to(index + 1)));
                Some(json!({
                    "custom_analyzer": true,
                    "charfilters": self.rewritten(chain),
                    "tokenizer": step(&chain.tokenizer.name, &up_to(0))?,
                    "tokenfilters": filters.collect::<Result<Value, _>>()?,
                }))
            }
        };
        Ok(Analysis { tokens: last, detail })
    }

    fn choose(&self, schema: Option<&Schema>, analyzers: &Analyzers) -> Result<Chosen, ApiError> {
        let named = |name: &str, analyzer: &Analyzer| {
            let whole = (!analyzers.is_custom(name)).then(|| name.to_owned());
            Chosen { analyzer: analyzer.clone(), whole, gap: if schema.is_some() { CUSTOM_GAP } else { 0 } }
        };
        let custom = |analyzer| Chosen { analyzer, whole: None, gap: CUSTOM_GAP };
        if self.has_parts() {
            let part = |section: &str, json: &Value| match json {
                Value::String(name) => Ok(analyzers.definition(section, name)),
                _ => Params::anonymous(json),
            };
            let parts =
                |section, list: &[Value]| list.iter().map(|json| part(section, json)).collect::<Result<Vec<_>, _>>();
            let tokenizer = self.tokenizer.as_ref().map(|json| part("tokenizer", json)).transpose()?;
            let (char_filters, filters) = (parts("char_filter", &self.char_filters)?, parts("filter", &self.filters)?);
            return analyzers.assemble(&char_filters, tokenizer.as_ref(), &filters).map(custom);
        }
        if let Some(name) = &self.normalizer {
            return analyzers.normalizer(name).cloned().map(custom);
        }
        if let (None, Some(path)) = (&self.analyzer, &self.field) {
            let schema = schema.ok_or_else(|| invalid("analysis based on a specific field requires an index"))?;
            if let Some(field) = schema.mapping.field(path) {
                if field.kind.is_numeric() {
                    return Err(invalid(format!("Can't process field [{path}]: only text and keywords are analysed")));
                }
                let name = field.analyzer.as_deref().unwrap_or("default");
                return Ok(Chosen { gap: field.position_increment_gap, ..named(name, schema.analyzer(field)) });
            }
        }
        let name = self.analyzer.as_deref().unwrap_or(if schema.is_some() { "default" } else { "standard" });
        Ok(named(name, analyzers.analyzer(name)?))
    }

    fn tokens(&self, chain: &Chain, gap: u32, limit: usize) -> Result<Vec<AnalyzedToken>, ApiError> {
        let (mut tokens, mut scratch) = (Vec::new(), Scratch::default());
        let (mut first_position, mut first_offset) = (0u32, 0);
        for text in &self.texts {
            let stream = chain.run_within(self.share_of_output(text), text, &mut scratch);
            if stream.has_overflowed {
                return Err(invalid(format!("_analyze would make more than {MAX_OUTPUT_BYTES} bytes of this text")));
            }
            if tokens.len() + stream.len() > limit {
                return Err(invalid(format!(
                    "The number of tokens produced by calling _analyze has exceeded the allowed maximum of [{limit}]. \
                     This limit can be set by changing the [index.analyze.max_token_count] index level setting."
                )));
            }
            // Offsets lie close together, so each is counted from the last.
            let (mut bytes, mut units) = (0, first_offset);
            let mut offset = |at: usize| {
                units = if at < bytes {
                    units - utf16_length(&text[at..bytes])
                } else {
                    units + utf16_length(&text[bytes..at])
                };
                bytes = at;
                units
            };
            tokens.extend(stream.positioned().map(|(position, text, token)| AnalyzedToken {
                text: text.to_owned(),
                start_offset: offset(token.start),
                end_offset: offset(token.end),
                kind: token.kind,
                position: first_position.saturating_add(position),
                position_length: token.length,
                is_keyword: token.is_keyword,
            }));
            first_position = first_position.saturating_add(stream.positions()).saturating_add(gap);
            first_offset += utf16_length(text) + 1;
        }
        Ok(tokens)
    }

    fn share_of_output(&self, text: &str) -> usize {
        (MAX_OUTPUT_BYTES / self.texts.len()).max(text.len() + 1024)
    }

    fn rewritten(&self, chain: &Chain) -> Value {
        let stages: Vec<_> = self.texts.iter().map(|text| chain.rewrite(text, self.share_of_output(text))).collect();
        let filters = chain.char_filters.iter().enumerate().map(|(index, filter)| {
            let texts: Vec<_> = stages.iter().map(|stages| &stages[index].text).collect();
            json!({"name": filter.name, "filtered_text": texts})
        });
        filters.collect()
    }

    fn explained(&self, token: &AnalyzedToken, has_keywords: bool) -> Value {
        let bytes: Vec<_> = token.text.bytes().map(|byte| format!("{byte:x}")).collect();
        let attributes = [
            ("bytes", Some(json!(format!("[{}]", bytes.join(" "))))),
            ("keyword", has_keywords.then_some(json!(token.is_keyword))),
            ("positionLength", Some(json!(token.position_length))),
            ("termFrequency", Some(json!(1))),
        ];
        let mut json = token.to_json();
        for (name, value) in attributes {
            let is_wanted =
                self.attributes.is_empty() || self.attributes.iter().any(|one| one.eq_ignore_ascii_case(name));
            if let Some(value) = value.filter(|_| is_wanted) {
                json[name] = value;
            }
        }
        json
    }
}

impl AnalyzedToken {
    fn to_json(&self) -> Value {
        let mut json = json!({
            "token": self.text,
            "start_offset": self.start_offset,
            "end_offset": self.end_offset,
            "type": self.kind,
            "position": self.position,
        });
        if self.position_length > 1 {
            json["positionLength"] = self.position_length.into();
        }
        json
    }
}

impl Analysis {
    pub fn to_json(&self) -> Value {
        match &self.detail {
            Some(detail) => json!({"detail": detail}),
            None => json!({"tokens": self.tokens.iter().map(AnalyzedToken::to_json).collect::<Value>()}),
        }
    }
}
