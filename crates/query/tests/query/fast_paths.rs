//! Every way of asking for matches gives what brute force does.

use fastrand::Rng;
use serde_json::{Value, json};
use skerry_dsl::Query;
use skerry_query::{Batch, Doc, DocAddress, Interrupt, MAX_WINDOW, Matches, NO_FLOOR, NO_MATCH, Pattern, Plan, Window};

use crate::model::{Document, Model, properties};
use crate::shard::Shard;

/// Each segment's documents, and whether some are nested or deleted. The first spans several windows.
const SEGMENTS: [(usize, bool); 3] = [(5000, false), (1200, true), (40, false)];

type Hits = Vec<(Doc, f32)>;

/// Also returns every document, and whether it is live.
fn random_shard(rng: &mut Rng) -> (Shard, Vec<Document>, Vec<bool>) {
    let (mut shard, mut documents, mut is_live) = (Shard::new(&json!({}), properties()), Vec::new(), Vec::new());
    for (count, is_mixed) in SEGMENTS {
        let ids = documents.len()..documents.len() + count;
        for id in ids.clone() {
            documents.push(Document::random(rng, id, is_mixed));
            is_live.push(!is_mixed || rng.u8(..4) > 0);
            shard.index(id, &documents[id].source());
        }
        shard.refresh();
        ids.filter(|&id| !is_live[id]).for_each(|id| shard.delete(id));
    }
    shard.refresh();
    (shard, documents, is_live)
}

#[test]
fn random_queries_match_and_score_as_brute_force_does() {
    let seeds = std::env::var("SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    let (shard, documents, is_live) = random_shard(&mut Rng::with_seed(0));
    for seed in 0..seeds {
        let mut model = Model { documents: &documents, rng: Rng::with_seed(seed) };
        let (query, scores) = model.query(1 + usize::from(seed % 3 == 0));
        let expected: Vec<_> =
            (0..).zip(scores).filter_map(|(id, score)| Some((id, score.filter(|_| is_live[id])?))).collect();
        let found = shard.search(&query).unwrap();
        assert!(found.iter().map(|hit| hit.0).eq(expected.iter().map(|hit| hit.0)), "seed {seed}: {query}");
        for ((id, score), (_, wanted)) in found.into_iter().zip(expected) {
            assert!(
                (f64::from(score) - wanted).abs() <= 1e-5 * wanted,
                "seed {seed}, {id}: {score} for {wanted} in {query}"
            );
        }
        check_fast_paths(&shard, &query, &mut model.rng);
    }
}

#[test]
fn loose_phrases_and_expanded_words_prune_without_losing_hits() {
    let (shard, ..) = random_shard(&mut Rng::with_seed(1));
    for query in [
        json!({"match_phrase": {"text0": {"query": "w0 w1 w0", "slop": 3}}}),
        json!({"match_phrase_prefix": {"text0": "w0 w1"}}),
        json!({"match": {"text0": {"query": "w12 w3", "fuzziness": 1}}}),
        json!({"multi_match": {"query": "w1 w7", "type": "cross_fields", "tie_breaker": 0.1, "fields": ["text*"]}}),
        json!({"terms_set": {"text0": {"terms": ["w0", "w1", "w2"], "minimum_should_match_field": "number"}}}),
        json!({"function_score": {"query": {"match": {"text0": "w2"}}, "gauss": {"time": {"origin": 4500, "scale": 900}}}}),
        json!({"function_score": {"query": {"match": {"text0": "w2 w9"}}, "field_value_factor": {"field": "time", "modifier": "log1p"}}}),
        json!({"function_score": {"query": {"match": {"text0": "w0 w5"}}, "score_mode": "avg", "boost_mode": "sum", "functions": [
            {"field_value_factor": {"field": "number", "missing": 200, "modifier": "sqrt"}, "weight": 0.01}, {"weight": 0.01}]}}),
        json!({"function_score": {"random_score": {"seed": 1}, "boost_mode": "sum", "min_score": 1.5}}),
    ] {
        assert!(!shard.search(&query).unwrap().is_empty(), "{query}");
        check_fast_paths(&shard, &query, &mut Rng::with_seed(0));
    }
}

#[test]
fn sorted_indexes_find_what_the_values_say() {
    // More rows than one sorted run holds: one for each document, and several for some.
    let (mut rng, long) = (Rng::with_seed(2), json!({"type": "long"}));
    let mut shard = Shard::new(&json!({}), json!({"one": long, "some": long}));
    let mut numbers = |count: usize| Vec::from_iter((0..count).map(|_| rng.i64(-40..40).pow(3)));
    let documents = Vec::from_iter((0..66_000).map(|id| [numbers(1), numbers(id % 4)]));
    documents.iter().enumerate().for_each(|(id, [one, some])| shard.index(id, &json!({"one": one, "some": some})));
    shard.refresh();
    for round in 0..12 {
        let (field, name, mut ends) = (round % 2, ["one", "some"][round % 2], numbers(2));
        ends.sort_unstable();
        let (query, holds): (_, &dyn Fn(&i64) -> bool) = match round % 3 {
            0 => (json!({"terms": {name: ends}}), &|number| ends.contains(number)),
            _ => (json!({"range": {name: {"gte": ends[0], "lte": ends[1]}}}), &|it| (ends[0]..=ends[1]).contains(it)),
        };
        let expected = (0..documents.len()).filter(|&id| documents[id][field].iter().any(holds));
        assert!(shard.search(&query).unwrap().iter().map(|hit| hit.0).eq(expected), "{query}");
        // Another end, so that the cache has not seen it.
        let onward = json!({"range": {name: {"gt": ends[1]}}});
        let (interrupt, beyond) =
            (Interrupt::default(), |values: &&[Vec<i64>; 2]| values[field].iter().any(|&it| it > ends[1]));
        let plan = Plan::new(&Query::parse(&onward).unwrap(), &shard.context(&interrupt), false).unwrap();
        assert_eq!(plan.count(0, u64::MAX).unwrap(), documents.iter().filter(beyond).count() as u64, "{onward}");
        let docs = Vec::from_iter((0..documents.len() as Doc).filter(|doc| doc % 3 == 0));
        let (below, mut scores) = (json!({"range": {name: {"lt": ends[0]}}}), Vec::new());
        let plan = Plan::new(&Query::parse(&below).unwrap(), &shard.context(&interrupt), false).unwrap();
        plan.matches(0).unwrap().unwrap().probe(&docs, &mut scores);
        let expected = docs.iter().map(|&doc| documents[doc as usize][field].iter().any(|&it| it < ends[0]));
        assert!(scores.iter().map(|&score| score != NO_MATCH).eq(expected), "{below}");
    }
}

fn edits(a: &str, b: &str) -> usize {
    let mut row = Vec::from_iter(0..=b.chars().count());
    for a in a.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, b) in b.chars().enumerate() {
            let least = (diagonal + usize::from(a != b)).min(row[at] + 1).min(row[at + 1] + 1);
            diagonal = std::mem::replace(&mut row[at + 1], least);
        }
    }
    row[row.len() - 1]
}

#[test]
fn leaping_through_a_dictionary_misses_no_term() {
    let (mut rng, mut shard) = (Rng::with_seed(3), Shard::new(&json!({}), json!({"tag": {"type": "keyword"}})));
    let mut word = || String::from_iter((0..rng.usize(1..7)).map(|_| ['a', 'b', 'c', 'z', 'é', '日'][rng.usize(..6)]));
    let words = Vec::from_iter((0..1500).map(|_| word()));
    words.iter().enumerate().for_each(|(id, word)| shard.index(id, &json!({"tag": word})));
    shard.refresh();
    let check = |query: Value, accepts: &dyn Fn(&str) -> bool| {
        let expected = (0..words.len()).filter(|&id| accepts(&words[id]));
        assert!(shard.search(&query).unwrap().iter().map(|hit| hit.0).eq(expected), "{query}");
    };
    for round in 0..24 {
        let (sought, most) = (word(), 1 + round % 2);
        let (prefix, rest) = sought.split_at(sought.char_indices().nth(round % 3).map_or(sought.len(), |(at, _)| at));
        let options = json!({"value": sought, "fuzziness": most, "prefix_length": round % 3, "transpositions": false, "rewrite": "constant_score"});
        check(json!({"fuzzy": {"tag": options}}), &|it| {
            it.strip_prefix(prefix).is_some_and(|it| edits(it, rest) <= most)
        });
        for expression in [format!(".*{prefix}"), format!("{prefix}.[b-é]+"), format!(".?[^a]({rest})?")] {
            let pattern = Pattern::regexp(&expression).unwrap();
            check(json!({"regexp": {"tag": expression}}), &|it| pattern.matches(it.as_bytes()));
        }
    }
}

fn drain(matches: Option<Matches>, mut floor: impl FnMut(&Hits) -> f32) -> Hits {
    let (mut hits, mut batch, Some(mut matches)) = (Hits::new(), Batch::default(), matches) else { return Hits::new() };
    while matches.next(floor(&hits), &mut batch) {
        hits.extend(batch.docs.iter().copied().zip(batch.scores.iter().copied()));
    }
    hits
}

fn best(hits: &Hits, count: usize) -> Hits {
    let mut best = hits.clone();
    best.sort_by(|a, b| b.1.total_cmp(&a.1));
    best.truncate(count);
    best
}

/// Compares each with reading every match in order, bit for bit.
fn check_fast_paths(shard: &Shard, json: &Value, rng: &mut Rng) {
    let (query, interrupt) = (Query::parse(json).unwrap(), Interrupt::default());
    let context = shard.context(&interrupt);
    let [plan, unscored] = [true, false].map(|needs_scores| Plan::new(&query, &context, needs_scores).unwrap());
    let mut total = 0;
    for (number, segment) in context.snapshot.segments().iter().enumerate() {
        let all = drain(plan.matches(number).unwrap(), |_| NO_FLOOR);
        total += all.len() as u64;
        let filtered = drain(unscored.matches(number).unwrap(), |_| NO_FLOOR);
        assert!(filtered.iter().map(|hit| hit.0).eq(all.iter().map(|hit| hit.0)), "without scores: {json}");
        assert_eq!(
            [&plan, &unscored].map(|plan| plan.count(number, u64::MAX).unwrap()),
            [all.len() as u64; 2],
            "{json}"
        );

        let size = [1, 10, 100][rng.usize(..3)];
        let pruned =
            drain(plan.matches(number).unwrap(), |hits| best(hits, size).get(size - 1).map_or(NO_FLOOR, |hit| hit.1));
        assert_eq!(best(&pruned, size), best(&all, size), "the best {size}: {json}");

        let Some(mut matches) = plan.matches(number).unwrap() else { continue };
        let score_of = |doc| all.binary_search_by_key(&doc, |hit| hit.0).map_or(NO_MATCH, |place| all[place].1);
        let (mut batch, mut scores) = (Batch::default(), Vec::new());
        for _ in 0..3 {
            let start = rng.u32(..segment.max_doc());
            let window = Window { start, end: segment.max_doc().min(start + rng.u32(1..=MAX_WINDOW)) };
            let floor = rng.choice(&all).map_or(NO_FLOOR, |hit| hit.1);
            matches.collect(window, floor, &mut batch);
            let expected = all.iter().filter(|(doc, score)| (window.start..window.end).contains(doc) && *score > floor);
            assert!(
                expected.map(|(doc, score)| (doc, score)).eq(batch.docs.iter().zip(&batch.scores)),
                "{window:?} over {floor}: {json}"
            );
        }
        let docs: Vec<_> = (0..segment.max_doc()).filter(|_| rng.u8(..20) == 0).collect();
        matches.probe(&docs, &mut scores);
        assert!(docs.iter().map(|&doc| score_of(doc)).eq(scores), "probed: {json}");
        if let Some(&(doc, score)) = rng.choice(&all) {
            let explanation = plan.explain(DocAddress { segment: number as u32, doc }).unwrap();
            assert_eq!((explanation.is_match, explanation.value), (true, score), "explained: {json}");
        }
    }
    assert!(plan.least_count() <= total, "{json}");
}
