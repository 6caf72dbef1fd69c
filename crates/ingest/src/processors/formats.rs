//! Processors that read JSON, CSV, key-value pairs and URIs out of a string.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Change;
use crate::document::{Path, text_of};
use crate::options::{Options, bad_option, not_present};
use crate::regex::Regex;
use crate::template::Template;
use crate::{Object, Result, illegal};

pub(super) fn json(options: &mut Options) -> Result<Change> {
    let (input, adds_to_root) = (options.input()?, options.flag("add_to_root")?);
    if adds_to_root && options.0.contains_key("target_field") {
        return Err(bad_option("target_field", "cannot be set together with [add_to_root]"));
    }
    let (target, is_strict) = (options.target(&input)?, options.flag_or("strict_json_parsing", true)?);
    let merges =
        options.choice("add_to_root_conflict_strategy", &[("replace", false), ("merge", true)])?.unwrap_or(false);
    options.choice("allow_duplicate_keys", &[("true", ())])?;
    Ok(Box::new(move |document| {
        let text = match document.get(&input.path) {
            Some(value) => text_of(value),
            None if input.ignores_missing => return Ok(()),
            None => return Err(not_present(&input.path)),
        };
        let first = || serde_json::Deserializer::from_str(&text).into_iter().next();
        let parsed = (!is_strict).then(first).flatten().unwrap_or_else(|| serde_json::from_str(&text));
        let parsed: Value = parsed.map_err(|error| illegal(format!("field [{}] is not JSON: {error}", input.path)))?;
        if !adds_to_root {
            return document.set(&target, parsed);
        } else if !parsed.is_object() {
            return Err(illegal("cannot add non-map fields to root of document"));
        }
        document.charge(&parsed, 0)?;
        merge(&mut document.source, parsed, if merges { usize::MAX } else { 1 });
        Ok(())
    }))
}

fn merge(into: &mut Value, added: Value, levels: usize) {
    match (into, added) {
        (Value::Object(members), Value::Object(added)) if levels > 0 => {
            for (name, value) in added {
                merge(members.entry(name).or_insert(Value::Null), value, levels - 1);
            }
        }
        (into, added) => *into = added,
    }
}

pub(super) fn key_values(options: &mut Options) -> Result<Change> {
    let input = options.input()?;
    let (between_pairs, within_pair) =
        (options.required("field_split", Regex::java)?, options.required("value_split", Regex::java)?);
    let (included, excluded) = (options.texts("include_keys")?, options.texts("exclude_keys")?.unwrap_or_default());
    let parent = options.text("target_field")?.map(|name| name + ".").unwrap_or_default();
    let prefix = Template::parse(&(parent + &options.text("prefix")?.unwrap_or_default()))?;
    let mut trimmed = |name| options.parsed(name, |set| Regex::java(&format!(r"\A[{set}]*((?s:.*?))[{set}]*\z")));
    let (key_trimmer, value_trimmer) = (trimmed("trim_key")?, trimmed("trim_value")?);
    let strips_brackets = options.flag("strip_brackets")?;
    Ok(Box::new(move |document| {
        let Some(text) = input.text(document)?.map(str::to_owned) else { return Ok(()) };
        let (prefix, mut pairs) = (prefix.render(document)?, between_pairs.split(&text, usize::MAX)?);
        while pairs.pop_if(|last| last.is_empty()).is_some() {}
        for pair in pairs {
            let [key, mut value] = within_pair.split(pair, 2)?[..] else {
                return Err(illegal(format!("field [{}] does not contain value_split in [{pair:.200}]", input.path)));
            };
            let key = trim(key, key_trimmer.as_ref())?;
            let is_in = |keys: &[String]| keys.iter().any(|it| it == key);
            if is_in(&excluded) || included.as_ref().is_some_and(|keys| !is_in(keys)) {
                continue;
            }
            if strips_brackets {
                value = value.strip_prefix(['(', '[', '<', '"', '\'']).unwrap_or(value);
                value = value.strip_suffix([')', ']', '>', '"', '\'']).unwrap_or(value);
            }
            let (path, value) = (Path::parse(&format!("{prefix}{key}"))?, trim(value, value_trimmer.as_ref())?.into());
            match document.get(&path) {
                Some(_) => document.append(&path, vec![value], true)?,
                None => document.set(&path, value)?,
            }
        }
        Ok(())
    }))
}

fn trim<'a>(text: &'a str, trimmer: Option<&Regex>) -> Result<&'a str> {
    let found = trimmer.map(|trimmer| trimmer.find(text, 0)).transpose()?.flatten();
    Ok(found.and_then(|found| found.group(1)).unwrap_or(text))
}

pub(super) fn csv(options: &mut Options) -> Result<Change> {
    let (input, targets) = (options.input()?, options.required_list("target_fields", Path::parse)?);
    let character = |text: &str| text.parse::<char>().map_err(|_| illegal("must be one character"));
    let (separator, quote) =
        (options.parsed_or("separator", ",", character)?, options.parsed_or("quote", "\"", character)?);
    let (trims, empty) = (options.flag("trim")?, options.value("empty_value"));
    Ok(Box::new(move |document| {
        let Some(line) = input.text(document)?.map(str::to_owned) else { return Ok(()) };
        let mut rest = Some(line.as_str());
        for target in &targets {
            let Some(text) = rest else { break };
            let cell;
            (cell, rest) = next_cell(text, separator, quote, trims)?;
            if let Some(value) = if cell.is_empty() { empty.clone() } else { Some(cell.into()) } {
                document.set(target, value)?;
            }
        }
        Ok(())
    }))
}

/// The first cell, and what follows its separator if it has one.
fn next_cell(text: &str, separator: char, quote: char, trims: bool) -> Result<(String, Option<&str>)> {
    let is_blank = |it: char| it != separator && matches!(it, ' ' | '\t');
    let Some(mut rest) = text.trim_start_matches(is_blank).strip_prefix(quote) else {
        let (cell, rest) = text.split_once(separator).map_or((text, None), |(cell, rest)| (cell, Some(rest)));
        if cell.contains([quote, '\n', '\r']) {
            return Err(illegal(format!("illegal character inside the unquoted field [{cell:.200}]")));
        }
        return Ok((if trims { cell.trim_matches(is_blank) } else { cell }.to_owned(), rest));
    };
    let mut cell = String::new();
    loop {
        let (part, after) = rest.split_once(quote).ok_or_else(|| illegal("unmatched quote"))?;
        cell.push_str(part);
        match (after.strip_prefix(quote), after.trim_start_matches(is_blank)) {
            (Some(more), _) => rest = more,
            (None, "") => return Ok((cell, None)),
            (None, after) => {
                let rest =
                    after.strip_prefix(separator).ok_or_else(|| illegal("a character follows a closing quote"))?;
                return Ok((cell, Some(rest)));
            }
        }
        cell.push(quote);
    }
}

pub(super) fn url_decoded(text: &str) -> Result<String> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
    if !text.split('%').skip(1).all(is_escape) {
        return Err(illegal(format!("could not URL-decode [{text:.200}]")));
    }
    Ok(percent_decode_str(text).decode_utf8_lossy().into_owned())
}

pub(super) fn uri_parts(options: &mut Options) -> Result<Change> {
    let (input, target) = (options.input()?, options.parsed_or("target_field", "url", Path::parse)?);
    let (keeps_original, removes) = (options.flag_or("keep_original", true)?, options.flag("remove_if_successful")?);
    Ok(Box::new(move |document| {
        let Some(uri) = input.text(document)? else { return Ok(()) };
        let mut parts = parts_of(uri).ok_or_else(|| illegal(format!("unable to parse URI [{uri:.200}]")))?;
        parts.extend(keeps_original.then(|| ("original".to_owned(), uri.into())));
        if removes {
            document.remove(&input.path);
        }
        document.set(&target, parts.into())
    }))
}

fn parts_of(uri: &str) -> Option<Object> {
    fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
        text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
    }
    let (rest, fragment) = cut(uri, '#');
    let (rest, query) = cut(rest, '?');
    let is_scheme = |it: &str| it.starts_with(char::is_alphabetic) && !it.contains(['/', ' ']);
    let (scheme, rest) =
        rest.split_once(':').filter(|it| is_scheme(it.0)).map_or((None, rest), |it| (Some(it.0), it.1));
    if scheme.is_none() && uri.contains(char::is_whitespace) {
        return None;
    }
    let (authority, path) =
        rest.strip_prefix("//").map_or(("", rest), |it| it.split_at(it.find('/').unwrap_or(it.len())));
    let (user_info, address) = authority.rsplit_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
    let (domain, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
        Some((domain, port)) => (domain, Some(port.parse::<u16>().ok()?)),
        None => (address, None),
    };
    let login = user_info.and_then(|it| it.split_once(':'));
    let optional = [
        ("fragment", fragment),
        ("query", query),
        ("extension", path.rsplit('/').next().and_then(|file| Some(file.rsplit_once('.')?.1))),
        ("user_info", user_info),
        ("username", login.map(|it| it.0)),
        ("password", login.map(|it| it.1)),
        ("path", Some(path)),
    ];
    let decoded = |(name, text): (_, Option<&str>)| Some((name, json!(percent_decode_str(text?).decode_utf8_lossy())));
    let always = [("scheme", json!(scheme)), ("domain", json!((!domain.is_empty()).then_some(domain)))];
    let parts = always
        .into_iter()
        .chain(port.map(|port| ("port", json!(port))))
        .chain(optional.into_iter().filter_map(decoded));
    Some(parts.map(|(name, value)| (name.to_owned(), value)).collect())
}
