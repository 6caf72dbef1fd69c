//! Numbers written as Java writes them, which is what `format` and the keys of ranges mean.

use serde::{Deserialize, Serialize};
use skerry_model::{ApiError, ErrorKind};

const MAX_PATTERN_BYTES: usize = 300;

/// A pattern of Java's `DecimalFormat`, such as `#,##0.00 €`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecimalFormat {
    /// The text before and after the digits.
    positive: [String; 2],
    negative: [String; 2],
    /// A percent or per mille sign multiplies the number.
    scale: f64,
    min_whole_digits: usize,
    group_digits: Option<usize>,
    min_fraction_digits: usize,
    max_fraction_digits: usize,
    exponent_digits: Option<usize>,
}

impl DecimalFormat {
    pub fn parse(pattern: &str) -> Result<Self, ApiError> {
        let parsed = Self::read(pattern).filter(|_| pattern.len() <= MAX_PATTERN_BYTES);
        parsed.ok_or_else(|| ErrorKind::IllegalArgument.because(format!("Malformed number format [{pattern:.100}]")))
    }

    fn read(pattern: &str) -> Option<Self> {
        let (first, rest) = Subpattern::read(pattern)?;
        let negative = match rest {
            "" => [format!("-{}", first.affixes[0]), first.affixes[1].clone()],
            rest => Subpattern::read(rest)?.0.affixes,
        };
        let (mantissa, exponent) = first.digits.split_once('E').map_or((&*first.digits, None), |(m, e)| (m, Some(e)));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let ungrouped = whole.replace(',', "");
        if fraction.contains(['.', ',']) || fraction.contains("#0") || ungrouped.contains("0#") || exponent == Some("")
        {
            return None;
        }
        let zeros = |digits: &str| digits.matches('0').count();
        Some(Self {
            positive: first.affixes,
            negative,
            scale: first.scale,
            // Java reads `#.##` as `0.##`.
            min_whole_digits: zeros(whole).max(usize::from(zeros(mantissa) == 0 && !whole.is_empty())),
            group_digits: whole.rsplit_once(',').map(|(_, group)| group.len()).filter(|&digits| digits > 0),
            min_fraction_digits: zeros(fraction),
            max_fraction_digits: fraction.len(),
            exponent_digits: exponent.map(str::len),
        })
    }

    pub fn format(&self, number: f64) -> String {
        let [prefix, suffix] = if number.is_sign_negative() { &self.negative } else { &self.positive };
        let size = number.abs() * self.scale;
        let digits = match self.exponent_digits {
            _ if size.is_nan() => return "NaN".to_owned(),
            _ if size.is_infinite() => "∞".to_owned(),
            Some(width) => self.scientific(size, width),
            None => {
                // The shortest form, unless it must be rounded, so that no digits of binary noise show.
                let shortest = size.to_string();
                let fits = shortest.split_once('.').is_none_or(|(_, part)| part.len() <= self.max_fraction_digits);
                let text = if fits { shortest } else { format!("{size:.*}", self.max_fraction_digits) };
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
                self.join(whole, fraction)
            }
        };
        format!("{prefix}{digits}{suffix}")
    }

    fn scientific(&self, size: f64, width: usize) -> String {
        let whole_digits = self.min_whole_digits.max(1);
        let text = format!("{size:.*e}", whole_digits - 1 + self.max_fraction_digits).replace('.', "");
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let exponent = if size == 0.0 { 0 } else { exponent.parse().unwrap_or(0) + 1 - whole_digits as i32 };
        let (whole, fraction) = digits.split_at(whole_digits);
        format!("{}E{}{:0width$}", self.join(whole, fraction), if exponent < 0 { "-" } else { "" }, exponent.abs())
    }

    fn join(&self, whole: &str, fraction: &str) -> String {
        let whole = format!("{:0>1$}", whole.trim_start_matches('0'), self.min_whole_digits);
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), self.min_fraction_digits);
        let mut text = String::new();
        for (place, digit) in whole.chars().enumerate() {
            if place > 0 && self.group_digits.is_some_and(|group| (whole.len() - place).is_multiple_of(group)) {
                text.push(',');
            }
            text.push(digit);
        }
        match (text.is_empty(), fraction.is_empty()) {
            (true, true) => "0".to_owned(),
            (false, true) => text,
            (_, false) => format!("{text}.{fraction}"),
        }
    }
}

struct Subpattern {
    affixes: [String; 2],
    digits: String,
    scale: f64,
}

impl Subpattern {
    /// Reads up to a semicolon, and returns what follows it.
    fn read(pattern: &str) -> Option<(Self, &str)> {
        let mut read = Self { affixes: Default::default(), digits: String::new(), scale: 1.0 };
        let (mut is_quoted, mut previous) = (false, None);
        for (place, c) in pattern.char_indices() {
            let affix = &mut read.affixes[usize::from(!read.digits.is_empty())];
            let follows_digits = !read.digits.is_empty() && affix.is_empty();
            match c {
                '\'' => {
                    affix.extend(previous.filter(|&previous| previous == '\''));
                    is_quoted = !is_quoted;
                }
                _ if is_quoted => affix.push(c),
                ';' => return Some((read, &pattern[place + 1..])),
                '0' | '#' | ',' | '.' if read.digits.is_empty() || follows_digits => read.digits.push(c),
                'E' if follows_digits => read.digits.push(c),
                _ => {
                    read.scale *= [('%', 100.0), ('‰', 1000.0)].iter().find(|sign| sign.0 == c).map_or(1.0, |s| s.1);
                    affix.push(c);
                }
            }
            previous = Some(c);
        }
        (!is_quoted).then_some((read, ""))
    }
}

/// Java's `Double.toString`: `5.0`, but `1.0E10`.
pub fn java_double(number: f64) -> String {
    if number.is_nan() {
        return "NaN".to_owned();
    }
    if number.is_infinite() {
        return if number > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        // Like Java, and unlike `format!`, this rounds a last digit that ties to the even one.
        return serde_json::Value::from(number).to_string();
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_java_writes_them() {
        for (pattern, number, expected) in [
            ("Value is ##0.0", 50.0, "Value is 50.0"),
            ("0.0", 32.25, "32.2"),
            ("#,##0.00", -1234567.891, "-1,234,567.89"),
            ("#.##", 0.5, "0.5"),
            ("#.00", 0.5, ".50"),
            ("000", 7.0, "007"),
            ("0.0%", 0.256, "25.6%"),
            ("0;(0)", -3.0, "(3)"),
            ("0.00E00", 12345.0, "1.23E04"),
            ("'#'0", 4.0, "#4"),
        ] {
            assert_eq!(DecimalFormat::parse(pattern).unwrap().format(number), expected, "{pattern}");
        }
        assert!(["0.0.0", "0#", "'0"].iter().all(|pattern| DecimalFormat::parse(pattern).is_err()));
        assert_eq!([5.0, 1e7, 1.5e-4, -0.001].map(java_double), ["5.0", "1.0E7", "1.5E-4", "-0.001"]);
        assert_eq!([f64::from(2.486_f32), f64::NAN].map(java_double), ["2.4860000610351562", "NaN"]);
    }
}
