//! The `term` suggester.

use std::cmp::Reverse;

use foldhash::HashMap;
use skerry_dsl::{FuzzyOptions, StringDistance, SuggestMode, SuggestionEntry, SuggestionOption, TermSuggester};
use skerry_engine::FieldReader;
use skerry_model::ApiError;
use skerry_query::Fuzzy;

use super::{Asked, compare, utf16_length};
use crate::illegal;

const MAX_WORDS: usize = 1024;
/// No dictionary has a longer word that is worth correcting.
const MAX_WORD_CHARS: usize = 64;

pub(super) fn suggest(asked: &Asked, options: &TermSuggester) -> Result<Vec<SuggestionEntry>, ApiError> {
    let words = asked.analyzer.tokens(asked.text);
    if words.len() > MAX_WORDS {
        return Err(illegal(format!("the text of a [term] suggester has more words than the limit of [{MAX_WORDS}]")));
    }
    let readers = asked.shard.snapshot.segments().iter().filter_map(|segment| segment.field(asked.field).transpose());
    let readers = readers.collect::<Result<Vec<_>, _>>()?;
    let length = |bytes: std::ops::Range<usize>| utf16_length(asked.text.get(bytes).unwrap_or_default());
    let entries = words.into_iter().map(|word| {
        let (offset, length) = (length(0..word.offsets.start), length(word.offsets));
        Ok(SuggestionEntry {
            options: corrections(&word.text, &readers, asked, options)?,
            text: word.text,
            offset,
            length,
        })
    });
    entries.collect()
}

fn corrections(
    word: &str,
    readers: &[&FieldReader],
    asked: &Asked,
    options: &TermSuggester,
) -> Result<Vec<SuggestionOption>, ApiError> {
    let docs: f32 = asked.shard.snapshot.segments().iter().map(|segment| segment.max_doc() as f32).sum();
    let in_docs = |limit: f32| if limit >= 1.0 { limit } else { limit * docs };
    let mut own_freq = 0;
    for reader in readers {
        own_freq += u64::from(reader.term(word.as_bytes()).map_or(0, |term| term.doc_freq()));
    }
    let is_known = (options.mode == SuggestMode::Missing && own_freq > 0)
        || own_freq as f32 > in_docs(options.max_term_freq).ceil();
    let is_worth_it = (options.min_word_length as usize..=MAX_WORD_CHARS).contains(&word.chars().count());
    if is_known || !is_worth_it || asked.shard.interrupt.should_stop() {
        return Ok(Vec::new());
    }
    let fuzzy = Fuzzy::new(
        word,
        options.max_edits,
        FuzzyOptions { prefix_length: options.prefix_length, ..Default::default() },
    )?;
    let mut freqs = HashMap::<String, u64>::default();
    for reader in readers {
        let mut scan = fuzzy.scan(reader);
        while let Some(term) = scan.advance() {
            *freqs.entry(String::from_utf8_lossy(scan.key()).into_owned()).or_default() += u64::from(term.doc_freq());
        }
    }
    let threshold = in_docs(options.min_doc_freq) as u64 + u64::from(options.min_doc_freq >= 1.0);
    let least_freq = threshold.max(if options.mode == SuggestMode::Popular { own_freq + 1 } else { 0 });
    let candidates =
        freqs.into_iter().filter(|(text, freq)| text != word && *freq >= least_freq).map(|(text, freq)| {
            let score = match options.distance {
                StringDistance::Internal | StringDistance::DamerauLevenshtein => fuzzy.likeness(&text),
                StringDistance::Levenshtein => strsim::normalized_levenshtein(word, &text) as f32,
                StringDistance::JaroWinkler => jaro_winkler(word, &text),
            };
            SuggestionOption { text, score, freq, ..SuggestionOption::default() }
        });
    let mut found: Vec<_> = candidates.filter(|option| option.score >= options.accuracy).collect();
    // As in Lucene, the words that are inspected are the nearest and then the first, however rare.
    found.sort_by_cached_key(|option| (Reverse(fuzzy.likeness(&option.text).max(0.0).to_bits()), option.text.clone()));
    found.truncate(asked.size.saturating_mul(options.max_inspections as usize));
    found.sort_by(|a, b| compare(a, b, options.sorts_by_frequency));
    found.truncate(asked.size);
    Ok(found)
}

/// As Lucene has it: all of a common prefix counts, not only four characters.
fn jaro_winkler(a: &str, b: &str) -> f32 {
    let (jaro, longest) = (strsim::jaro(a, b) as f32, a.chars().count().max(b.chars().count()));
    let prefix = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    if jaro < 0.7 { jaro } else { jaro + (1.0 / longest as f32).min(0.1) * prefix as f32 * (1.0 - jaro) }
}
