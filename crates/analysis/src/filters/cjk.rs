//! Filters for Chinese, Japanese and Korean.

use skerry_model::ApiError;
use unicode_normalization::char::{compose, decompose_compatible};

use super::{Filter, Role};
use crate::params::Params;
use crate::stream::{Attributes, Stream};

const SCRIPTS: [(&str, &str); 4] =
    [("han", "<IDEOGRAPHIC>"), ("hiragana", "<HIRAGANA>"), ("katakana", "<KATAKANA>"), ("hangul", "<HANGUL>")];

/// Wide ASCII becomes narrow, and narrow katakana wide.
pub(super) fn fold_width(text: &str, out: &mut String) {
    let start = out.len();
    for character in text.chars() {
        let mut folded = character;
        if matches!(character, '\u{ff01}'..='\u{ff5e}' | '\u{ff65}'..='\u{ff9f}') {
            decompose_compatible(character, |plain| folded = plain);
        }
        if matches!(character, '\u{ff9e}' | '\u{ff9f}')
            && let Some(voiced) = out[start..].chars().next_back().and_then(|kana| compose(kana, folded))
        {
            out.pop();
            folded = voiced;
        }
        out.push(folded);
    }
}

pub(super) fn bigrams(params: &Params) -> Result<Filter, ApiError> {
    let ignored = params.list("ignored_scripts").unwrap_or_default();
    let scripts = SCRIPTS.iter().filter(|(script, _)| !ignored.iter().any(|name| name == script));
    let kinds: Vec<_> = scripts.map(|(_, kind)| *kind).collect();
    let has_unigrams = params.flag("output_unigrams", false)?;
    Ok(Filter::whole(Role::Overlaps, move |source, tokens, out| {
        let mut run: Vec<(char, Attributes)> = Vec::new();
        for (text, token) in tokens.iter() {
            let is_paired = kinds.contains(&token.kind);
            if !is_paired || run.last().is_some_and(|(_, last)| last.end != token.start) {
                push_run(&run, has_unigrams, out);
                run.clear();
            }
            if !is_paired {
                out.push(text, token);
                continue;
            }
            let mut start = token.start;
            for (at, character) in text.char_indices() {
                let is_last = at + character.len_utf8() == text.len();
                let end = if is_last { token.end } else { source.ceil_char_boundary(start + 1).min(token.end) };
                run.push((character, Attributes { kind: "<SINGLE>", ..Attributes::word(start..end) }));
                start = end;
            }
        }
        push_run(&run, has_unigrams, out);
    }))
}

fn push_run(run: &[(char, Attributes)], has_unigrams: bool, out: &mut Stream) {
    for (index, &(first, single)) in run.iter().enumerate() {
        if has_unigrams || run.len() == 1 {
            out.push_with(single, |text| text.push(first));
        }
        if let Some(&(second, Attributes { end, .. })) = run.get(index + 1) {
            let (increment, length) = if has_unigrams { (0, 2) } else { (1, 1) };
            let double = Attributes { increment, length, end, kind: "<DOUBLE>", ..single };
            out.push_with(double, |text| text.extend([first, second]));
        }
    }
}
