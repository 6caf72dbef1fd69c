//! `user_agent`: names the browser, the system and the device in a `User-Agent` header, by uap-core's rules.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use serde_json::{Value, json};

use super::Change;
use crate::document::Path;
use crate::options::{Options, bad_option};
use crate::regex::{Regex, Replacement};
use crate::{Object, Result};

const PROPERTIES: [&str; 5] = ["name", "original", "version", "os", "device"];
const CACHED_AGENTS: usize = 4096;
/// The rules look at no more of a header than this.
const MAX_AGENT_BYTES: usize = 1024;

/// Its groups are a name and the parts of a version, unless it has a replacement for them.
struct Rule {
    regex: Regex,
    replacements: Vec<Option<Replacement>>,
}

static RULES: LazyLock<HashMap<String, Vec<Rule>>> = LazyLock::new(|| {
    let rule = |row: Vec<Option<String>>| {
        let regex = Regex::java(row[0].as_deref()?).ok()?;
        let replacements = row[1..].iter().map(|text| Replacement::parse(text.as_deref()?, &regex).ok()).collect();
        Some(Rule { regex, replacements })
    };
    let tables: HashMap<String, Vec<_>> =
        serde_json::from_str(include_str!("../../data/user_agents.json")).expect("the bundled rules are JSON");
    let rules = |rows: Vec<_>| rows.into_iter().map(rule).collect::<Option<_>>().expect("the bundled rules compile");
    tables.into_iter().map(|(name, rows)| (name, rules(rows))).collect()
});

static SEEN: LazyLock<Cache<String, Arc<Value>>> = LazyLock::new(|| Cache::new(CACHED_AGENTS));

/// The name and the version, by the first rule of a table that matches.
fn identify(table: &str, agent: &str) -> Result<Option<(String, String)>> {
    for rule in &RULES[table] {
        let Some(found) = rule.regex.find(agent, 0)? else { continue };
        let part = |at: usize| {
            let mut text = String::new();
            match rule.replacements.get(at) {
                Some(Some(replacement)) => replacement.write(&found, &mut text),
                _ => text.extend(found.group(at + 1)),
            }
            text.trim().to_owned()
        };
        let version: Vec<_> = (1..5).map(part).take_while(|part| !part.is_empty()).collect();
        return Ok(Some((part(0), version.join("."))));
    }
    Ok(None)
}

fn describe(agent: &str) -> Result<Arc<Value>> {
    let other = || ("Other".to_owned(), String::new());
    let (name, version) = identify("agents", agent)?.unwrap_or_else(other);
    let device = identify("devices", agent)?.unwrap_or_else(other).0;
    let os = identify("systems", agent)?.map(|(name, version)| match version.is_empty() {
        true => json!({ "name": name }),
        false => json!({"name": name, "version": version, "full": format!("{name} {version}")}),
    });
    let version = Some(version).filter(|version| !version.is_empty());
    Ok(Arc::new(json!({"name": name, "version": version, "os": os, "device": {"name": device}})))
}

pub(super) fn user_agent(options: &mut Options) -> Result<Change> {
    let (input, target) = (options.input()?, options.parsed_or("target_field", "user_agent", Path::parse)?);
    let properties = options.list("properties", |name| Ok(name.to_lowercase()))?;
    let properties = properties.unwrap_or_else(|| PROPERTIES.map(str::to_owned).into());
    if let Some(unknown) = properties.iter().find(|name| !PROPERTIES.contains(&name.as_str())) {
        return Err(bad_option("properties", format_args!("has [{unknown}], which is not one of {PROPERTIES:?}")));
    }
    options.choice("ecs", &[("true", ())])?;
    options.choice("extract_device_type", &[("false", ())])?;
    Ok(Box::new(move |document| {
        let Some(original) = input.text(document)? else { return Ok(()) };
        let agent = &original[..original.floor_char_boundary(MAX_AGENT_BYTES)];
        let known = SEEN.get_or_insert_with(agent, || describe(agent))?;
        let property =
            |name: &String| (name.clone(), if name == "original" { original.into() } else { known[name].clone() });
        let shown: Object = properties.iter().map(property).filter(|(_, value)| !value.is_null()).collect();
        document.set(&target, shown.into())
    }))
}
