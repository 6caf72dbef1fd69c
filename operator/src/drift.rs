//! Tells whether an object in the API already is what the operator would apply.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Map, Value};

const QUANTITY_SUFFIXES: [(&str, f64); 13] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// Whether `live` has everything in `wanted`. It may have more fields, since the API fills in defaults. A field
/// that is no longer wanted cannot be told from a default, which is why objects also carry their [`digest`].
pub fn covers(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, wanted)| match name.as_str() {
            "requests" | "limits" => covers_quantities(&live[name], wanted),
            "sizeLimit" => same_quantity(&live[name], wanted),
            _ => covers(&live[name], wanted),
        }),
        Value::Array(wanted) => {
            let live = live.as_array().map_or(&[][..], Vec::as_slice);
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| covers(live, wanted))
        }
        // The API drops most fields that hold their type's zero.
        _ => live == wanted || (live.is_null() && (wanted == false || wanted == "" || wanted == 0)),
    }
}

fn covers_quantities(live: &Value, wanted: &Value) -> bool {
    let mut wanted = wanted.as_object().into_iter().flatten();
    wanted.all(|(name, wanted)| same_quantity(&live[name], wanted))
}

/// The API rewrites quantities: `1024Mi` comes back as `1Gi`, and `0.5` as `500m`.
fn same_quantity(a: &Value, b: &Value) -> bool {
    let [x, y] = [a, b].map(|quantity| quantity.as_f64().or_else(|| amount(quantity.as_str()?)));
    a == b || x.zip(y).is_some_and(|(x, y)| (x - y).abs() <= x * 1e-12)
}

/// The number that a Kubernetes quantity such as `1.5Gi` stands for.
pub fn amount(quantity: &str) -> Option<f64> {
    let scaled = QUANTITY_SUFFIXES.iter().find_map(|(suffix, scale)| Some((quantity.strip_suffix(suffix)?, *scale)));
    let (number, scale) = scaled.unwrap_or((quantity, 1.0));
    Some(number.parse::<f64>().ok()? * scale)
}

pub fn digest(value: &Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, value.to_string().as_bytes()))
}

/// Nested settings by their dotted names.
pub fn flat_settings(settings: &Value) -> Map<String, Value> {
    let mut flat = Map::new();
    for (name, value) in settings.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) => {
                flat.extend(flat_settings(value).into_iter().map(|(key, it)| (format!("{name}.{key}"), it)))
            }
            _ => drop(flat.insert(name.clone(), value.clone())),
        }
    }
    flat
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_api_adds_or_rewrites_is_not_drift() {
        for (case, live, wanted, expected) in [
            ("a default", json!({"a": [{"b": 1, "c": 2}]}), json!({"a": [{"b": 1}]}), true),
            ("dropped empties", json!({}), json!({"a": [], "b": {}, "c": null}), true),
            ("a quantity", json!({"limits": {"cpu": "500m"}}), json!({"limits": {"cpu": "0.5"}}), true),
            ("dropped zeros", json!({}), json!({"readOnly": false, "value": "", "delay": 0}), true),
            ("a number", json!({"limits": {"cpu": "2"}}), json!({"limits": {"cpu": 2}}), true),
            ("another quantity", json!({"limits": {"cpu": "500m"}}), json!({"limits": {"cpu": "5"}}), false),
            ("not a quantity", json!({"name": "1k"}), json!({"name": "1000"}), false),
            ("a changed value", json!({"a": 1}), json!({"a": 2}), false),
            ("a missing value", json!({}), json!({"a": {"b": 1}}), false),
            ("an added item", json!({"verbs": ["get", "delete"]}), json!({"verbs": ["get"]}), false),
        ] {
            assert_eq!(covers(&live, &wanted), expected, "{case}");
        }
    }

    #[test]
    fn quantities_compare_by_amount() {
        for (a, b) in [("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("1e9", "1G"), ("0.7", "700m"), ("1073741824", "1Gi")] {
            assert!(same_quantity(&json!(a), &json!(b)), "{a} is {b}");
        }
        for (a, b) in [("1G", "1Gi"), ("1m", "1M"), ("1Ti", "1048577Mi"), ("much", "more")] {
            assert!(!same_quantity(&json!(a), &json!(b)), "{a} is not {b}");
        }
    }
}
