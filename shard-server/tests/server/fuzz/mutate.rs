use fastrand::Rng;
use serde_json::{Value, json};

const PIECES: [&str; 40] = [
    "",
    " ",
    "\"",
    "\\",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "*",
    "?",
    "~",
    "^",
    ":",
    "/",
    "||",
    "+",
    "-",
    ".",
    ",",
    "'",
    "%",
    "$",
    "\0",
    "\n",
    "é",
    "ß",
    "İ",
    "漢",
    "😀",
    " AND ",
    " TO ",
    "now",
    "-1",
    "0",
    "1e308",
    "99999999999999999999",
    "yyyy",
    "{9999}",
];

fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

pub fn text(random: &mut Rng, original: &str) -> String {
    let mut pieces: Vec<String> = original.chars().map(String::from).collect();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=pieces.len());
        let end = pieces.len().min(start + random.usize(..4));
        let new = match random.u8(..8) {
            0 => pieces[start..end].concat().repeat(random.usize(2..40)),
            1 => random.alphabetic().to_string(),
            _ => (*pick(random, &PIECES)).to_owned(),
        };
        pieces.splice(start..end, [new]);
    }
    pieces.concat()
}

pub fn bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let (end, length) = (bytes.len().min(start + random.usize(..3)), random.usize(..12));
        let new = match random.u8(..4) {
            0 => vec![0xff; length],
            1 => vec![0; length],
            _ => (start..end).map(|_| random.u8(..)).collect(),
        };
        bytes.splice(start..end, new);
    }
}

fn extreme(random: &mut Rng) -> Value {
    let extremes = json!([
        null,
        true,
        false,
        0,
        -1,
        1,
        2,
        0.5,
        -0.0,
        1e-300,
        1e308,
        -1e308,
        65_536,
        i32::MAX,
        u32::MAX,
        i64::MAX,
        i64::MIN,
        u64::MAX,
        "",
        "*",
        "NaN",
        "Infinity",
        "0s",
        "9999999999d",
        "now+99999999999y",
        "-1",
        [],
        {},
        [[]],
        [null],
    ]);
    pick(random, extremes.as_array().unwrap()).clone()
}

/// A node of the tree, each about as likely as any other.
fn node<'a>(random: &mut Rng, json: &'a mut Value) -> &'a mut Value {
    fn size(json: &Value) -> usize {
        let inner =
            json.as_array().into_iter().flatten().chain(json.as_object().into_iter().flat_map(|it| it.values()));
        1 + inner.map(size).sum::<usize>()
    }
    fn nth(json: &mut Value, mut number: usize) -> &mut Value {
        if number == 0 {
            return json;
        }
        number -= 1;
        let children: Vec<&mut Value> = match json {
            Value::Array(items) => items.iter_mut().collect(),
            other => other.as_object_mut().unwrap().values_mut().collect(),
        };
        for child in children {
            match number.checked_sub(size(child)) {
                Some(rest) => number = rest,
                None => return nth(child, number),
            }
        }
        unreachable!()
    }
    nth(json, random.usize(..size(json)))
}

/// One of the samples with a few changes, which may bring in parts of the others.
pub fn json(random: &mut Rng, samples: &[Value], words: &[&str]) -> Value {
    let mut json = pick(random, samples).clone();
    for _ in 0..random.usize(1..4) {
        let mut donor = pick(random, samples).clone();
        let graft = node(random, &mut donor).take();
        match (node(random, &mut json), random.u8(..6)) {
            (Value::Object(members), 0) if !members.is_empty() => {
                let key = members.keys().nth(random.usize(..members.len())).unwrap().clone();
                let moved = members.shift_remove(&key).filter(|_| random.bool());
                members.extend(moved.map(|value| ((*pick(random, words)).to_owned(), value)));
            }
            (Value::Object(members), 1..4) => members.extend(graft.as_object().cloned().unwrap_or_default()),
            (Value::Array(items), 0..4) => items.push(graft),
            (Value::String(string), 0..2) => *string = text(random, string),
            (Value::String(string), 2..4) => *string = (*pick(random, words)).to_owned(),
            (any, 4) => *any = graft,
            (any, _) => *any = extreme(random),
        }
    }
    json
}
