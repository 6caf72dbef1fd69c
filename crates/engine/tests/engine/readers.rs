//! The ways of skipping through a segment, each against reading all of it.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use serde_json::json;
use skerry_engine::{BLOCK_DOCS, BOUNDS_BLOCK_DOCS, DocId, END, FieldReader, Postings, Snapshot, length_of_norm};
use skerry_model::mapping::Mapping;

use crate::checks::Checker;
use crate::history::{Primary, random_source};

/// One merged segment, with lists of many blocks and of exactly one or two.
static SHARD: LazyLock<(Arc<Snapshot>, Arc<Mapping>)> = LazyLock::new(|| {
    let (mut primary, mut rng) = (Primary::new(), Rng::with_seed(7));
    for id in 0..1500 {
        let mut source = random_source(&mut rng);
        if id % 5 == 0 && id / 5 < 2 * BLOCK_DOCS {
            let one_block = if id / 5 < BLOCK_DOCS { "one" } else { "" };
            source["text"] = json!(format!("{one_block} {}", "two ".repeat(1 << rng.u8(..10))));
        }
        source["rising"] = json!(id + 1000);
        primary.index(id, &source);
        if id % 75 == 74 {
            primary.refresh();
        }
    }
    let snapshot = primary.merge_all();
    assert_eq!(snapshot.segments().len(), 1);
    Checker::default().check(&snapshot, &primary.history);
    (snapshot, primary.history.schema.mapping)
});

fn field(path: &str) -> &'static FieldReader {
    SHARD.0.segments()[0].field(SHARD.1.field(path).unwrap().id).unwrap().unwrap()
}

fn lists() -> impl Iterator<Item = (&'static FieldReader, Postings<'static>)> {
    let terms = ["w0", "w1", "w7", "one", "two"].map(|term| ("text", term));
    let terms = terms.into_iter().chain([("counted", "w0"), ("bare", "w0"), ("tag", "")]);
    terms.map(|(path, term)| (field(path), field(path).term(term.as_bytes()).unwrap().postings()))
}

fn current(postings: &mut Postings) -> (DocId, u32, Vec<u32>) {
    let mut positions = Vec::new();
    postings.positions(&mut positions);
    (postings.doc(), postings.freq(), positions)
}

fn read_all(mut postings: Postings) -> Vec<(DocId, u32, Vec<u32>)> {
    (0..postings.doc_freq()).map(|_| (current(&mut postings), postings.advance()).0).collect()
}

#[test]
fn seeking_finds_what_stepping_does() {
    let mut rng = Rng::with_seed(1);
    for (_, start) in lists() {
        let all = read_all(start.clone());
        for stride in [2, 9, 60, 400, 1400, 3000].repeat(4) {
            let (mut postings, mut target) = (start.clone(), 0);
            while postings.doc() != END {
                target += rng.u32(..stride);
                let (block, expected) = (postings.block_of(target), all.iter().find(|(doc, ..)| *doc >= target));
                assert_eq!(postings.seek(target), expected.map_or(END, |&(doc, ..)| doc));
                assert_eq!(postings.block(), block);
                if expected.is_some() && rng.bool() {
                    assert_eq!(Some(&current(&mut postings)), expected);
                }
            }
            assert_eq!((postings.advance(), postings.seek(END), postings.docs()), (END, END, &[][..]));
        }
    }
}

#[test]
fn a_blocks_bound_is_its_best_score_whatever_the_average_length() {
    for (reader, postings) in lists() {
        for average in [0.5, 4.0, 300.0] {
            let score = |freq: u32, norm: u8| {
                let freq = freq.min(255) as f32;
                freq / (freq + 1.2 * (0.25 + 0.75 * length_of_norm(norm) as f32 / average))
            };
            let norm = |doc| reader.norms().map_or(1, |norms| norms.get(doc));
            let (all, mut best) = (read_all(postings.clone()), 0.0);
            for (block, docs) in all.chunks(BLOCK_DOCS).enumerate() {
                let expected = docs.iter().map(|&(doc, freq, _)| score(freq, norm(doc))).fold(0.0, f32::max);
                assert_eq!(postings.block_max_score(block, score), expected);
                assert_eq!(postings.block_last_doc(block), docs[docs.len() - 1].0);
                best = expected.max(best);
            }
            assert_eq!(postings.max_score(score), best);
        }
    }
}

#[test]
fn ranges_and_bounds_agree_with_each_documents_values() {
    let (mut rng, max_doc, mut found) = (Rng::with_seed(2), SHARD.0.segments()[0].max_doc(), Vec::new());
    for column in ["number", "rising", "tag", "new3.keyword"].map(|path| field(path).column().unwrap()) {
        for doc in 0..max_doc {
            assert!(column.values_of(doc).all(|value| column.block_bounds(doc / BOUNDS_BLOCK_DOCS).contains(&value)));
            assert_eq!(column.first(doc), column.values_of(doc).min());
            let next = (doc..max_doc).find(|&doc| column.docs().contains(doc));
            assert_eq!(column.docs().next_from(doc), next.unwrap_or(END));
        }
        for _ in 0..60 {
            let mut value = || rng.u64(column.min().saturating_sub(40)..column.max() + 40);
            let (values, docs) = (value()..=value(), rng.u32(..max_doc)..rng.u32(..max_doc + 300));
            column.docs_in_range(values.clone(), docs.clone(), &mut found);
            let matches = |&doc: &DocId| doc < max_doc && column.values_of(doc).any(|value| values.contains(&value));
            assert_eq!(found, docs.filter(matches).collect::<Vec<_>>());
        }
    }
    let rising = field("rising").column().unwrap();
    let block: Vec<u64> = (512..1024).filter_map(|doc| rising.first(doc)).collect();
    assert_eq!(rising.block_bounds(1), block[0]..=block[block.len() - 1]);
}

#[test]
fn term_ranges_take_any_bounds() {
    let (mut rng, reader) = (Rng::with_seed(3), field("text"));
    let all: Vec<_> = (0..reader.term_count()).map(|ordinal| reader.term_of_ordinal(ordinal).unwrap()).collect();
    for _ in 0..300 {
        let mut bound = || -> Bound<&[u8]> {
            let term = *rng.choice(&[&all[rng.clone().usize(..all.len())][..], b"", b"w5x", b"w50", b"z"]).unwrap();
            [Included(term), Excluded(term), Unbounded][rng.usize(..3)]
        };
        let (lower, upper) = (bound(), bound());
        let expected: Vec<_> =
            all.iter().filter(|term| RangeBounds::<[u8]>::contains(&(lower, upper), &term[..])).cloned().collect();
        let mut cursor = reader.terms(lower, upper);
        let found: Vec<_> = std::iter::from_fn(|| cursor.advance().map(|_| cursor.key().to_vec())).collect();
        assert_eq!(found, expected, "{lower:?} to {upper:?}");
        let ordinals = reader.ordinals(lower, upper);
        assert_eq!(all[ordinals.start as usize..ordinals.end as usize], expected);
    }
}

#[test]
fn a_dictionary_finds_and_leaps_to_what_a_sorted_list_does() {
    let (mut primary, mut rng) = (Primary::new(), Rng::with_seed(4));
    let mut word = || {
        let stem = ["", "", "ab", "a long stem that many terms share/"][rng.usize(..4)];
        let length = [rng.usize(..5), rng.usize(..40)][usize::from(rng.u8(..8) == 0)];
        stem.chars().chain((0..length).map(|_| ['\0', 'a', 'b', 'é'][rng.usize(..4)])).collect::<String>()
    };
    let mut all = Vec::from_iter((0..1200).map(|_| word()));
    primary.index(0, &json!({"tag": all}));
    all.sort();
    all.dedup();
    let snapshot = primary.refresh();
    let reader =
        snapshot.segments()[0].field(primary.history.schema.mapping.field("tag").unwrap().id).unwrap().unwrap();
    for leaps in [3, 30, 300].repeat(5) {
        let mut targets = Vec::from_iter((0..leaps).map(|_| word()));
        targets.sort();
        let (mut cursor, mut ordinals) = (reader.terms(Unbounded, Unbounded), Vec::new());
        for target in &targets {
            let (place, bytes) = (all.partition_point(|term| term < target), target.as_bytes());
            assert_eq!(reader.term(bytes).is_some(), all.get(place) == Some(target), "{target:?}");
            assert_eq!(reader.ordinals(Included(bytes), Unbounded).start, place as u64, "{target:?}");
            if cursor.key() < bytes {
                let found = cursor.seek(bytes).map(|_| cursor.key());
                assert_eq!(found, all.get(place).map(String::as_bytes), "{target:?}");
            }
            ordinals.extend((place < all.len()).then_some(place as u64));
        }
        let mut expected = ordinals.iter().map(|&ordinal| all[ordinal as usize].as_bytes());
        reader.terms_of_ordinals(&ordinals, |term| assert_eq!(Some(term), expected.next())).unwrap();
        assert_eq!(expected.next(), None);
    }
}
