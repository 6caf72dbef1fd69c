//! Numbers as spreadsheets write them.

/// Spaces and apostrophes group thousands whatever the decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const CURRENCIES: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
pub const MAX_UNIT_CHARS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The cell as a JSON number, with its digits untouched. A leading zero or plus sign, or more digits than a long
/// holds, marks a code such as a postcode or a phone number, which is not a number.
pub fn to_json(cell: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, group) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (sign, unsigned) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(decimal).map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let whole = if whole.is_empty() && fraction.is_some() { "0".to_owned() } else { ungrouped(whole, group)? };
    let json = match fraction {
        None if exponent.is_empty() => return format!("{sign}{whole}").parse::<i64>().ok().map(|n| n.to_string()),
        // Without a fraction or a signed exponent, 12E3 is as likely to be a product code.
        None if exponent.contains(['+', '-']) => format!("{sign}{whole}{exponent}"),
        Some(fraction) if is_digits(fraction) => format!("{sign}{whole}.{fraction}{exponent}"),
        _ => return None,
    };
    json.parse().is_ok_and(f64::is_finite).then_some(json)
}

/// A number with more to it: `$5`, `3.5 m`, `12%`, or an accountant's `(20)` or `20-`.
pub struct Amount {
    /// With a minus sign if it is negative.
    pub number: String,
    pub unit: String,
}

impl Amount {
    pub fn parse(cell: &str) -> Option<Self> {
        let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let negated = bracketed.or(cell.strip_suffix('-')).or(cell.strip_prefix(['-', '−']));
        let text = negated.unwrap_or(cell);
        let start = text.find(|c: char| c.is_ascii_digit() || "-−.".contains(c))?;
        let (before, rest) = text.split_at(start);
        let end = rest.find(|c: char| !c.is_ascii_digit() && !"-−.,".contains(c) && !GROUP_MARKS.contains(&c));
        let (number, after) = rest.split_at(end.unwrap_or(rest.len()));
        let (before, number) = (before.trim(), format!("{}{}", negated.map_or("", |_| "-"), number.trim()));
        // Letters before a number are more often a code, unless they name a currency.
        let is_currency = before.len() == 3 && before.bytes().all(|it| it.is_ascii_uppercase()) && start > 3;
        let is_sound = (is_currency || before.is_empty() || before.contains(CURRENCIES))
            && before.chars().chain(after.chars()).count() <= MAX_UNIT_CHARS
            && !after.contains(' ')
            && [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| to_json(&number, mark).is_some());
        is_sound.then(|| Self { number, unit: [before, after].concat() })
    }
}

fn ungrouped(whole: &str, group: char) -> Option<String> {
    let mut groups = whole.split(|c| c == group || GROUP_MARKS.contains(&c));
    let first = groups.next().filter(|first| is_digits(first))?;
    let mut digits = first.to_owned();
    for group in groups {
        if first.len() > 3 || group.len() != 3 || !is_digits(group) {
            return None;
        }
        digits.push_str(group);
    }
    // With points for group marks, an address such as 192.168.100.200 would pass.
    let is_address = whole.matches('.').count() == 3;
    (!is_address && (digits == "0" || !digits.starts_with('0'))).then_some(digits)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
