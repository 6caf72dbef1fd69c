//! Text with the values of fields in it: `{{field}}` or `{{{field}}}`.

use std::borrow::Cow;

use serde_json::Value;

use crate::document::{Document, MAX_GROWTH_BYTES, Path, text_of, too_large};
use crate::{Result, illegal};

pub(crate) struct Template(Vec<Part>);

enum Part {
    Text(String),
    /// As in Elasticsearch, two braces escape the value as for a JSON string, and three do not.
    Field {
        path: Path,
        is_escaped: bool,
    },
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once("{{") {
            let (inside, closing) = after.strip_prefix('{').map_or((after, "}}"), |inside| (inside, "}}}"));
            let (name, after) = inside
                .split_once(closing)
                .ok_or_else(|| illegal(format!("the template [{text}] lacks [{closing}]")))?;
            if name.trim().starts_with(['#', '^', '/', '>', '!', '&', '=']) {
                return Err(illegal(format!("Skerry's templates take only fields, not [{name}]")));
            }
            parts.push(Part::Text(before.to_owned()));
            parts.push(Part::Field { path: Path::parse(name.trim())?, is_escaped: closing == "}}" });
            rest = after;
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self(parts))
    }

    pub fn constant(&self) -> Option<&str> {
        if let [Part::Text(text)] = &self.0[..] { Some(text) } else { None }
    }

    /// A field that is missing or null adds nothing.
    pub fn render(&self, document: &Document) -> Result<Cow<'_, str>> {
        if let Some(text) = self.constant() {
            return Ok(text.into());
        }
        let mut rendered = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => rendered.push_str(text),
                Part::Field { path, is_escaped } => match document.get(path) {
                    None | Some(Value::Null) => {}
                    Some(string @ Value::String(_)) if *is_escaped => {
                        let quoted = string.to_string();
                        rendered.push_str(&quoted[1..quoted.len() - 1]);
                    }
                    Some(value) => rendered.push_str(&text_of(value)),
                },
            }
            if rendered.len() > MAX_GROWTH_BYTES {
                return Err(too_large());
            }
        }
        Ok(rendered.into())
    }
}

/// What an option such as a time zone stands for. It is parsed once, unless it is a template.
pub(crate) enum Templated<T> {
    Fixed(T),
    Varying(Template, fn(&str) -> Result<T>),
}

impl<T: Clone> Templated<T> {
    pub fn new(text: &str, parse: fn(&str) -> Result<T>) -> Result<Self> {
        let template = Template::parse(text)?;
        Ok(if template.constant().is_some() { Self::Fixed(parse(text)?) } else { Self::Varying(template, parse) })
    }

    pub fn get(&self, document: &Document) -> Result<Cow<'_, T>> {
        match self {
            Self::Fixed(value) => Ok(Cow::Borrowed(value)),
            Self::Varying(template, parse) => parse(&template.render(document)?).map(Cow::Owned),
        }
    }
}

/// JSON in which every string, and every member's name, is a template.
pub(crate) enum JsonTemplate {
    Plain(Value),
    Text(Template),
    Array(Vec<JsonTemplate>),
    Object(Vec<(Template, JsonTemplate)>),
}

impl JsonTemplate {
    pub fn parse(value: &Value) -> Result<Self> {
        let member = |(name, value): (&String, _)| Ok((Template::parse(name)?, Self::parse(value)?));
        Ok(match value {
            Value::String(text) => Self::Text(Template::parse(text)?),
            Value::Array(elements) => Self::Array(elements.iter().map(Self::parse).collect::<Result<_>>()?),
            Value::Object(members) => Self::Object(members.iter().map(member).collect::<Result<_>>()?),
            plain => Self::Plain(plain.clone()),
        })
    }

    pub fn render(&self, document: &Document) -> Result<Value> {
        self.render_within(document, &mut { MAX_GROWTH_BYTES })
    }

    fn render_within(&self, document: &Document, room: &mut usize) -> Result<Value> {
        let text = |template: &Template, room: &mut usize| {
            let text = template.render(document)?;
            *room = room.checked_sub(text.len()).ok_or_else(too_large)?;
            Result::Ok(text.into_owned())
        };
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::Text(template) => text(template, room).map(Value::from),
            Self::Array(elements) => elements.iter().map(|element| element.render_within(document, room)).collect(),
            Self::Object(members) => {
                members.iter().map(|(name, it)| Ok((text(name, room)?, it.render_within(document, room)?))).collect()
            }
        }
    }
}
