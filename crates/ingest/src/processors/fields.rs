//! Processors that add, move and remove fields.

use serde_json::Value;
use skerry_model::ErrorKind;

use super::Change;
use crate::document::{Document, Path};
use crate::options::{Options, bad_option, elements, not_present, required};
use crate::template::{JsonTemplate, Template, Templated};
use crate::{Object, Result, illegal};

fn field(text: &str) -> Result<Templated<Path>> {
    Templated::new(text, Path::parse)
}

/// `value` or `copy_from`.
enum Given {
    Value(JsonTemplate),
    Copy(Path),
}

impl Given {
    fn parse(options: &mut Options) -> Result<Self> {
        options.choice("media_type", &[("application/json", ())])?;
        match (options.value("value"), options.parsed("copy_from", Path::parse)?) {
            (Some(_), Some(_)) => Err(bad_option("copy_from", "cannot be set together with [value]")),
            (None, Some(path)) => Ok(Self::Copy(path)),
            (value, None) => JsonTemplate::parse(&required("value", value)?).map(Self::Value),
        }
    }

    fn get(&self, document: &Document, may_be_missing: bool) -> Result<Value> {
        match self {
            Self::Value(template) => template.render(document),
            Self::Copy(path) => {
                document.get(path).cloned().or(may_be_missing.then_some(Value::Null)).ok_or_else(|| not_present(path))
            }
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value == ""
}

pub(super) fn set(options: &mut Options) -> Result<Change> {
    let (target, given) = (options.required("field", field)?, Given::parse(options)?);
    let (overrides, ignores_empty) = (options.flag_or("override", true)?, options.flag("ignore_empty_value")?);
    Ok(Box::new(move |document| {
        let target = target.get(document)?;
        if !overrides && document.get(&target).is_some_and(|value| !value.is_null()) {
            return Ok(());
        }
        let value = given.get(document, ignores_empty)?;
        if ignores_empty && is_empty(&value) { Ok(()) } else { document.set(&target, value) }
    }))
}

pub(super) fn append(options: &mut Options) -> Result<Change> {
    let (target, given) = (options.required("field", field)?, Given::parse(options)?);
    let (allows_duplicates, ignores_empty) =
        (options.flag_or("allow_duplicates", true)?, options.flag("ignore_empty_values")?);
    Ok(Box::new(move |document| {
        let (target, mut added) = (target.get(document)?, elements(given.get(document, ignores_empty)?));
        added.retain(|value| !(ignores_empty && is_empty(value)));
        document.append(&target, added, allows_duplicates)
    }))
}

pub(super) fn remove(options: &mut Options) -> Result<Change> {
    let ignores_missing = options.flag("ignore_missing")?;
    if let Some(kept) = options.texts("keep")? {
        return Ok(Box::new(move |document| {
            keep_only(&mut document.source, &kept.iter().map(String::as_str).collect::<Vec<_>>());
            Ok(())
        }));
    }
    let fields = options.required_list("field", field)?;
    Ok(Box::new(move |document| {
        for field in &fields {
            let path = field.get(document)?;
            if document.remove(&path).is_none() && !ignores_missing {
                return Err(not_present(&path));
            }
        }
        Ok(())
    }))
}

fn keep_only(value: &mut Value, kept: &[&str]) {
    let Value::Object(members) = value else { return };
    members.retain(|name, member| {
        if kept.contains(&name.as_str()) {
            return true;
        }
        let within: Vec<_> =
            kept.iter().filter_map(|path| path.strip_prefix(name.as_str())?.strip_prefix('.')).collect();
        keep_only(member, &within);
        !within.is_empty()
    });
}

pub(super) fn rename(options: &mut Options) -> Result<Change> {
    let (from, to) = (options.required("field", field)?, options.required("target_field", field)?);
    let (ignores_missing, overrides) = (options.flag("ignore_missing")?, options.flag("override")?);
    Ok(Box::new(move |document| {
        let (from, to) = (from.get(document)?, to.get(document)?);
        let Some(value) = document.get(&from).cloned() else {
            return if ignores_missing { Ok(()) } else { Err(illegal(format!("field [{from}] doesn't exist"))) };
        };
        if !overrides && document.get(&to).is_some() && !to.is_within(&from) {
            return Err(illegal(format!("field [{to}] already exists")));
        }
        // It goes first, so that `a` can become `a.b`, and comes back if the new place cannot take it.
        let removed = document.remove(&from).unwrap_or_default();
        document.set(&to, value).or_else(|error| document.set(&from, removed).and(Err(error)))
    }))
}

pub(super) fn dot_expander(options: &mut Options) -> Result<Change> {
    let (name, overrides) = (options.required_text("field")?, options.flag("override")?);
    if name != "*" && (!name.contains('.') || name.split('.').any(str::is_empty)) {
        return Err(bad_option("field", "must be [*], or have a dot between two names"));
    }
    let parent = options.parsed("path", Path::parse)?;
    let prefix = parent.as_ref().map_or_else(|| "_source.".to_owned(), |parent| format!("{parent}."));
    Ok(Box::new(move |document| {
        let names = members_at(document, parent.as_ref()).into_iter().flat_map(|members| members.keys());
        let dotted: Vec<_> = names.filter(|it| **it == name || name == "*" && it.contains('.')).cloned().collect();
        for name in dotted {
            let path = Path::parse(&format!("{prefix}{name}"))?;
            let value = members_at(document, parent.as_ref()).and_then(|it| it.get(&name)).cloned().unwrap_or_default();
            match document.get(&path) {
                Some(_) if !overrides => document.append(&path, elements(value), true)?,
                _ => document.set(&path, value)?,
            }
            members_at(document, parent.as_ref()).and_then(|members| members.shift_remove(&name));
        }
        Ok(())
    }))
}

fn members_at<'a>(document: &'a mut Document, path: Option<&Path>) -> Option<&'a mut Object> {
    match path {
        Some(path) => document.get_mut(path)?.as_object_mut(),
        None => document.source.as_object_mut(),
    }
}

pub(super) fn fail(options: &mut Options) -> Result<Change> {
    let message = options.required("message", Template::parse)?;
    Ok(Box::new(move |document| Err(ErrorKind::FailProcessor.because(message.render(document)?))))
}
