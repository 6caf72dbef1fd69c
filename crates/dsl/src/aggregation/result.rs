//! The results of aggregations, in the shape of their JSON.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::json::{Object, write_array, write_value};

use crate::{Hits, JsonOptions};

/// Members of a JSON object, in order.
pub type Members = Vec<(Cow<'static, str>, Value)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AggregationResult {
    pub name: String,
    /// What `typed_keys` puts before the name.
    pub type_name: Cow<'static, str>,
    pub meta: Option<Value>,
    pub members: Members,
    pub body: ResultBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ResultBody {
    None,
    Single(Bucket),
    /// Keyed buckets are the members of an object, under their labels.
    Buckets {
        buckets: Vec<Bucket>,
        is_keyed: bool,
    },
    Hits(Hits),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub label: Option<String>,
    /// The key, and whatever else describes the bucket.
    pub members: Members,
    pub doc_count: u64,
    pub aggregations: Vec<AggregationResult>,
}

impl AggregationResult {
    /// Writes the value of `aggregations`.
    pub fn write_all(results: &[Self], options: JsonOptions, out: &mut Vec<u8>) {
        Object::write(out, |parent| results.iter().for_each(|result| result.write_into(options, parent)));
    }

    fn write_into(&self, options: JsonOptions, parent: &mut Object) {
        let out = if options.typed_keys {
            parent.escaped_key(&format!("{}#{}", self.type_name, self.name))
        } else {
            parent.escaped_key(&self.name)
        };
        Object::write(out, |object| {
            object.put_some("meta", &self.meta);
            write_members(&self.members, object);
            let write_bucket =
                |bucket: &Bucket, out: &mut Vec<u8>| Object::write(out, |o| bucket.write_into(options, o));
            match &self.body {
                ResultBody::None => {}
                ResultBody::Single(bucket) => bucket.write_into(options, object),
                ResultBody::Buckets { buckets, is_keyed: false } => {
                    write_array(object.key("buckets"), buckets, write_bucket);
                }
                ResultBody::Buckets { buckets, is_keyed: true } => Object::write(object.key("buckets"), |keyed| {
                    for bucket in buckets {
                        write_bucket(bucket, keyed.escaped_key(bucket.label.as_deref().unwrap_or_default()));
                    }
                }),
                ResultBody::Hits(hits) => hits.write_json(options, object.key("hits")),
            }
        });
    }
}

impl Bucket {
    fn write_into(&self, options: JsonOptions, object: &mut Object) {
        write_members(&self.members, object);
        object.put("doc_count", &self.doc_count);
        self.aggregations.iter().for_each(|result| result.write_into(options, object));
    }
}

fn write_members(members: &Members, object: &mut Object) {
    members.iter().for_each(|(name, value)| write_value(value, object.escaped_key(name)));
}
