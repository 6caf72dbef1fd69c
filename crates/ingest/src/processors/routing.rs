//! `reroute`, which sends a document to another index or data stream.

use serde_json::Value;

use super::Change;
use crate::document::{Document, Path};
use crate::options::{Options, bad_option};
use crate::template::Template;
use crate::{Result, illegal};

const MAX_PART_CHARS: usize = 100;

pub(crate) fn reroute(options: &mut Options) -> Result<Change> {
    let mut part = |name: &'static str| Result::Ok((name, options.list(name, Template::parse)?));
    let parts = [part("type")?, part("dataset")?, part("namespace")?];
    if let Some(destination) = options.text("destination")? {
        if parts.iter().any(|(_, given)| given.is_some()) {
            return Err(bad_option("destination", "cannot be set together with [type], [dataset] or [namespace]"));
        }
        return Ok(Box::new(move |document| {
            document.set_index(destination.clone());
            Ok(())
        }));
    }
    Ok(Box::new(move |document| {
        let index = document.index().into_owned();
        let current: Vec<_> = index.splitn(3, '-').collect();
        if current.len() < 3 {
            return Err(illegal(format!("[{index}] is not named as <type>-<dataset>-<namespace>")));
        }
        let mut names = Vec::new();
        for ((name, choices), current) in parts.iter().zip(current) {
            let path = Path::parse(&format!("data_stream.{name}"))?;
            let chosen = match choices {
                Some(choices) => first_present(choices, document)?,
                None => document.get(&path).and_then(Value::as_str).map(str::to_owned),
            };
            let is_barred = |it: char| r#"\/*?"<>| ,#:"#.contains(it) || it == '-' && *name != "namespace";
            let chosen = chosen.as_deref().unwrap_or(current).to_lowercase().replace(is_barred, "_");
            let chosen: String = chosen.chars().take(MAX_PART_CHARS).collect();
            document.set(&path, chosen.as_str().into())?;
            names.push(chosen);
        }
        document.set_index(names.join("-"));
        Ok(())
    }))
}

fn first_present(choices: &[Template], document: &Document) -> Result<Option<String>> {
    let rendered = choices.iter().map(|choice| choice.render(document)).collect::<Result<Vec<_>>>()?;
    Ok(rendered.into_iter().find(|text| !text.is_empty()).map(Into::into))
}
