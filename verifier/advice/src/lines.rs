//! What the PTX machine's counts say of single source lines.

use kassay_base::wording::{percent, significant};
use kassay_bundle::LineCounts;

/// The worst few of each kind are the ones to look at.
const MOST_SHOWN: usize = 4;

/// Each row has a label and its text.
pub fn rows(lines: &[LineCounts]) -> Vec<(&'static str, String)> {
    let worst = |of: fn(&LineCounts) -> [u64; 2]| {
        // Under twice the least is what a ragged edge or an odd alignment costs.
        let mut wasteful: Vec<_> = lines
            .iter()
            .map(|it| (&it.line, of(it)))
            .filter(|(_, [used, least])| *least > 0 && used / 2 >= *least)
            .collect();
        wasteful.sort_by_key(|(_, [used, least])| std::cmp::Reverse(used - least));
        wasteful
            .into_iter()
            .take(MOST_SHOWN)
            .map(|(line, [used, least])| (line, significant(used as f64 / least as f64, 2)))
    };
    let sectors = worst(|it| it.sectors).map(|(line, times)| {
        ("coalescing", format!("{line} moves {times}x the memory that it needs: give neighbouring threads neighbouring elements"))
    });
    let conflicts = worst(|it| it.wavefronts)
        .map(|(line, times)| ("conflicts", format!("{line} takes {times}x the passes over shared memory's banks: pad or swizzle the array")));
    let biased = lines
        .iter()
        .filter(|it| crate::decisions::is_biased(it.branches))
        .take(MOST_SHOWN)
        .map(|it| {
            let [taken, not] = it.branches.map(|count| count as f64);
            (
                "branch",
                format!(
                    "{} splits warps, with {} of their threads going one way",
                    it.line,
                    percent(taken.max(not) / (taken + not))
                ),
            )
        });
    sectors.chain(conflicts).chain(biased).collect()
}
