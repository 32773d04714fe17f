//! Window frames that rows leave, or that count equal rows once.
//!
//! Subtracting a row that leaves cannot bring back the digits that it displaced, nor undo a NaN, and folding each
//! frame anew takes quadratic time. So each row's state is a leaf of a tree, whose root is the state of the frame.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::row::RowConverter;
use datafusion_common::ScalarValue;
use datafusion_expr::{Accumulator, GroupsAccumulator};
use foldhash::HashMap;

use super::fold::{Accumulators, Fold};
use crate::Result;

/// Up to this many rows are combined in their order, which rounds just as a GROUP BY of them does.
const FEW_ROWS: usize = 16;

/// A fold whose state has a fixed size.
pub trait Combine: Fold<State: Copy> {
    /// The state of the rows of both. Either may have none.
    fn combine(first: Self::State, second: Self::State) -> Self::State;
}

/// A fold with OVER.
pub struct Windowed<F> {
    pub fold: Arc<F>,
    /// Present if equal rows count once.
    pub distinct: Option<Arc<RowConverter>>,
}

impl<F: Combine> Accumulators for Windowed<F> {
    fn groups(self: Arc<Self>) -> Box<dyn GroupsAccumulator> {
        self.fold.clone().groups()
    }

    fn single(self: Arc<Self>, rows_leave: bool) -> Box<dyn Accumulator> {
        let members = match &self.distinct {
            Some(converter) => Members::Distinct(converter.clone(), HashMap::default()),
            None if rows_leave => Members::All(VecDeque::new()),
            None => return self.fold.clone().single(false),
        };
        Box::new(Frame { fold: self.fold.clone(), tree: Tree { nodes: vec![], free: vec![] }, members })
    }
}

/// Node `n` combines the nodes `2n` and `2n + 1`. The second half of the nodes are the leaves.
struct Tree<F: Combine> {
    nodes: Vec<F::State>,
    /// The leaves that hold no row.
    free: Vec<usize>,
}

impl<F: Combine> Tree<F> {
    fn width(&self) -> usize {
        self.nodes.len() / 2
    }

    fn root(&self) -> F::State {
        self.nodes.get(1).copied().unwrap_or_default()
    }

    fn leaf(&self, leaf: usize) -> F::State {
        self.nodes[self.width() + leaf]
    }

    /// Returns the leaf that now holds the state.
    fn insert(&mut self, state: F::State) -> usize {
        let leaf = self.free.pop().unwrap_or_else(|| self.grow());
        self.set(leaf, state);
        leaf
    }

    fn remove(&mut self, leaf: usize) {
        self.set(leaf, F::State::default());
        self.free.push(leaf);
    }

    fn set(&mut self, leaf: usize, state: F::State) {
        let mut node = self.width() + leaf;
        self.nodes[node] = state;
        while node > 1 {
            node /= 2;
            self.refresh(node);
        }
    }

    fn refresh(&mut self, node: usize) {
        self.nodes[node] = F::combine(self.nodes[2 * node], self.nodes[2 * node + 1]);
    }

    /// Doubles the leaves, and returns the first new one. The other new ones are free.
    fn grow(&mut self) -> usize {
        let (old, new) = (self.width(), (2 * self.width()).max(4));
        let mut nodes = vec![F::State::default(); 2 * new];
        nodes[new..new + old].copy_from_slice(&self.nodes[old..]);
        self.nodes = nodes;
        (1..new).rev().for_each(|node| self.refresh(node));
        self.free.extend((old + 1..new).rev());
        old
    }
}

/// Which leaves hold the frame's rows.
enum Members {
    /// The oldest first.
    All(VecDeque<usize>),
    /// For the bytes of each distinct row, its leaf and how often the frame has it.
    Distinct(Arc<RowConverter>, HashMap<Vec<u8>, (usize, usize)>),
}

struct Frame<F: Combine> {
    fold: Arc<F>,
    tree: Tree<F>,
    members: Members,
}

/// The rows in which no argument is NULL.
fn whole_rows(arguments: &[ArrayRef]) -> impl Iterator<Item = usize> {
    (0..arguments[0].len()).filter(|&row| arguments.iter().all(|argument| argument.is_valid(row)))
}

impl<F: Combine> Frame<F> {
    fn add(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let mut insert = |row| -> Result<usize> {
            let mut state = [F::State::default()];
            self.fold.update(arguments, std::iter::once((row, 0)), &mut state)?;
            Ok(self.tree.insert(state[0]))
        };
        match &mut self.members {
            Members::All(leaves) => {
                for row in whole_rows(arguments) {
                    leaves.push_back(insert(row)?);
                }
            }
            Members::Distinct(converter, leaves) => {
                let keys = converter.convert_columns(arguments)?;
                for row in whole_rows(arguments) {
                    match leaves.get_mut(keys.row(row).data()) {
                        Some((_, copies)) => *copies += 1,
                        None => _ = leaves.insert(keys.row(row).data().to_vec(), (insert(row)?, 1)),
                    }
                }
            }
        }
        Ok(())
    }

    /// The rows are the frame's oldest.
    fn remove(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        match &mut self.members {
            Members::All(leaves) => {
                leaves.drain(..whole_rows(arguments).count()).for_each(|leaf| self.tree.remove(leaf));
            }
            Members::Distinct(converter, leaves) => {
                let keys = converter.convert_columns(arguments)?;
                for key in whole_rows(arguments).map(|row| keys.row(row).data()) {
                    let Some((leaf, copies)) = leaves.get_mut(key) else { continue };
                    *copies -= 1;
                    if *copies == 0 {
                        self.tree.remove(*leaf);
                        leaves.remove(key);
                    }
                }
            }
        }
        Ok(())
    }

    fn total(&self) -> F::State {
        match &self.members {
            Members::All(leaves) if leaves.len() <= FEW_ROWS => {
                leaves.iter().map(|&leaf| self.tree.leaf(leaf)).fold(F::State::default(), F::combine)
            }
            _ => self.tree.root(),
        }
    }
}

impl<F: Combine> fmt::Debug for Frame<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<F>())
    }
}

impl<F: Combine> Accumulator for Frame<F> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> datafusion_common::Result<()> {
        Ok(self.add(arguments)?)
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> datafusion_common::Result<()> {
        Ok(self.remove(arguments)?)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> datafusion_common::Result<ScalarValue> {
        Ok(self.fold.value(&self.total())?)
    }

    fn state(&mut self) -> datafusion_common::Result<Vec<ScalarValue>> {
        datafusion_common::internal_err!("a window frame is never saved")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> datafusion_common::Result<()> {
        datafusion_common::internal_err!("a window frame is never merged")
    }

    fn size(&self) -> usize {
        self.tree.nodes.capacity() * (size_of::<F::State>() + size_of::<usize>())
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Float64Array;
    use arrow::datatypes::Float64Type;
    use combdb_types::HiveType;
    use proptest::prelude::*;

    use super::*;
    use crate::aggregate::moments::Statistic;
    use crate::aggregate::sum::Sum;
    use crate::canonical::ascending;
    use crate::canonical::tests::seeded;

    /// Moves a frame over the values by `steps`, each of which adds and removes so many rows.
    fn check<F: Combine>(fold: F, values: &[Option<f64>], steps: &[(usize, usize)], distinct: bool) {
        let converter = distinct.then(|| RowConverter::new(vec![ascending(&HiveType::Double, true)]).unwrap().into());
        let fold = Arc::new(fold);
        let mut frame = Arc::new(Windowed { fold: fold.clone(), distinct: converter }).single(true);
        let array = |values: &[Option<f64>]| [Arc::new(Float64Array::from(values.to_vec())) as ArrayRef];
        let (mut start, mut end) = (0, 0);
        for (added, removed) in steps {
            let new_end = (end + added).min(values.len());
            let new_start = (start + removed).min(new_end);
            frame.update_batch(&array(&values[end..new_end])).unwrap();
            frame.retract_batch(&array(&values[start..new_start])).unwrap();
            (start, end) = (new_start, new_end);

            let mut rows = values[start..end].to_vec();
            if distinct {
                rows.sort_by_key(|value| value.map(f64::to_bits));
                rows.dedup_by_key(|value| value.map(f64::to_bits));
            }
            let mut anew = fold.clone().single(false);
            anew.update_batch(&array(&rows)).unwrap();
            match (frame.evaluate().unwrap(), anew.evaluate().unwrap()) {
                (ScalarValue::Float64(Some(a)), ScalarValue::Float64(Some(b))) => {
                    assert!(a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-9 * b, "{a} is not {b}");
                }
                (a, b) => assert_eq!(a, b),
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn a_moving_frame_equals_its_rows_folded_anew(
            values in prop::collection::vec(prop::option::weighted(0.9, prop_oneof![
                60 => (0..40).prop_map(f64::from),
                1 => prop::sample::select(vec![1e20, f64::INFINITY, f64::NAN]),
            ]), 0..200),
            steps in prop::collection::vec((0..12_usize, 0..8_usize), 0..50),
            distinct: bool,
        ) {
            check(Sum::<Float64Type>::new(HiveType::Double), &values, &steps, distinct);
            check(Statistic(|moments| moments.population(moments.xx)), &values, &steps, distinct);
        }
    }
}
