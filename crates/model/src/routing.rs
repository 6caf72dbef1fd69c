//! Which shard a document belongs to.

/// Elasticsearch's routing hash: murmur3 of the routing value, or else the id, as UTF-16LE.
pub fn routing_hash(routing: &str) -> i32 {
    let bytes: Vec<u8> = routing.encode_utf16().flat_map(u16::to_le_bytes).collect();
    murmurhash32::murmurhash3_with_seed::<0>(&bytes) as i32
}

/// The `number_of_routing_shards` that Elasticsearch gives an index created with this many shards.
pub fn default_routing_shards(shards: u32) -> u32 {
    let log2_ceiling = shards.next_power_of_two().ilog2();
    shards << 10u32.saturating_sub(log2_ceiling).max(1)
}

/// The shard that holds a hash. At an index's original count this is Elasticsearch's placement; at any other it
/// is still even, and since shards are ranges of one key, each new shard overlaps few old ones.
pub fn shard_of(hash: i32, routing_shards: u32, shards: u32) -> u32 {
    let slots = u128::from(routing_shards);
    let slot = i64::from(hash).rem_euclid(i64::from(routing_shards)) as u128;
    let within_slot = u128::from(hash as u32) / slots * slots;
    (((slot << 32) + within_slot) * u128::from(shards) / (slots << 32)) as u32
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
                assert_eq!(shard_of(hash, slots, shards), theirs, "{hash} among {shards}");
            }
        }
    }

    #[test]
    fn any_other_count_is_even() {
        let mut counts = [0; 7];
        for n in 0..70_000 {
            counts[shard_of(routing_hash(&n.to_string()), default_routing_shards(3), 7) as usize] += 1;
        }
        assert!(counts.iter().all(|count| (9_600..10_400).contains(count)), "{counts:?}");
    }

    #[test]
    fn the_hash_is_murmur3_of_utf16() {
        assert_eq!(routing_hash("hello") as u32, 0xd7c3_1989);
    }
}
