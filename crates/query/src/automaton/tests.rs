use fastrand::Rng;

use super::*;

fn random_expression(rng: &mut Rng, depth: usize) -> String {
    let mut inner = || random_expression(&mut rng.fork(), depth - 1);
    if depth == 0 {
        return ["a", "b", "é", ".", "[ab]", "[^a]", "[b-é]"][rng.usize(..7)].to_owned();
    }
    let (first, second) = (inner(), inner());
    match rng.u8(..4) {
        0 => format!("({first}|{second})"),
        1 => format!("({first}){}", ["*", "+", "?", "{2}", "{1,2}", "{2,}"][rng.usize(..6)]),
        _ => format!("{first}{second}"),
    }
}

#[test]
fn random_expressions_accept_what_a_regex_library_does() {
    let mut rng = Rng::with_seed(0);
    for _ in 0..100 {
        let texts = [(); 2].map(|()| random_expression(&mut rng, 3));
        let [first, second] = texts.each_ref().map(|text| regex::Regex::new(&format!("^(?:{text})$")).unwrap());
        let difference = Pattern::regexp(&format!("({})&~({})", texts[0], texts[1])).unwrap();
        for _ in 0..100 {
            let term: String = (0..rng.usize(..6)).map(|_| ['a', 'b', 'é', '日'][rng.usize(..4)]).collect();
            let expected = first.is_match(&term) && !second.is_match(&term);
            assert_eq!(difference.matches(term.as_bytes()), expected, "{term} in {texts:?}");
        }
    }
}

#[test]
fn lucenes_own_operators_work() {
    for (expression, accepted, rejected) in [
        ("x<8-120>", &["x8", "x099", "x120"][..], &["x7", "x121", "x"][..]),
        ("<01-10>", &["01", "10"], &["1", "11", "001"]),
        ("a@z", &["az", "aéz"], &["a"]),
        ("\"a.\"\\d|#", &["a.1"], &["ab1", ""]),
        ("^a$", &["^a$"], &["a"]),
    ] {
        let pattern = Pattern::regexp(expression).unwrap();
        assert!(accepted.iter().all(|term| pattern.matches(term.as_bytes())), "{expression}");
        assert!(!rejected.iter().any(|term| pattern.matches(term.as_bytes())), "{expression}");
    }
}

#[test]
fn a_malformed_or_enormous_expression_is_refused() {
    for expression in
        ["(a", "a)", "[a", "a{2", "a|", "[z-a]", "<1>", "a{999999999}", &"(".repeat(999), &"a?".repeat(5000)]
    {
        assert!(Pattern::regexp(expression).is_err(), "{expression:.20}");
    }
}
