//! The expected tokens are those that Lucene's `StandardAnalyzer` gives.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn tokens(text: &str) -> Vec<(String, u32, Range<usize>)> {
    let mut tokens = Vec::new();
    let positions = analyze(text, &mut String::new(), |token| {
        tokens.push((token.text.to_owned(), token.position, token.offsets));
    });
    assert_eq!(positions as usize, tokens.len());
    tokens
}

fn assert_terms(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let terms: Vec<_> = tokens(text).into_iter().map(|(term, ..)| term).collect();
        assert_eq!(terms.join("|"), *expected, "{text}");
    }
}

#[test]
fn tokens_have_positions_and_byte_offsets() {
    assert_eq!(tokens("Été, 2 Ferns!"), [("été".into(), 0, 0..5), ("2".into(), 1, 7..8), ("ferns".into(), 2, 9..14)]);
    assert_eq!(tokens(" -- "), []);
}

#[test]
fn punctuation_joins_letters_to_letters_and_digits_to_digits() {
    assert_terms(&[
        ("can't U.S.A. a:b a’b", "can't|u.s.a|a:b|a’b"),
        ("1,000.5 1;2 3'4 ٣٫٤", "1,000.5|1;2|3'4|٣٫٤"),
        ("a.1 1.a a'1 a-b a,b 1:2 a..b", "a|1|1|a|a|1|a|b|a|b|1|2|a|b"),
        ("a_b _ __a a__ _1 a._b 1_.2", "a_b|__a|a__|_1|a|_b|1_|2"),
        ("א\"ב א'", "א\"ב|א'"),
    ]);
}

#[test]
fn marks_stay_with_their_letter_and_symbols_are_dropped() {
    assert_terms(&[("a\u{ad}b e\u{301} \u{301}a a\u{200b}b", "a\u{ad}b|e\u{301}|a|a|b"), ("x² ½ ① ✓ → #", "x")]);
}

#[test]
fn case_is_lowered_one_character_at_a_time() {
    assert_terms(&[("İI ΟΔΟΣ ẞ ǅ Ⅷ ＡＢ１", "ii|οδοσ|ß|ǆ|ⅷ|ａｂ１")]);
}

#[test]
fn scripts_without_spaces_split_by_character_or_by_run() {
    assert_terms(&[
        ("東京タワー ひらがな", "東|京|タワー|ひ|ら|が|な"),
        ("한국어 abc한국 abcタワー", "한국어|abc한국|abc|タワー"),
        ("ภาษาไทย abcไทย ไทย123 ខ្មែរ", "ภาษาไทย|abc|ไทย|ไทย|123|ខ្មែរ"),
    ]);
}

#[test]
fn each_emoji_is_one_token() {
    assert_terms(&[
        ("😀😀 👍🏽 a©b ★", "😀|😀|👍🏽|a|©|b|★"),
        ("👩\u{200d}👩\u{200d}👧", "👩\u{200d}👩\u{200d}👧"),
        ("🇳🇴🇸🇪🇺", "🇳🇴|🇸🇪"),
        ("#\u{fe0f}\u{20e3} *\u{20e3}", "#\u{fe0f}\u{20e3}|*\u{20e3}"),
        ("☺\u{fe0f} ☺\u{fe0e}", "☺\u{fe0f}|☺"),
    ]);
}

#[test]
fn long_words_are_split_at_255_utf16_units() {
    for (text, expected) in [
        ("a".repeat(600), vec![255, 255, 90]),
        ("a".repeat(254) + ".b", vec![254, 1]),
        ("ก".repeat(300), vec![255, 45]),
        ("𝐀".repeat(200), vec![127, 73]),
        ("_".repeat(3000) + "a", vec![255]),
    ] {
        let lengths: Vec<_> = tokens(&text).iter().map(|(term, ..)| term.chars().count()).collect();
        assert_eq!(lengths, expected, "{text:.5}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn the_ascii_shortcut_finds_what_the_scanner_does(text in "[aZ1_.,:;'\" #*é東ก😀\u{301}\u{200d}\u{20e3}-]{0,16}") {
        let (mut scanned, mut at) = (Vec::new(), 0);
        while at < text.len() {
            match scan(&text[at..], MAX_TOKEN_LENGTH) {
                Scanned::Token(length) => {
                    scanned.push((text[at..at + length].to_lowercase(), scanned.len() as u32, at..at + length));
                    at += length;
                }
                Scanned::Skip(length) => at += length,
            }
        }
        prop_assert_eq!(tokens(&text), scanned);
    }
}
