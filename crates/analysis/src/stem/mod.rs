//! Stemmers: Snowball's, and those that Lucene has of its own.

mod french;
mod light;
mod porter;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use skerry_model::ApiError;

use crate::filters::{Filter, Role};
use crate::params::{Params, split_rule};
use crate::stream::Attributes;

/// A word at the end of a buffer, which a stemmer changes in place.
struct Word<'a> {
    buffer: &'a mut String,
    start: usize,
}

impl Word<'_> {
    fn text(&self) -> &str {
        &self.buffer[self.start..]
    }

    /// In characters.
    fn length(&self) -> usize {
        self.text().chars().count()
    }

    /// The letter that has `places` others after it.
    fn back(&self, places: usize) -> char {
        self.text().chars().nth_back(places).unwrap_or_default()
    }

    fn ends(&self, suffix: &str) -> bool {
        self.text().ends_with(suffix)
    }

    fn cut(&mut self, letters: usize) {
        for _ in 0..letters.min(self.length()) {
            self.buffer.pop();
        }
    }

    /// Replaces `suffix`, if the word has it and more than `longer_than` letters.
    fn swap(&mut self, longer_than: usize, suffix: &str, with: &str) -> bool {
        let applies = self.ends(suffix) && self.length() > longer_than;
        if applies {
            self.buffer.truncate(self.buffer.len() - suffix.len());
            self.buffer.push_str(with);
        }
        applies
    }

    /// Makes the first swap that applies.
    fn swap_first(&mut self, rules: &[(usize, &str, &str)]) -> bool {
        rules.iter().any(|(longer_than, suffix, with)| self.swap(*longer_than, suffix, with))
    }

    fn set(&mut self, text: &str) {
        self.buffer.replace_range(self.start.., text);
    }

    /// Replaces any of a group of letters, none of them ASCII, by the group's plain one.
    fn fold(&mut self, groups: &[(&str, char)]) {
        if !self.text().is_ascii() {
            let plain =
                |letter| groups.iter().find(|(group, _)| group.contains(letter)).map_or(letter, |group| group.1);
            self.set(&self.text().chars().map(plain).collect::<String>());
        }
    }
}

/// The filter for a `language` of the `stemmer` filter.
pub(crate) fn filter(language: &str, params: &Params) -> Result<Filter, ApiError> {
    let stem: fn(&mut Word) = match language.to_ascii_lowercase().as_str() {
        "english" | "porter" => porter::stem,
        "minimal_english" => light::minimal_english,
        "possessive_english" => {
            return Ok(Filter::per_token(Role::Plain, |text, token, out| out.push(light::unpossessed(text), token)));
        }
        "light_french" => french::light,
        "minimal_french" => french::minimal,
        "light_german" => light::german,
        "minimal_german" => light::minimal_german,
        "light_italian" => light::italian,
        "light_portuguese" => light::portuguese,
        "light_spanish" => light::spanish,
        "arabic" => light::arabic,
        "porter2" => return snowball("english", params),
        _ => return snowball(language, params),
    };
    Ok(stemming(move |text, buffer| {
        let start = buffer.len();
        buffer.push_str(text);
        stem(&mut Word { buffer, start });
    }))
}

pub(crate) fn snowball(language: &str, params: &Params) -> Result<Filter, ApiError> {
    let algorithm = match language.to_ascii_lowercase().as_str() {
        "porter" => return filter("porter", params),
        // Snowball has since given the name to the other Dutch stemmer.
        "dutch" => Ok(Algorithm::DutchPorter),
        "dutch_kp" | "kp" => Ok(Algorithm::Dutch),
        "german2" => Ok(Algorithm::German),
        name => Algorithm::from_name(name),
    };
    let stemmer = Stemmer::new(algorithm.map_err(|_| params.error(format!("Skerry has no stemmer [{language}]")))?);
    Ok(stemming(move |text, out| *out += &stemmer.stem(text)))
}

fn stemming(write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Filter {
    Filter::per_token(Role::Stems, move |text, token, out| match token.is_keyword {
        true => out.push(text, token),
        false => out.push_with(token, |stem| write(text, stem)),
    })
}

pub(crate) fn overrides(params: &Params) -> Result<Filter, ApiError> {
    let mut stems = HashMap::default();
    for rule in params.rules("rules")? {
        let (words, stem) = split_rule(&rule, params)?;
        for word in words.split(',').map(str::trim) {
            if word.is_empty() || stem.is_empty() || stem.contains(',') {
                return Err(params.error(format!("has an invalid rule: [{rule}]")));
            }
            stems.entry(word.to_owned()).or_insert_with(|| stem.to_owned());
        }
    }
    Ok(Filter::per_token(Role::Stems, move |text, token, out| match stems.get(text) {
        Some(stem) if !token.is_keyword => out.push(stem, Attributes { is_keyword: true, ..token }),
        _ => out.push(text, token),
    }))
}
