//! The `completion` suggester.

use std::ops::Bound;

use foldhash::HashSet;
use skerry_dsl::{CompletionSuggester, FetchOptions, FuzzyCompletion, Hit, Query, SuggestionEntry, SuggestionOption};
use skerry_engine::{CompletionEntry, completion_key};
use skerry_model::ApiError;
use skerry_model::mapping::FieldKind;
use skerry_query::{DocAddress, END, NO_MATCH, Pattern, Plan};

use super::contexts::Context;
use super::{Asked, utf16_length};
use crate::{Fetcher, illegal};

/// Comparing an input with a fuzzy prefix takes the square of its length.
const MAX_FUZZY_CHARS: usize = 256;
/// How many candidates may wait beyond twice the number that is wanted.
const SLACK: usize = 64;

/// Which analysed inputs complete the text. They all begin with `prefix`.
struct Completer<'q> {
    prefix: Vec<u8>,
    rule: Rule<'q>,
}

enum Rule<'q> {
    Prefix,
    Regex(Box<Pattern>),
    Fuzzy(Vec<char>, &'q FuzzyCompletion),
}

struct Candidate {
    score: f32,
    input: String,
    address: DocAddress,
    contexts: Vec<(String, String)>,
}

/// The best candidate of each of the best documents.
struct Best {
    candidates: Vec<Candidate>,
    size: usize,
    skips_duplicates: bool,
    /// What scores less can no longer make it.
    least_score: f32,
}

pub(super) fn suggest(
    asked: &Asked,
    options: &CompletionSuggester,
    filter: Option<&Query>,
    fetch: &FetchOptions,
) -> Result<SuggestionEntry, ApiError> {
    let FieldKind::Completion(mapped) = &asked.field.kind else {
        return Err(illegal(format!("Field [{}] is not a completion suggest field", asked.field.path)));
    };
    let completer = Completer::new(asked.text, completion_key(asked.analyzer, asked.text, mapped), options)?;
    let contexts = Context::all(&options.contexts, mapped)?;
    let filter = filter.map(|filter| Plan::new(filter, asked.shard, false)).transpose()?;
    let mut best =
        Best { candidates: Vec::new(), size: asked.size, skips_duplicates: options.skip_duplicates, least_score: 0.0 };
    // A text that analysis leaves nothing of completes to nothing.
    if !completer.prefix.is_empty() || !matches!(completer.rule, Rule::Prefix) {
        for segment in 0..asked.shard.snapshot.segments().len() {
            scan(asked, segment, &completer, &contexts, filter.as_ref(), &mut best)?;
        }
    }
    best.trim();
    let addresses: Vec<_> = best.candidates.iter().map(|candidate| candidate.address).collect();
    let hits = Fetcher::new(fetch, &[], asked.shard)?.fetch(&addresses)?;
    let options = best.candidates.into_iter().zip(hits).map(|(candidate, hit)| candidate.into_option(hit)).collect();
    Ok(SuggestionEntry { text: asked.text.to_owned(), offset: 0, length: utf16_length(asked.text), options })
}

fn scan(
    asked: &Asked,
    number: usize,
    completer: &Completer,
    contexts: &[Context],
    filter: Option<&Plan>,
    best: &mut Best,
) -> Result<(), ApiError> {
    let segment = &asked.shard.snapshot.segments()[number];
    let Some(reader) = segment.field(asked.field)? else { return Ok(()) };
    let mut filter = match filter.map(|filter| filter.matches(number)).transpose()? {
        Some(None) => return Ok(()),
        matches => matches.flatten(),
    };
    let (roots, mut verdicts) = (segment.level(None)?, Vec::new());
    let mut terms = reader.terms(Bound::Included(&completer.prefix), Bound::Unbounded);
    while let Some(term) = terms.advance().filter(|_| terms.key().starts_with(&completer.prefix)) {
        let Some(entry) = CompletionEntry::of_term(terms.key()) else { continue };
        let Some(score) = completer.score(&entry, contexts).filter(|&score| score >= best.least_score) else {
            continue;
        };
        let (mut postings, mut taken) = (term.postings(), 0);
        while postings.doc() != END && taken < best.size {
            let doc = roots.parent_of(postings.doc());
            postings.seek(doc + 1);
            filter.iter_mut().for_each(|filter| filter.probe(&[doc], &mut verdicts));
            if segment.is_alive(doc) && verdicts.first() != Some(&NO_MATCH) {
                let contexts = entry.context.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
                best.add(Candidate {
                    score,
                    input: entry.input.to_owned(),
                    address: DocAddress { segment: number as u32, doc },
                    contexts,
                });
                taken += 1;
            }
        }
    }
    Ok(())
}

impl<'q> Completer<'q> {
    fn new(text: &str, key: Vec<u8>, options: &'q CompletionSuggester) -> Result<Self, ApiError> {
        let chars: Vec<char> = String::from_utf8_lossy(&key).chars().collect();
        Ok(match &options.fuzzy {
            Some(_) if options.is_regex => return Err(illegal("can not use 'fuzzy' options with 'regex'")),
            None if options.is_regex => {
                Self { prefix: Vec::new(), rule: Rule::Regex(Pattern::regexp(&format!("({text}).*"))?.into()) }
            }
            Some(fuzzy)
                if (fuzzy.min_length.max(fuzzy.prefix_length + 1) as usize..=MAX_FUZZY_CHARS)
                    .contains(&chars.len()) =>
            {
                let prefix = chars[..fuzzy.prefix_length as usize].iter().collect::<String>().into_bytes();
                Self { prefix, rule: Rule::Fuzzy(chars, fuzzy) }
            }
            _ => Self { prefix: key, rule: Rule::Prefix },
        })
    }

    fn score(&self, entry: &CompletionEntry, contexts: &[Context]) -> Option<f32> {
        let matching = contexts.iter().filter(|context| entry.context.is_some_and(|own| context.matches(own)));
        let of_context =
            if contexts.is_empty() { 0.0 } else { matching.map(|context| context.boost).reduce(f32::max)? };
        let of_text = match &self.rule {
            Rule::Prefix => 0,
            Rule::Regex(pattern) => pattern.matches(entry.key).then_some(0)?,
            Rule::Fuzzy(sought, fuzzy) => {
                let key: Vec<char> = String::from_utf8_lossy(entry.key).chars().take(sought.len() + 2).collect();
                let matched = shortest_near_prefix(sought, &key, fuzzy)?;
                sought.iter().zip(&key[..matched]).take_while(|(a, b)| a == b).count()
            }
        };
        let (weight, boost) = (entry.weight as f32, of_context + of_text as f32);
        Some(if weight == 0.0 || boost == 0.0 { weight + boost } else { weight * boost })
    }
}

/// The length of the shortest start of the key that is within the allowed edits of what is sought.
fn shortest_near_prefix(sought: &[char], key: &[char], fuzzy: &FuzzyCompletion) -> Option<usize> {
    let (edits, sought_text) = (usize::from(fuzzy.max_edits), sought.iter().collect::<String>());
    let distance = if fuzzy.transpositions { strsim::osa_distance } else { strsim::levenshtein };
    let mut lengths = sought.len().saturating_sub(edits)..=key.len().min(sought.len() + edits);
    lengths.find(|&length| distance(&sought_text, &key[..length].iter().collect::<String>()) <= edits)
}

impl Best {
    fn add(&mut self, candidate: Candidate) {
        self.candidates.push(candidate);
        if self.candidates.len() > 2 * self.size + SLACK {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.candidates.sort_by(|a, b| {
            b.score.total_cmp(&a.score).then_with(|| (&a.input, a.address).cmp(&(&b.input, b.address)))
        });
        self.candidates.dedup_by(|next, kept| {
            let is_same = (next.address, &next.input) == (kept.address, &kept.input);
            kept.contexts.extend(next.contexts.drain(..if is_same { next.contexts.len() } else { 0 }));
            is_same
        });
        let (mut docs, mut inputs) = (HashSet::default(), HashSet::default());
        self.candidates.retain(|it| {
            !docs.contains(&it.address)
                && (!self.skips_duplicates || inputs.insert(it.input.clone()))
                && docs.insert(it.address)
        });
        self.candidates.truncate(self.size);
        self.least_score = self.candidates.get(self.size - 1).map_or(0.0, |last| last.score);
    }
}

impl Candidate {
    fn into_option(mut self, hit: Hit) -> SuggestionOption {
        self.contexts.sort();
        self.contexts.dedup();
        let by_name = self.contexts.chunk_by(|a, b| a.0 == b.0);
        let contexts =
            by_name.map(|run| (run[0].0.clone(), run.iter().map(|(_, value)| value.clone()).collect())).collect();
        let hit = Some(Hit { score: Some(self.score), ..hit });
        SuggestionOption { text: self.input, score: self.score, freq: 0, hit, contexts }
    }
}
