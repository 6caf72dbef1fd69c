//! Which shard a document belongs to.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Elasticsearch's routing hash: murmur3 of the routing value, or else the id, as UTF-16LE.
pub fn routing_hash(routing: &str) -> i32 {
    let hash = |units: &[[u8; 2]]| murmurhash32::murmurhash3_with_seed::<0>(units.as_flattened()) as i32;
    // Every write is hashed, and most ids are short enough to need no allocation.
    let mut units = [[0; 2]; 64];
    if routing.len() > units.len() || !routing.is_ascii() {
        return hash(&routing.encode_utf16().map(u16::to_le_bytes).collect::<Vec<_>>());
    }
    units.iter_mut().zip(routing.bytes()).for_each(|(unit, byte)| unit[0] = byte);
    hash(&units[..routing.len()])
}

/// The `number_of_routing_shards` that Elasticsearch gives an index created with this many shards.
pub fn default_routing_shards(shards: u32) -> u32 {
    let log2_ceiling = shards.next_power_of_two().ilog2();
    shards << 10u32.saturating_sub(log2_ceiling).max(1)
}

/// How routing hashes are divided among shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Division {
    /// Fixed when the index is created.
    pub routing_shards: u32,
    pub shards: u32,
}

impl Division {
    /// At an index's original count this is Elasticsearch's placement; at any other it is still even.
    pub fn shard_of_hash(self, hash: i32) -> u32 {
        let slots = u128::from(self.routing_shards);
        let slot = i64::from(hash).rem_euclid(i64::from(self.routing_shards)) as u128;
        let within_slot = u128::from(hash as u32) / slots * slots;
        (((slot << 32) + within_slot) * u128::from(self.shards) / (slots << 32)) as u32
    }

    pub fn shard_of(self, routing: &str) -> u32 {
        if self.shards == 1 { 0 } else { self.shard_of_hash(routing_hash(routing)) }
    }

    /// The shards here that may share a document with one shard of another division. With equal routing shards,
    /// both cut one key into ranges, so there are few.
    pub fn overlapping(self, other: Self, shard: u32) -> Range<u32> {
        if self.routing_shards != other.routing_shards {
            return 0..self.shards;
        }
        shard * self.shards / other.shards..((shard + 1) * self.shards).div_ceil(other.shards)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_original_count_places_documents_as_elasticsearch_does() {
        for shards in [1, 2, 3, 5, 7, 16, 1000] {
            let slots = default_routing_shards(shards);
            for hash in (0..2000).map(|n| routing_hash(&format!("doc-{n}"))) {
                let theirs = hash.rem_euclid(slots as i32) as u32 / (slots / shards);
                assert_eq!(
                    Division { routing_shards: slots, shards }.shard_of_hash(hash),
                    theirs,
                    "{hash} among {shards}"
                );
            }
        }
    }

    #[test]
    fn any_other_count_is_even() {
        let mut counts = [0; 7];
        for n in 0..70_000 {
            counts[Division { routing_shards: default_routing_shards(3), shards: 7 }.shard_of(&n.to_string())
                as usize] += 1;
        }
        assert!(counts.iter().all(|count| (9_600..10_400).contains(count)), "{counts:?}");
    }

    #[test]
    fn a_document_moves_only_between_shards_that_overlap() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let routing_shards = default_routing_shards(rng.u32(1..40));
            let [old, new] = [(); 2].map(|()| Division { routing_shards, shards: rng.u32(1..40) });
            let hash = rng.i32(..);
            let sources = old.overlapping(new, new.shard_of_hash(hash));
            assert!(sources.contains(&old.shard_of_hash(hash)), "{hash} from {old:?} to {new:?}");
            assert!(sources.len() as u32 <= old.shards.div_ceil(new.shards) + 1, "{old:?} to {new:?}");
        }
    }

    #[test]
    fn the_hash_is_murmur3_of_utf16() {
        assert_eq!(routing_hash("hello") as u32, 0xd7c3_1989);
    }
}
