//! Window frames that cost little however wide they are.
//!
//! Subtracting a row that leaves cannot bring back the digits that it displaced, nor undo a NaN, and folding each
//! frame anew takes quadratic time. So a frame is put together from the parts of its rows, and of runs of them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;

use super::aggregator::Frames;
use crate::Result;

/// Up to this many rows are combined in their order, which rounds just as a GROUP BY of them does.
const FEW_ROWS: usize = 16;

/// An aggregate whose state does not grow with its rows.
pub trait Combine: Send + Sync + 'static {
    /// The state of some rows.
    type Part: Clone + Send;

    /// Whether the result depends on the order in which parts are combined.
    fn rounds(&self) -> bool {
        false
    }

    fn nothing() -> Self::Part;

    /// One for each row.
    fn of_rows(&self, arguments: &[ArrayRef]) -> Result<Vec<Self::Part>>;

    fn combine(first: &Self::Part, second: &Self::Part) -> Self::Part;

    fn results(&self, parts: &[Self::Part]) -> Result<ArrayRef>;
}

pub fn frames<C: Combine>(function: Arc<C>, rows_leave: bool, distinct: bool) -> Box<dyn Frames> {
    match distinct {
        true => Box::new(DistinctRows { function, rows_leave, rows: 0..0, members: Members::default() }),
        false => {
            let (parts, older) = Default::default();
            Box::new(AllRows { function, rows_leave, rows: 0..0, parts, older, newer: C::nothing() })
        }
    }
}

/// A queue of two stacks, so that each row is combined twice however long it stays.
struct AllRows<C: Combine> {
    function: Arc<C>,
    rows_leave: bool,
    rows: Range<u64>,
    /// Of each row in the frame, if rows leave.
    parts: VecDeque<C::Part>,
    /// For each of the older rows, the part of it and the older rows after it. The oldest is last.
    older: Vec<C::Part>,
    /// Of all the other rows.
    newer: C::Part,
}

impl<C: Combine> AllRows<C> {
    #[inline]
    fn remove_oldest(&mut self) {
        if self.older.is_empty() {
            let mut later = C::nothing();
            self.older.extend(self.parts.iter().rev().map(|part| {
                later = C::combine(part, &later);
                later.clone()
            }));
            self.newer = C::nothing();
        }
        self.older.pop();
        self.parts.pop_front();
    }
}

impl<C: Combine> Frames for AllRows<C> {
    fn slide(&mut self, arguments: &[ArrayRef], frames: &[Range<u64>]) -> Result<ArrayRef> {
        let (first, parts, rounds) = (self.rows.end, self.function.of_rows(arguments)?, self.function.rounds());
        let mut totals = Vec::with_capacity(frames.len());
        for frame in frames {
            if frame.start >= self.rows.end {
                self.parts.clear();
                self.older.clear();
                (self.rows, self.newer) = (frame.start..frame.start, C::nothing());
            }
            (self.rows.start..frame.start).for_each(|_| self.remove_oldest());
            for part in &parts[(self.rows.end - first) as usize..(frame.end - first) as usize] {
                self.newer = C::combine(&self.newer, part);
                if self.rows_leave {
                    self.parts.push_back(part.clone());
                }
            }
            self.rows = frame.clone();
            totals.push(match self.older.last() {
                None => self.newer.clone(),
                Some(_) if rounds && self.parts.len() <= FEW_ROWS => {
                    self.parts.iter().fold(C::nothing(), |total, part| C::combine(&total, part))
                }
                Some(older) => C::combine(older, &self.newer),
            });
        }
        self.function.results(&totals)
    }

    fn bytes(&self) -> usize {
        (self.parts.capacity() + self.older.capacity()) * size_of::<C::Part>()
    }
}

/// Counts equal rows once.
struct DistinctRows<C: Combine> {
    function: Arc<C>,
    rows_leave: bool,
    rows: Range<u64>,
    members: Members<C>,
}

/// Each distinct row is a leaf of a tree, whose root is the part of the frame.
struct Members<C: Combine> {
    /// For the bytes of each distinct row, its leaf and how often the frame has it.
    leaves: HashMap<Arc<[u8]>, (usize, usize)>,
    /// The frame's rows, if they leave.
    queue: VecDeque<Arc<[u8]>>,
    /// Node `n` combines the nodes `2n` and `2n + 1`. The second half of the nodes are the leaves.
    nodes: Vec<C::Part>,
    /// The leaves that hold no row.
    free: Vec<usize>,
}

impl<C: Combine> Default for Members<C> {
    fn default() -> Self {
        Self { leaves: HashMap::default(), queue: VecDeque::new(), nodes: Vec::new(), free: Vec::new() }
    }
}

impl<C: Combine> Members<C> {
    fn add(&mut self, row: Arc<[u8]>, part: &C::Part) {
        if let Some((_, copies)) = self.leaves.get_mut(&row) {
            *copies += 1;
            return;
        }
        let leaf = self.free.pop().unwrap_or_else(|| self.grow());
        self.set(leaf, part.clone());
        self.leaves.insert(row, (leaf, 1));
    }

    fn remove_oldest(&mut self) {
        let Some(row) = self.queue.pop_front() else { return };
        let Some((leaf, copies)) = self.leaves.get_mut(&row) else { return };
        *copies -= 1;
        if let (leaf, 0) = (*leaf, *copies) {
            self.set(leaf, C::nothing());
            self.free.push(leaf);
            self.leaves.remove(&row);
        }
    }

    fn set(&mut self, leaf: usize, part: C::Part) {
        let mut node = self.nodes.len() / 2 + leaf;
        self.nodes[node] = part;
        while node > 1 {
            node /= 2;
            self.refresh(node);
        }
    }

    fn refresh(&mut self, node: usize) {
        self.nodes[node] = C::combine(&self.nodes[2 * node], &self.nodes[2 * node + 1]);
    }

    /// Doubles the leaves, and returns the first new one. The other new ones are free.
    fn grow(&mut self) -> usize {
        let (old, new) = (self.nodes.len() / 2, self.nodes.len().max(4));
        let mut nodes = vec![C::nothing(); 2 * new];
        nodes[new..new + old].clone_from_slice(&self.nodes[old..]);
        self.nodes = nodes;
        (1..new).rev().for_each(|node| self.refresh(node));
        self.free.extend((old + 1..new).rev());
        old
    }
}

impl<C: Combine> Frames for DistinctRows<C> {
    fn slide(&mut self, arguments: &[ArrayRef], frames: &[Range<u64>]) -> Result<ArrayRef> {
        let fields = arguments.iter().map(|argument| SortField::new(argument.data_type().clone()));
        let keys = RowConverter::new(fields.collect())?.convert_columns(arguments)?;
        let (first, parts, mut totals) = (self.rows.end, self.function.of_rows(arguments)?, Vec::new());
        for frame in frames {
            if frame.start >= self.rows.end {
                (self.rows, self.members) = (frame.start..frame.start, Members::default());
            }
            (self.rows.start..frame.start).for_each(|_| self.members.remove_oldest());
            for row in (self.rows.end..frame.end).map(|row| (row - first) as usize) {
                let key: Arc<[u8]> = keys.row(row).data().into();
                self.members.queue.extend(self.rows_leave.then(|| key.clone()));
                self.members.add(key, &parts[row]);
            }
            self.rows = frame.clone();
            totals.push(self.members.nodes.get(1).cloned().unwrap_or_else(C::nothing));
        }
        self.function.results(&totals)
    }

    fn bytes(&self) -> usize {
        const ROW_BYTES: usize = 64;
        let Members { leaves, queue, nodes, .. } = &self.members;
        (leaves.len() + queue.len()) * ROW_BYTES + nodes.len() * size_of::<C::Part>()
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, Float64Array};
    use arrow::datatypes::{DataType, Float64Type};
    use combdb_types::HiveType;
    use datafusion_common::tree_node::TreeNode;
    use datafusion_expr::{Expr, ident};
    use proptest::prelude::*;

    use super::*;
    use crate::canonical::tests::seeded;
    use crate::{Aggregator, Environment, Typed};

    fn aggregator(name: &str, distinct: bool) -> Aggregator {
        let mut arguments = vec![Typed::new(ident("x"), HiveType::Double)];
        arguments.extend((name == "percentile").then(|| Typed::double(0.3)));
        let mut function = None;
        let is_call = |part: &Expr| {
            if let Expr::AggregateFunction(call) = part {
                function = Some(call.func.clone());
            }
            Ok(function.is_some())
        };
        crate::aggregate(name, arguments, false, &Environment::default()).unwrap().expr.exists(is_call).unwrap();
        Aggregator::new(function.unwrap(), vec![DataType::Float64], DataType::Float64, distinct, Vec::new()).unwrap()
    }

    /// Moves a frame over the values by `steps`, each of which adds and removes so many rows.
    fn check(aggregator: &Aggregator, values: &[Option<f64>], steps: &[(usize, usize)], rows_leave: bool) {
        let array = |values: &[Option<f64>]| [Arc::new(Float64Array::from(values.to_vec())) as ArrayRef];
        let only = |array: ArrayRef| array.as_primitive::<Float64Type>().iter().next().unwrap();
        let (mut frames, mut start, mut end) = (aggregator.frames(rows_leave).unwrap(), 0, 0);
        for (added, removed) in steps {
            let new_end = (end + added).min(values.len());
            start = match rows_leave {
                true => (start + removed).min(new_end),
                false if *removed == 0 => end,
                false => start,
            };
            let frame = start as u64..new_end as u64;
            let found = only(frames.slide(&array(&values[end..new_end]), &[frame]).unwrap());
            end = new_end;
            let mut anew = aggregator.groups().unwrap();
            anew.update(&array(&values[start..end]), &vec![0; end - start], 1).unwrap();
            match (found, only(anew.values(1).unwrap())) {
                (Some(a), Some(b)) => {
                    assert!(a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-9 * b, "{a} is not {b}");
                }
                (a, b) => assert_eq!(a, b),
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn a_frame_equals_its_rows_folded_anew(
            values in prop::collection::vec(prop::option::weighted(0.9, prop_oneof![
                60 => (0..40).prop_map(f64::from),
                1 => prop::sample::select(vec![1e20, f64::INFINITY, f64::NAN]),
            ]), 0..200),
            steps in prop::collection::vec((0..12_usize, 0..8_usize), 0..50),
            distinct: bool,
            rows_leave: bool,
        ) {
            for name in ["sum", "variance", "percentile"] {
                check(&aggregator(name, distinct), &values, &steps, rows_leave);
            }
        }
    }
}
