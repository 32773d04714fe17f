//! Finds the cheapest tree of joins. Among few parts it tries every tree. While there are more, it joins the two whose
//! result is smallest.

/// One bit for each input.
pub(super) type Inputs = u64;

const MOST_PARTS_TRIED_IN_FULL: usize = 9;

/// The costs of a row that is put into a table, that probes one, and that a join yields.
const BUILD: f64 = 3.0;
const PROBE: f64 = 1.0;
const YIELD: f64 = 1.0;
/// Estimates are too rough to choose a cross product on.
const CROSS_PRODUCT: f64 = 1e4;

pub(super) enum Tree {
    Input(usize),
    /// With the rows that it is thought to yield.
    Join(Box<[Tree; 2]>, f64),
}

#[derive(Clone, Copy)]
struct Part {
    inputs: Inputs,
    rows: f64,
}

/// `share` tells of two sets of inputs whether an equality joins them, and the share of their pairs that match.
pub(super) fn cheapest(rows: &[f64], share: impl Fn(Inputs, Inputs) -> (bool, f64)) -> Option<Tree> {
    let leaf = |(number, &rows): (usize, &f64)| (Part { inputs: 1 << number, rows }, Some(Tree::Input(number)));
    let (mut parts, mut trees): (Vec<_>, Vec<_>) = rows.iter().enumerate().map(leaf).unzip();
    let joined = |left: Part, right: Part| {
        let (has_key, share) = share(left.inputs, right.inputs);
        (has_key, Part { inputs: left.inputs | right.inputs, rows: (left.rows * right.rows * share).clamp(1.0, 1e100) })
    };
    // The result of each pair stays the same until one of them is joined.
    let mut pairs = std::collections::HashMap::new();
    while parts.len() > MOST_PARTS_TRIED_IN_FULL {
        let all = (0..parts.len()).flat_map(|right| (0..right).map(move |left| (left, right)));
        let result = |(left, right): (usize, usize)| {
            let known = pairs.entry((parts[left].inputs, parts[right].inputs));
            (*known.or_insert_with(|| joined(parts[left], parts[right])), left, right)
        };
        let ((_, part), left, right) =
            all.map(result).min_by(|(a, ..), (b, ..)| b.0.cmp(&a.0).then(a.1.rows.total_cmp(&b.1.rows)))?;
        trees[left] = Some(Tree::Join(Box::new([trees[left].take()?, trees.remove(right)?]), part.rows));
        parts[left] = part;
        parts.remove(right);
    }

    // For each set of the parts: its result, what that costs, and the set that is its left side.
    let mut best = vec![(Part { inputs: 0, rows: 1.0 }, 0.0, 0_usize); 1 << parts.len()];
    let mut neighbours = vec![0_usize; best.len()];
    for set in 1..best.len() {
        let (first, rest) = (set.trailing_zeros() as usize, set & (set - 1));
        if rest == 0 {
            best[set].0 = parts[first];
            let is_linked = |other: &usize| *other != first && share(parts[first].inputs, parts[*other].inputs).0;
            neighbours[set] = (0..parts.len()).filter(is_linked).map(|other| 1 << other).sum();
            continue;
        }
        neighbours[set] = neighbours[rest] | neighbours[1 << first];
        let (mut right, mut cheapest) = (rest, (f64::INFINITY, 1 << first));
        while right > 0 {
            let ((a, a_cost, _), (b, b_cost, _)) = (best[set ^ right], best[right]);
            let is_cross = neighbours[right] & (set ^ right) == 0;
            let own = if is_cross {
                CROSS_PRODUCT * a.rows * b.rows
            } else {
                BUILD * a.rows.min(b.rows) + PROBE * a.rows.max(b.rows)
            };
            if a_cost + b_cost + own < cheapest.0 {
                cheapest = (a_cost + b_cost + own, set ^ right);
            }
            right = (right - 1) & rest;
        }
        let (_, part) = joined(best[cheapest.1].0, best[set ^ cheapest.1].0);
        best[set] = (part, cheapest.0 + YIELD * part.rows, cheapest.1);
    }
    tree_of(best.len() - 1, &best, &mut trees)
}

fn tree_of(set: usize, best: &[(Part, f64, usize)], trees: &mut [Option<Tree>]) -> Option<Tree> {
    if set.is_power_of_two() {
        return trees[set.ilog2() as usize].take();
    }
    let (part, _, left) = best[set];
    Some(Tree::Join(Box::new([tree_of(left, best, trees)?, tree_of(set ^ left, best, trees)?]), part.rows))
}
