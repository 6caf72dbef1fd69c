//! `include` and `exclude`.

use std::collections::BTreeSet;

use murmurhash32::murmurhash3_with_seed;
use skerry_dsl::{TermFilter, TermSet};
use skerry_model::mapping::{FieldKind, decode_i64, encode_f64};
use skerry_query::Pattern;

use super::selection::KeyFilter;
use super::source::Source;
use crate::key::Key;
use crate::{Result, invalid};

/// Elasticsearch's, so that a partition holds the same terms.
const PARTITION_SEED: u32 = 31;

pub fn compile(filter: &TermFilter, source: &Source) -> Result<Option<KeyFilter<'static>>> {
    let compile = |set: &Option<TermSet>| set.as_ref().map(|set| membership(set, source)).transpose();
    Ok(match (compile(&filter.include)?, compile(&filter.exclude)?) {
        (include, None) => include,
        (include, Some(excludes)) => {
            Some(Box::new(move |key| include.as_ref().is_none_or(|includes| includes(key)) && !excludes(key)))
        }
    })
}

fn membership(set: &TermSet, source: &Source) -> Result<KeyFilter<'static>> {
    Ok(match *set {
        TermSet::Regexp(_) if !matches!(source.kind, FieldKind::Keyword | FieldKind::Text) => {
            return Err(invalid(format!(
                "[include] and [exclude] take a regular expression only for strings. Give a list for a field of type [{}]",
                source.kind.name()
            )));
        }
        TermSet::Regexp(ref text) => {
            let pattern = Pattern::regexp(text)?;
            Box::new(move |key| matches!(key, Key::Term(term) if pattern.matches(term)))
        }
        TermSet::Values(ref values) => {
            let keys = values.iter().map(|value| source.key_of(value)).collect::<Result<BTreeSet<_>>>()?;
            Box::new(move |key| keys.contains(key))
        }
        TermSet::Partition { number, count } => {
            Box::new(move |key| partition_hash(key).rem_euclid(count.into()) == i64::from(number))
        }
    })
}

fn partition_hash(key: &Key) -> i64 {
    let bits = match *key {
        Key::Term(ref term) => return murmurhash3_with_seed::<PARTITION_SEED>(term).cast_signed().into(),
        Key::Double(number) => decode_i64(encode_f64(number)) as u64,
        _ => key.as_integer() as u64,
    };
    // David Stafford's ninth variant of MurmurHash3's finaliser.
    let mixed = (bits ^ bits >> 32).wrapping_mul(0x4cd6_944c_5cc2_0b6d);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xfc12_c5b1_9d32_59e9);
    (mixed ^ mixed >> 32).cast_signed()
}
