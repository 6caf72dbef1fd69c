//! `{"filter_word": {"field": "message", "word": "secret"}}` removes that word from that field.

mod guest;

use serde_json::Value;

/// Returns the new source, or `None` to drop the document.
fn transform(options: &Value, mut source: Value) -> Result<Option<Value>, String> {
    let option = |name: &str| options[name].as_str().ok_or_else(|| format!("[{name}] must be a string"));
    let (field, word) = (option("field")?, option("word")?);
    let Some(Value::String(text)) = field.split('.').try_fold(&mut source, |value, key| value.get_mut(key)) else {
        return Err(format!("field [{field}] is missing, or is not a string"));
    };
    *text = text.split(' ').filter(|other| *other != word).collect::<Vec<_>>().join(" ");
    Ok(Some(source))
}
