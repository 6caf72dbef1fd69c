//! `more_like_this`: searches for the words that best set some examples apart.

use std::collections::{BTreeMap, BTreeSet};

use skerry_dsl::{Example, MoreLikeThisQuery, values_at};
use skerry_model::{ApiError, ErrorKind};

use super::terms::{has_words, is_ranked};
use super::{Target, Translated, Translator, wrong_type};
use crate::clause::{Clause, FieldRef, Filter, Occur, TermClause};
use crate::scalar::literal_text;

/// How often each word occurs.
type Counts = BTreeMap<String, u32>;

impl<'a> Translator<'a> {
    pub fn more_like_this(&self, query: &MoreLikeThisQuery) -> Translated<'a> {
        let fields = self.fields_to_liken(query)?;
        let (mut from_documents, mut from_texts) = (Vec::new(), Vec::new());
        for (place, field) in fields.iter().enumerate() {
            let in_document = |example: &Example| match example {
                Example::Document { source, .. } => {
                    let paths = self.shard.schema.mapping.source_paths(field).into_iter();
                    paths
                        .flat_map(|path| values_at(source, path))
                        .map(|value| literal_text(value).into_owned())
                        .collect()
                }
                _ => Vec::new(),
            };
            // A text is read as a value of the first field.
            let in_text = |example: &Example| match example {
                Example::Text(text) if place == 0 => vec![text.clone()],
                _ => Vec::new(),
            };
            let unlike: Vec<String> =
                query.unlike.iter().flat_map(in_document).chain(query.unlike.iter().flat_map(in_text)).collect();
            let like: Vec<String> = query.like.iter().flat_map(in_document).collect();
            let words = self.telling_words(query, field, &like, &unlike)?;
            from_documents.extend(self.best_terms(query, words, std::slice::from_ref(field))?);
            let like: Vec<String> = query.like.iter().flat_map(in_text).collect();
            from_texts.extend(self.best_terms(query, self.telling_words(query, field, &like, &unlike)?, &fields)?);
        }
        let groups = [from_documents, from_texts].map(|terms| {
            (Occur::Should, Clause::group(Occur::Should, terms).at_least(Some(&query.minimum_should_match)))
        });
        let ids = query.like.iter().filter_map(|example| match example {
            Example::Document { id, .. } if !query.include => id.clone(),
            _ => None,
        });
        let excluded = (Occur::MustNot, Clause::Filter(Filter::Ids(ids.collect())));
        Ok(Clause::Bool(groups.into_iter().chain([excluded]).collect(), 0))
    }

    fn fields_to_liken(&self, query: &MoreLikeThisQuery) -> Result<Vec<FieldRef<'a>>, ApiError> {
        if query.like.iter().chain(&query.unlike).any(|example| matches!(example, Example::Stored(_))) {
            return Err(super::cannot_plan("Skerry does not support [more_like_this] with stored documents here"));
        }
        let names = self.names_or_default(&query.fields.iter().map(|name| (name.clone(), 1.0)).collect::<Vec<_>>())?;
        if query.fields.is_empty()
            && names[..] == [("*".to_owned(), 1.0)]
            && query.like.iter().any(|like| matches!(like, Example::Text(_)))
        {
            return Err(
                ErrorKind::IllegalArgument.because("[more_like_this] needs [fields] to know how to analyse a text")
            );
        }
        let mut fields = Vec::new();
        for (target, _) in self.targets(&names, None) {
            match target {
                Target::Field(field) if is_ranked(&field) => fields.push(field),
                Target::Field(field)
                    if query.fail_on_unsupported_field && !has_words(&field) && query.fields.contains(&field.path) =>
                {
                    return Err(wrong_type(&field, "more_like_this", "text and keyword"));
                }
                _ => {}
            }
        }
        Ok(fields)
    }

    /// The words of `like` that are not noise, nor in `unlike`.
    fn telling_words(
        &self,
        query: &MoreLikeThisQuery,
        field: &FieldRef<'a>,
        like: &[String],
        unlike: &[String],
    ) -> Result<Counts, ApiError> {
        let analyzer = self.analyzer(&Target::Field(field.clone()), query.analyzer.as_deref(), false)?;
        let analyzer = analyzer.unwrap_or_else(|| self.shard.schema.analyzer(field));
        let count = |texts: &[String]| {
            let (mut counts, mut scratch) = (Counts::new(), Default::default());
            for text in texts {
                analyzer.analyze(text, &mut scratch, |token| *counts.entry(token.text.to_owned()).or_default() += 1);
            }
            counts
        };
        let (mut words, unlike) = (count(like), count(unlike));
        let stop_words: BTreeSet<_> = query.stop_words.iter().collect();
        let lengths = query.min_word_length..=if query.max_word_length == 0 { u32::MAX } else { query.max_word_length };
        words.retain(|word, count| {
            let is_noise = stop_words.contains(word) || !lengths.contains(&(word.chars().count() as u32));
            *count >= query.min_term_freq && !is_noise && !unlike.contains_key(word)
        });
        Ok(words)
    }

    /// Ranks words by TF-IDF, each in the field where it is commonest.
    fn best_terms(
        &self,
        query: &MoreLikeThisQuery,
        words: Counts,
        fields: &[FieldRef<'a>],
    ) -> Result<Vec<Clause<'a>>, ApiError> {
        let (docs, mut ranked) = (self.shard.snapshot.stats().docs as f64, Vec::new());
        for (text, count) in words {
            let mut commonest = (0, &fields[0]);
            for field in fields {
                let mut doc_freq = 0;
                for segment in self.shard.snapshot.segments() {
                    let term = segment.field(&**field)?.and_then(|reader| reader.term(text.as_bytes()));
                    doc_freq += term.map_or(0, |term| term.doc_freq());
                }
                commonest = if doc_freq > commonest.0 { (doc_freq, field) } else { commonest };
            }
            if (query.min_doc_freq.max(1)..=query.max_doc_freq).contains(&commonest.0) {
                let idf = (((docs + 1.0) / (f64::from(commonest.0) + 1.0)).ln() + 1.0) as f32;
                ranked
                    .push((count as f32 * idf.max(f32::MIN_POSITIVE), TermClause { field: commonest.1.clone(), text }));
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.truncate(query.max_query_terms as usize);
        self.count(ranked.len())?;
        let least = ranked.last().map_or(1.0, |(score, _)| *score);
        let boost = |score| if query.boost_terms > 0.0 { query.boost_terms * score / least } else { 1.0 };
        Ok(ranked.into_iter().rev().map(|(score, term)| Clause::Term(term).boosted(boost(score))).collect())
    }
}
