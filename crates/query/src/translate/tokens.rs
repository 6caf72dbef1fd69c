//! Splits Lucene's query syntax into tokens.

use std::ops::Bound;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    And,
    Or,
    /// `NOT`, `!` or `-`.
    Not,
    Plus,
    Open,
    Close,
    Colon,
    Boost(f32),
    /// With what follows it.
    Tilde(String),
    Word(String),
    Prefix(String),
    /// With its escapes still in it.
    Wildcard(String),
    Quoted(String),
    Regexp(String),
    Range(Bound<String>, Bound<String>),
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r' | '\u{3000}')
}

fn ends_word(c: char) -> bool {
    is_space(c) || "!():^[]\"{}~/".contains(c)
}

/// Fails with what is wrong with the text.
pub fn tokenize(mut text: &str, most: usize) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(is_space);
        let Some(first) = text.chars().next() else { return Ok(tokens) };
        if tokens.len() >= most {
            return Err(format!("it has more than [{most}] words and operators"));
        }
        let rest = &mut text;
        if ends_word(first) || matches!(first, '+' | '-') {
            *rest = &rest[1..];
        }
        tokens.push(match first {
            '+' | '-' | '!' if rest.starts_with(is_space) => Token::Word(first.into()),
            '+' => Token::Plus,
            '-' | '!' => Token::Not,
            '(' => Token::Open,
            ')' => Token::Close,
            ':' => Token::Colon,
            '^' => {
                let number = take_until(rest, |c| !c.is_ascii_digit() && c != '.');
                Token::Boost(number.parse().map_err(|_| "[^] needs a number after it")?)
            }
            '~' => Token::Tilde(take_until(rest, ends_word).to_owned()),
            '"' => Token::Quoted(unescape(take_closed(rest, '"')?)?),
            '/' => Token::Regexp(take_closed(rest, '/')?.to_owned()),
            '[' | '{' => range(rest, first == '[')?,
            ']' | '}' => return Err(format!("[{first}] closes no range")),
            _ => word(take_until(rest, ends_word))?,
        });
    }
}

/// Takes the text up to the first character that `stops` and is not escaped.
fn take_until<'t>(text: &mut &'t str, stops: impl Fn(char) -> bool) -> &'t str {
    let end = unescaped(text).find(|&(_, c)| stops(c)).map_or(text.len(), |(index, _)| index);
    let taken;
    (taken, *text) = text.split_at(end);
    taken
}

/// The characters that no backslash escapes.
fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && c == '\\';
        !was_escaped
    })
}

fn take_closed<'t>(text: &mut &'t str, mark: char) -> Result<&'t str, String> {
    let inside = take_until(text, |c| c == mark);
    *text = text.strip_prefix(mark).ok_or_else(|| format!("a [{mark}] is not closed"))?;
    Ok(inside)
}

fn word(text: &str) -> Result<Token, String> {
    Ok(match (text, unescaped(text).find(|(_, c)| matches!(c, '*' | '?'))) {
        ("AND" | "&&", _) => Token::And,
        ("OR" | "||", _) => Token::Or,
        ("NOT", _) => Token::Not,
        (_, None) => Token::Word(unescape(text)?),
        (_, Some((index, '*'))) if index > 0 && index + 1 == text.len() => Token::Prefix(unescape(&text[..index])?),
        _ => Token::Wildcard(text.to_owned()),
    })
}

fn range(text: &mut &str, includes_lower: bool) -> Result<Token, String> {
    let mut part = || {
        *text = text.trim_start_matches(is_space);
        let part = match text.strip_prefix('"') {
            Some(quoted) => {
                *text = quoted;
                Some(take_closed(text, '"')?)
            }
            None => Some(take_until(text, |c| is_space(c) || matches!(c, ']' | '}'))).filter(|&part| part != "*"),
        };
        part.map(unescape).transpose()
    };
    let (lower, to, upper) = (part()?, part()?, part()?);
    let rest = text.trim_start_matches(is_space);
    let is_whole = to.as_deref() == Some("TO") && upper.as_deref() != Some("");
    *text = rest.strip_prefix([']', '}']).filter(|_| is_whole).ok_or("a range must be like [1 TO 5] or {a TO *}")?;
    let bound = |end: Option<String>, is_included| {
        end.map_or(Bound::Unbounded, if is_included { Bound::Included } else { Bound::Excluded })
    };
    Ok(Token::Range(bound(lower, includes_lower), bound(upper, rest.starts_with(']'))))
}

pub fn unescape(text: &str) -> Result<String, String> {
    let (mut units, mut chars) = (Vec::<u16>::new(), text.chars());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { Some(chars.next().ok_or("it ends in a backslash")?) } else { None };
        if escaped == Some('u') {
            let digits: String = chars.by_ref().take(4).collect();
            let unit = u16::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
            units.push(unit.ok_or("[\\u] needs four hexadecimal digits after it")?);
        } else {
            units.extend(&*escaped.unwrap_or(c).encode_utf16(&mut [0; 2]));
        }
    }
    Ok(String::from_utf16_lossy(&units))
}
