//! Regular expressions, run by Oniguruma, whose dialect grok patterns are written in. A match that backtracks too
//! much is an error.

use onig::{MatchParam, RegexOptions, Region, SearchOptions, Syntax};

use crate::document::{MAX_GROWTH_BYTES, too_large};
use crate::{Result, illegal};

pub(crate) struct Regex(onig::Regex);

pub(crate) struct Found<'a> {
    text: &'a str,
    region: Region,
}

impl<'a> Found<'a> {
    pub fn group(&self, number: usize) -> Option<&'a str> {
        self.region.pos(number).and_then(|(start, end)| self.text.get(start..end))
    }

    fn span(&self) -> (usize, usize) {
        self.region.pos(0).unwrap_or_default()
    }
}

impl Regex {
    /// Ruby's dialect, in which only named groups capture if there are any.
    pub fn grok(pattern: &str) -> Result<Self> {
        Self::compile(pattern, RegexOptions::REGEX_OPTION_NONE, Syntax::default())
    }

    /// Perl's dialect, which is the nearest to Java's that has named groups.
    pub fn java(pattern: &str) -> Result<Self> {
        Self::compile(pattern, RegexOptions::REGEX_OPTION_CAPTURE_GROUP, Syntax::perl_ng())
    }

    fn compile(pattern: &str, options: RegexOptions, syntax: &Syntax) -> Result<Self> {
        let compiled = onig::Regex::with_options(pattern, options, syntax);
        compiled.map(Self).map_err(|error| illegal(format!("invalid regular expression: {}", error.description())))
    }

    pub fn group_named(&self, wanted: &str) -> Option<usize> {
        let mut found = None;
        self.0.foreach_name(|name, numbers| {
            found = found.or(numbers.first().filter(|_| name == wanted).map(|&number| number as usize));
            true
        });
        found
    }

    pub fn find<'a>(&self, text: &'a str, from: usize) -> Result<Option<Found<'a>>> {
        let (mut region, options) = (Region::new(), SearchOptions::SEARCH_OPTION_NONE);
        match self.0.search_with_param(text, from, text.len(), options, Some(&mut region), MatchParam::default()) {
            Ok(start) => Ok(start.map(|_| Found { text, region })),
            Err(error) => Err(illegal(format!("gave up matching a regular expression: {}", error.description()))),
        }
    }

    /// Visits up to `limit` matches, each with the text since the one before, and returns the text after the last.
    fn scan<'a>(
        &self,
        text: &'a str,
        limit: usize,
        mut visit: impl FnMut(&'a str, &Found<'a>) -> Result<()>,
    ) -> Result<&'a str> {
        let (mut from, mut copied) = (0, 0);
        for _ in 0..limit {
            let Some(found) = self.find(text, from)? else { break };
            let (start, end) = found.span();
            visit(text.get(copied..start).unwrap_or_default(), &found)?;
            copied = end;
            from = match text[end..].chars().next() {
                _ if end > start => end,
                Some(next) => end + next.len_utf8(),
                None => break,
            };
        }
        Ok(&text[copied..])
    }

    /// At most `limit` parts. As in Java, an empty match at the very start makes no empty part.
    pub fn split<'a>(&self, text: &'a str, limit: usize) -> Result<Vec<&'a str>> {
        let mut parts = Vec::new();
        let rest = self.scan(text, limit - 1, |before, found| {
            parts.extend((found.span().1 > 0).then_some(before));
            Ok(())
        })?;
        parts.push(rest);
        Ok(parts)
    }

    pub fn replace_all(&self, text: &str, replacement: &Replacement) -> Result<String> {
        let mut replaced = String::with_capacity(text.len());
        let rest = self.scan(text, usize::MAX, |before, found| {
            replaced.push_str(before);
            replacement.write(found, &mut replaced);
            if replaced.len() > text.len() + MAX_GROWTH_BYTES { Err(too_large()) } else { Ok(()) }
        })?;
        Ok(replaced + rest)
    }
}

/// Texts, each followed by a group unless it is the last.
pub(crate) struct Replacement(Vec<(String, Option<usize>)>);

impl Replacement {
    /// `$1` and `${name}` stand for groups, and a backslash escapes what follows it.
    pub fn parse(text: &str, regex: &Regex) -> Result<Self> {
        let (mut parts, mut plain, mut chars) = (Vec::new(), String::new(), text.chars());
        while let Some(next) = chars.next() {
            match next {
                '\\' => plain.extend(chars.next()),
                '$' => {
                    let group = match chars.next() {
                        Some('{') => regex.group_named(&chars.by_ref().take_while(|&it| it != '}').collect::<String>()),
                        first => first.and_then(|it| it.to_digit(10)).map(|first| {
                            let second = chars.clone().next().and_then(|it| it.to_digit(10));
                            let both = second.map(|second| (first * 10 + second) as usize);
                            let both = both.filter(|&both| both <= regex.0.captures_len());
                            both.inspect(|_| _ = chars.next()).unwrap_or(first as usize)
                        }),
                    };
                    let group = group.ok_or_else(|| illegal(format!("[{text}] has a [$] that names no group")))?;
                    parts.push((std::mem::take(&mut plain), Some(group)));
                }
                _ => plain.push(next),
            }
        }
        parts.push((plain, None));
        Ok(Self(parts))
    }

    pub fn write(&self, found: &Found, out: &mut String) {
        for (text, group) in &self.0 {
            out.extend([text.as_str(), group.and_then(|group| found.group(group)).unwrap_or_default()]);
        }
    }
}
