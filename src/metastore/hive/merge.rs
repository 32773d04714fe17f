//! Lays a statement's changes over properties that another engine may have changed meanwhile, and keeps statistics from
//! outliving their rows.

use crate::Properties;

/// While it says so, Hive answers `count(*)`, `min` and `max` from the statistics, and reads no file.
const ACCURATE: &str = "COLUMN_STATS_ACCURATE";
const COUNTS: [&str; 5] = ["numFiles", "numFilesErasureCoded", "numRows", "rawDataSize", "totalSize"];
const SPARK_STATISTICS: &str = "spark.sql.statistics.";

/// Makes in `stored` the changes that lead from `old` to `new`.
pub(super) fn properties(stored: &mut Properties, old: &Properties, new: &Properties) {
    stored.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    stored.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
}

pub(super) fn is_statistic(key: &str) -> bool {
    key == ACCURATE || COUNTS.contains(&key) || key.starts_with(SPARK_STATISTICS)
}

/// The number of files and of their bytes, if the statistics are marked as accurate.
pub(super) fn accurate_sizes(parameters: &Properties) -> Option<(usize, u64)> {
    parameters.get(ACCURATE)?;
    Some((parameters.get("numFiles")?.parse().ok()?, parameters.get("totalSize")?.parse().ok()?))
}

/// For rows that may not be those that were counted.
pub(super) fn doubt_statistics(parameters: &mut Properties) {
    parameters.retain(|key, _| key != ACCURATE && key != "numRows");
    forget_unkept_statistics(parameters);
}

/// For rows that have changed: removes the statistics that combdb does not keep up.
pub(super) fn forget_unkept_statistics(parameters: &mut Properties) {
    parameters.retain(|key, value| match key.as_str() {
        ACCURATE => !value.contains("COLUMN_STATS"),
        other => other != "rawDataSize" && !other.starts_with(SPARK_STATISTICS),
    });
}

/// A new table or partition without files is often filled by hand, which the metastore would not notice.
pub(super) fn doubt_if_empty(parameters: &mut Properties) {
    if parameters.get("numFiles").is_none_or(|count| count == "0") {
        doubt_statistics(parameters);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn our_changes_win_and_theirs_stay([old, ours, theirs] in prop::array::uniform3(btree_map("[a-e]", "[01]", 0..5))) {
            let mut merged = theirs.clone();
            properties(&mut merged, &old, &ours);
            for key in ["a", "b", "c", "d", "e"] {
                let winner = if ours.get(key) == old.get(key) { &theirs } else { &ours };
                prop_assert_eq!(merged.get(key), winner.get(key));
            }
        }
    }
}
