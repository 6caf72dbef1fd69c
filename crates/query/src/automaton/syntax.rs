//! Parses wildcard patterns, and regular expressions as Lucene writes them.

use skerry_dsl::{PatternSyntax, RegexpOptions};

use super::expression::{EMPTY, Expressions, Id, NOTHING};

const MAX_NESTING: usize = 100;
/// No term is longer.
const MAX_PATTERN_BYTES: usize = 32_766;

/// Fails with what is wrong.
type Parsed<T = Id> = Result<T, String>;

pub fn parse(text: &str, syntax: PatternSyntax, ignores_case: bool, out: &mut Expressions) -> Parsed {
    if text.len() > MAX_PATTERN_BYTES {
        return Err(format!("there are more than [{MAX_PATTERN_BYTES}] bytes"));
    }
    let mut parser = Parser { rest: text, out, ignores_case, flags: 0 };
    match syntax {
        PatternSyntax::Exact => Ok(parser.literal(text)),
        PatternSyntax::Prefix => {
            let parts = vec![parser.literal(text), parser.out.any_text()];
            Ok(parser.out.sequence(parts))
        }
        PatternSyntax::Wildcard => Ok(parser.wildcard()),
        PatternSyntax::Regexp(_) if text.is_empty() => Ok(EMPTY),
        PatternSyntax::Regexp(options) => {
            parser.flags = options.flags;
            let root = parser.union(0)?;
            if parser.rest.is_empty() { Ok(root) } else { Err("a [)] closes no group".to_owned()) }
        }
    }
}

struct Parser<'t> {
    rest: &'t str,
    out: &'t mut Expressions,
    ignores_case: bool,
    flags: u16,
}

impl<'t> Parser<'t> {
    fn next(&mut self) -> Parsed<char> {
        let c = self.rest.chars().next().ok_or("the expression ends too soon")?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    fn take(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    /// Takes what comes before a closing character, and that too.
    fn until(&mut self, closing: char) -> Parsed<&'t str> {
        let inside;
        (inside, self.rest) = self.rest.split_once(closing).ok_or_else(|| format!("a [{closing}] is missing"))?;
        Ok(inside)
    }

    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    fn char(&mut self, c: char) -> Id {
        let cases = if self.ignores_case { [c.to_ascii_lowercase(), c.to_ascii_uppercase()] } else { [c, c] };
        let cases = cases.map(|c| self.out.chars(c, c));
        self.out.any(cases.into())
    }

    fn literal(&mut self, text: &str) -> Id {
        let chars = text.chars().map(|c| self.char(c)).collect();
        self.out.sequence(chars)
    }

    fn wildcard(&mut self) -> Id {
        let mut parts = Vec::new();
        while let Ok(c) = self.next() {
            parts.push(match c {
                '*' if self.rest.starts_with('*') => continue,
                '*' => self.out.any_text(),
                '?' => self.out.any_char(),
                _ => {
                    let c = if c == '\\' { self.next().unwrap_or(c) } else { c };
                    self.char(c)
                }
            });
        }
        self.out.sequence(parts)
    }

    fn union(&mut self, depth: usize) -> Parsed {
        let mut choices = Vec::new();
        while choices.is_empty() || self.take('|') {
            let mut required = vec![self.sequence(depth)?];
            while self.has(RegexpOptions::INTERSECTION) && self.take('&') {
                required.push(self.sequence(depth)?);
            }
            choices.push(self.out.all(required));
        }
        Ok(self.out.any(choices))
    }

    fn sequence(&mut self, depth: usize) -> Parsed {
        let mut parts = vec![self.repeated(depth)?];
        let enders = if self.has(RegexpOptions::INTERSECTION) { ")|&" } else { ")|" };
        while self.rest.starts_with(|c| !enders.contains(c)) {
            parts.push(self.repeated(depth)?);
        }
        Ok(self.out.sequence(parts))
    }

    fn repeated(&mut self, depth: usize) -> Parsed {
        let mut inner = self.single(depth)?;
        while self.rest.starts_with(['?', '*', '+', '{']) {
            let (least, most) = match self.next()? {
                '?' => (0, 1),
                '*' => (0, u32::MAX),
                '+' => (1, u32::MAX),
                _ => counts(self.until('}')?).ok_or("a repetition must be like {2}, {2,} or {2,5}")?,
            };
            inner = self.out.repeat(inner, least, most);
        }
        Ok(inner)
    }

    fn single(&mut self, depth: usize) -> Parsed {
        if depth > MAX_NESTING {
            return Err(format!("groups nest deeper than [{MAX_NESTING}]"));
        }
        if let Some(class) = self.named_class() {
            return Ok(class);
        }
        Ok(match self.next()? {
            '~' if self.has(RegexpOptions::COMPLEMENT) => {
                let (within, excluded) = (self.out.any_text(), self.single(depth + 1)?);
                self.out.except(within, excluded)
            }
            '[' => self.class()?,
            '.' => self.out.any_char(),
            '#' if self.has(RegexpOptions::EMPTY) => NOTHING,
            '@' if self.has(RegexpOptions::ANYSTRING) => self.out.any_text(),
            '"' => self.until('"').map(|text| self.literal(text))?,
            '(' if self.take(')') => EMPTY,
            '(' => {
                let inner = self.union(depth + 1)?;
                self.until(')').map(|_| inner)?
            }
            '<' if self.has(RegexpOptions::INTERVAL) => {
                let inside = self.until('>')?;
                self.interval(inside).ok_or("an interval must be like <1-100>")?
            }
            '\\' => self.next().map(|c| self.char(c))?,
            c => self.char(c),
        })
    }

    /// `\d`, `\s` or `\w`, or in upper case their opposites.
    fn named_class(&mut self) -> Option<Id> {
        let name = self.rest.strip_prefix('\\')?.chars().next()?;
        let ranges: &[_] = match name.to_ascii_lowercase() {
            'd' => &[('0', '9')],
            's' => &[(' ', ' '), ('\t', '\n'), ('\r', '\r')],
            'w' => &[('a', 'z'), ('A', 'Z'), ('_', '_'), ('0', '9')],
            _ => return None,
        };
        self.rest = &self.rest[2..];
        let members = ranges.iter().map(|&(first, last)| self.out.chars(first, last)).collect();
        Some(self.one_of(members, name.is_ascii_uppercase()))
    }

    fn class(&mut self) -> Parsed {
        let (is_negated, mut members) = (self.take('^'), Vec::new());
        while members.is_empty() || !self.take(']') {
            if let Some(class) = self.named_class() {
                members.push(class);
                continue;
            }
            self.take('\\');
            let first = self.next()?;
            if !self.take('-') {
                members.push(self.char(first));
                continue;
            }
            self.take('\\');
            let last =
                Some(self.next()?).filter(|last| first <= *last).ok_or("a range of characters runs backwards")?;
            members.push(self.out.chars(first, last));
        }
        Ok(self.one_of(members, is_negated))
    }

    fn one_of(&mut self, members: Vec<Id>, is_negated: bool) -> Id {
        let members = self.out.any(members);
        if !is_negated {
            return members;
        }
        let any_char = self.out.any_char();
        self.out.except(any_char, members)
    }

    /// Whole numbers. If both ends are written equally long they must be too, and else any zeros may lead.
    fn interval(&mut self, text: &str) -> Option<Id> {
        let (first, last) = text.split_once('-')?;
        let ends: [u32; 2] = [first.parse().ok()?, last.parse().ok().filter(|_| last.len() <= 20)?];
        let (least, most) = (u128::from(ends[0].min(ends[1])), u128::from(ends[0].max(ends[1])));
        if first.len() == last.len() {
            return Some(self.digits(least, most, last.len() as u32));
        }
        let widths = (1..=10).filter(|&width| least < 10_u128.pow(width));
        let widths = widths.map(|width| self.digits(least, most.min(10_u128.pow(width) - 1), width)).collect();
        let zero = self.char('0');
        let parts = vec![self.out.repeat(zero, 0, u32::MAX), self.out.any(widths)];
        Some(self.out.sequence(parts))
    }

    fn digits(&mut self, least: u128, most: u128, width: u32) -> Id {
        if least == 0 && most + 1 == 10_u128.pow(width) {
            let digit = self.out.chars('0', '9');
            return self.out.repeat(digit, width, width);
        }
        let unit = 10_u128.pow(width - 1);
        let by_first_digit = (least / unit..=most / unit).map(|digit| {
            let rest = self.digits(least.saturating_sub(digit * unit), (most - digit * unit).min(unit - 1), width - 1);
            let first = self.char(char::from(b'0' + digit as u8));
            self.out.then(first, rest)
        });
        let by_first_digit = by_first_digit.collect();
        self.out.any(by_first_digit)
    }
}

fn counts(text: &str) -> Option<(u32, u32)> {
    let (least, most) = text.split_once(',').unwrap_or((text, text));
    let counts = (least.parse().ok()?, if most.is_empty() { u32::MAX } else { most.parse().ok()? });
    Some(counts).filter(|(least, most)| least <= most)
}
