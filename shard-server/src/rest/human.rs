//! `?human`: beside each figure whose name gives its unit, the same in words.

use std::time::Duration;

use serde_json::{Map, Value};
use skerry_model::dates::{DateFormat, Zone};
use skerry_model::units::{format_bytes, format_duration};

pub fn add_words(json: &mut Value) {
    match json {
        Value::Array(elements) => elements.iter_mut().for_each(add_words),
        Value::Object(members) => {
            let mut worded = Map::new();
            for (name, mut member) in std::mem::take(members) {
                add_words(&mut member);
                worded.extend(member.as_u64().and_then(|figure| in_words(&name, figure)));
                worded.insert(name, member);
            }
            *members = worded;
        }
        _ => {}
    }
}

fn in_words(name: &str, figure: u64) -> Option<(String, Value)> {
    let (stem, unit) = name.rsplit_once("_in_").or_else(|| name.rsplit_once('_'))?;
    let words = match (stem, unit) {
        ("start_time" | "stop_time", "millis") => DateFormat::default().format(figure.cast_signed(), &Zone::UTC),
        (_, "millis") => format_duration(Duration::from_millis(figure)),
        (_, "nanos") => format_duration(Duration::from_nanos(figure)),
        (_, "bytes") => format_bytes(figure),
        _ => return None,
    };
    Some((stem.to_owned(), words.into()))
}
