//! Suggests corrections and completions: each shard its own, and then the best of all.

mod completion;
mod contexts;
mod term;

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use skerry_dsl::{Query, SearchRequest, Suggester, SuggesterKind, Suggestion, SuggestionOption};
use skerry_model::ApiError;
use skerry_query::ShardContext;

use crate::illegal;

/// Completions come only from the documents that `filter` matches.
pub fn suggest(
    request: &SearchRequest,
    filter: Option<&Query>,
    shard: &ShardContext,
) -> Result<Vec<Suggestion>, ApiError> {
    let suggest = |suggester: &Suggester| {
        let field = shard.schema.mapping.field(&suggester.field);
        let field = field.ok_or_else(|| illegal(format!("no mapping found for field [{}]", suggester.field)))?;
        let named = suggester.analyzer.as_deref().map(|name| shard.schema.analyzer_named(name)).transpose()?;
        let analyzer = named.unwrap_or_else(|| shard.schema.search_analyzer(field));
        let size = suggester.shard_size.unwrap_or(0).max(suggester.size) as usize;
        let asked = Asked { text: &suggester.text, field, analyzer, size, shard };
        let entries = match &suggester.kind {
            SuggesterKind::Term(options) => term::suggest(&asked, options)?,
            SuggesterKind::Completion(options) => vec![completion::suggest(&asked, options, filter, &request.fetch)?],
        };
        let is_completion = matches!(suggester.kind, SuggesterKind::Completion(_));
        Ok(Suggestion { name: suggester.name.clone(), is_completion, entries })
    };
    request.suggest.iter().map(suggest).collect()
}

/// What every kind of suggester is given.
struct Asked<'a> {
    text: &'a str,
    field: &'a skerry_model::mapping::Field,
    analyzer: &'a skerry_analysis::Analyzer,
    size: usize,
    shard: &'a ShardContext<'a>,
}

/// Takes the suggestions of all shards, end to end.
pub fn merge(suggesters: &[Suggester], found: Vec<Suggestion>) -> Vec<Suggestion> {
    let mut found = found.into_iter();
    let mut merged: Vec<_> = found.by_ref().take(suggesters.len()).collect();
    for (number, more) in (0..suggesters.len()).cycle().zip(found) {
        let entries = &mut merged[number].entries;
        for mut entry in more.entries {
            match entries.iter_mut().find(|other| (other.offset, &other.text) == (entry.offset, &entry.text)) {
                Some(same) => same.options.append(&mut entry.options),
                None => entries.push(entry),
            }
        }
    }
    for (suggester, suggestion) in suggesters.iter().zip(&mut merged) {
        suggestion.entries.iter_mut().for_each(|entry| keep_best(&mut entry.options, suggester));
    }
    merged
}

fn keep_best(options: &mut Vec<SuggestionOption>, suggester: &Suggester) {
    match &suggester.kind {
        SuggesterKind::Term(term) => {
            let mut freqs = HashMap::<String, u64>::default();
            options.iter().for_each(|option| *freqs.entry(option.text.clone()).or_default() += option.freq);
            options.retain_mut(|option| freqs.remove(&option.text).inspect(|&freq| option.freq = freq).is_some());
            options.sort_by(|a, b| compare(a, b, term.sorts_by_frequency));
        }
        SuggesterKind::Completion(completion) => {
            let mut seen = HashSet::default();
            options.sort_by(|a, b| compare(a, b, false));
            options.retain(|option| !completion.skip_duplicates || seen.insert(option.text.clone()));
        }
    }
    options.truncate(suggester.size as usize);
}

fn compare(a: &SuggestionOption, b: &SuggestionOption, by_frequency: bool) -> Ordering {
    let (scores, freqs) = (b.score.total_cmp(&a.score), b.freq.cmp(&a.freq));
    if by_frequency { freqs.then(scores) } else { scores.then(freqs) }.then_with(|| a.text.cmp(&b.text))
}

fn utf16_length(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}
