//! Aggregates that run in the JVM.
//!
//! Their states stay here, where they are counted and can spill. Rows pile up for a while, and then go to the JVM group by
//! group, which gives back a partial result for each. So the JVM holds one group at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, LargeBinaryArray};
use arrow::compute::{and, is_not_null, or};
use arrow::datatypes::DataType;
use combdb_java::{Class, Usage};
use combdb_kernels::{compact, concat, set_places, take};
use combdb_types::arrays::arrow_type;

use super::Aggregation;
use super::aggregator::{Accumulators, Groups};
use crate::call::Call;
use crate::recipe::{Entry, Origin};
use crate::{Environment, Over, Result, Typed, java};

/// About how much a request to the JVM holds, and how much may pile up before one is made.
const PIECE_BYTES: usize = 4 << 20;
const PIECE_GROUPS: usize = 8192;

/// Binds a UDAF or a GenericUDAFResolver.
///
/// Unlike a built-in aggregate it sees NULLs. The rows that it does not see are those in which `is_wanted` is NULL.
pub fn java_aggregate(
    class: &Class,
    arguments: Vec<Typed>,
    is_wanted: Typed,
    usage: Usage,
    over: Option<&Over>,
    environment: &Environment,
) -> Result<Typed> {
    let (call, columns) = java::bind(class, &arguments, usage)?;
    let (result, columns) = (call.result.clone(), [vec![is_wanted], columns].concat());
    let (inputs, types) = (columns.len(), columns[1..].iter().map(|column| arrow_type(&column.ty)).collect());
    let origin = Origin::new(Entry::Java, &arguments);
    let named = Call::new(origin, java::name_of_call(class, &arguments), columns, environment);
    let rows = Aggregation { distinct: usage.is_distinct, over };
    let skips_nulls = usage.is_distinct && arguments.iter().all(|it| it.constant().is_none() || it.is_null());
    rows.accumulate(named, inputs, JavaAggregate { call, types, is_windowed: usage.is_windowed, skips_nulls }, result)
}

/// As [`java_aggregate`], for a function that may depend on the order of its rows. `collect` binds the list of a group's
/// values in that order, and the function is given the whole list. At least one argument must not be a constant.
pub fn java_aggregate_in_order(
    class: &Class,
    arguments: Vec<Typed>,
    is_wanted: Typed,
    environment: &Environment,
    collect: impl FnOnce(&Typed) -> Result<Typed>,
) -> Result<Typed> {
    let (call, columns) = java::bind(class, &arguments, Usage::default())?;
    let row = crate::call("when", vec![is_wanted, crate::call("struct", columns, environment)?], environment)?;
    let (origin, name) = (Origin::new(Entry::Java, &arguments), java::name_of_call(class, &arguments));
    let result = call.result.clone();
    Call::new(origin, name, vec![collect(&row)?], environment).unary(result, move |lists| {
        let lists = lists.as_list::<i32>();
        let sizes = Vec::from_iter(lists.offsets().lengths());
        let (columns, mut start) = (lists.values().as_struct().columns(), lists.offsets()[0] as usize);
        let mut values = Vec::new();
        for sizes in sizes.chunks(PIECE_GROUPS) {
            let partials = call.partials_of_rows(sizes, &next_rows(columns, &mut start, sizes))?;
            values.push(call.values_of_partials(&Vec::from_iter(partials.iter().map(Vec::as_slice)))?);
        }
        Ok(concat(&arrow_type(&call.result), values)?)
    })
}

struct JavaAggregate {
    call: combdb_java::Call,
    types: Vec<DataType>,
    /// As in Hive, a window asks for no partial results, so a function may have none.
    is_windowed: bool,
    /// As in Hive, DISTINCT leaves out the row in which all arguments are NULL.
    skips_nulls: bool,
}

impl JavaAggregate {
    /// `None` if it sees all rows.
    fn wanted_rows(&self, is_wanted: &ArrayRef, columns: &[ArrayRef]) -> Result<Option<Vec<u32>>> {
        let mut wanted = is_not_null(is_wanted)?;
        if self.skips_nulls {
            let none = BooleanArray::from(vec![false; wanted.len()]);
            wanted = and(&wanted, &columns.iter().try_fold(none, |any, column| or(&any, &is_not_null(column)?))?)?;
        }
        Ok((wanted.false_count() > 0).then(|| set_places(wanted.values())))
    }
}

impl Accumulators for JavaAggregate {
    fn state_type(&self) -> DataType {
        DataType::LargeBinary
    }

    fn has_slow_values(&self) -> bool {
        true
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        let pile = Pile::new(self.types.len());
        Ok(Box::new(JavaGroups { function: self, pile, states: Vec::new(), state_bytes: 0, merged_bytes: 0 }))
    }
}

/// Rows that the JVM has not seen.
#[derive(Clone)]
struct Pile {
    /// The pieces of each column.
    columns: Vec<Vec<ArrayRef>>,
    groups: Vec<u32>,
    bytes: usize,
}

impl Pile {
    fn new(width: usize) -> Self {
        Self { columns: vec![Vec::new(); width], groups: Vec::new(), bytes: 0 }
    }

    /// The columns with each group's rows together, in the order in which they came, and the group of each row.
    fn sorted(self, types: &[DataType]) -> Result<(Vec<ArrayRef>, Vec<u32>)> {
        let mut rows = Vec::from_iter(0..self.groups.len() as u32);
        rows.sort_by_key(|row| self.groups[*row as usize]);
        let column = |(pieces, ty)| Ok(take(&concat(ty, pieces)?, &rows)?);
        let columns = self.columns.into_iter().zip(types).map(column).collect::<Result<_>>()?;
        Ok((columns, rows.iter().map(|row| self.groups[*row as usize]).collect()))
    }
}

struct JavaGroups {
    function: Arc<JavaAggregate>,
    pile: Pile,
    /// Each group's partial results.
    states: Vec<Vec<u8>>,
    state_bytes: usize,
    /// What was left after the last merge.
    merged_bytes: usize,
}

impl JavaGroups {
    fn fold_pile(&mut self) -> Result<()> {
        let function = self.function.clone();
        let (columns, groups) =
            std::mem::replace(&mut self.pile, Pile::new(function.types.len())).sorted(&function.types)?;
        let runs: Vec<_> = groups.chunk_by(|a, b| a == b).collect();
        let mut start = 0;
        for runs in runs.chunks(PIECE_GROUPS) {
            let sizes: Vec<_> = runs.iter().map(|run| run.len()).collect();
            let partials = function.call.partials_of_rows(&sizes, &next_rows(&columns, &mut start, &sizes))?;
            runs.iter().zip(partials).for_each(|(run, partial)| self.append(run[0], &partial));
        }
        self.merge_if_grown()
    }

    fn append(&mut self, group: u32, partials: &[u8]) {
        self.states[group as usize].extend_from_slice(partials);
        self.state_bytes += partials.len();
    }

    /// Waiting until the states have doubled keeps the work linear for a function whose state grows with its rows.
    fn merge_if_grown(&mut self) -> Result<()> {
        if self.state_bytes < PIECE_BYTES.max(2 * self.merged_bytes) {
            return Ok(());
        }
        let mut grown: Vec<_> = self.states.iter_mut().filter(|state| combdb_java::Call::can_merge(state)).collect();
        let mut rest = &mut grown[..];
        while !rest.is_empty() {
            let piece = first_piece(rest.iter().map(|state| state.as_slice()));
            let merged = self.function.call.merge(&piece)?;
            let done;
            (done, rest) = rest.split_at_mut(merged.len());
            done.iter_mut().zip(merged).for_each(|(state, partial)| **state = partial);
        }
        self.state_bytes = self.states.iter().map(Vec::len).sum();
        self.merged_bytes = self.state_bytes;
        Ok(())
    }

    fn values_of_pile(&self, count: usize) -> Result<Vec<ArrayRef>> {
        let (columns, groups) = self.pile.clone().sorted(&self.function.types)?;
        let (mut sizes, mut start) = (vec![0; count], 0);
        groups.iter().for_each(|group| sizes[*group as usize] += 1);
        let values = |sizes| Ok(self.function.call.values_of_rows(sizes, &next_rows(&columns, &mut start, sizes))?);
        sizes.chunks(PIECE_GROUPS).map(values).collect()
    }

    fn values_of_states(&mut self) -> Result<Vec<ArrayRef>> {
        self.fold_pile()?;
        let (mut rest, mut values) = (&self.states[..], Vec::new());
        while !rest.is_empty() {
            let piece = first_piece(rest.iter().map(Vec::as_slice));
            values.push(self.function.call.values_of_partials(&piece)?);
            rest = &rest[piece.len()..];
        }
        Ok(values)
    }
}

/// The rows of groups of these sizes, from `start` on.
fn next_rows(columns: &[ArrayRef], start: &mut usize, sizes: &[usize]) -> Vec<ArrayRef> {
    let rows = sizes.iter().sum();
    *start += rows;
    columns.iter().map(|column| column.slice(*start - rows, rows)).collect()
}

/// As many states as one request should hold.
fn first_piece<'a>(states: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
    let mut bytes = 0;
    let mut piece = Vec::new();
    for state in states.take(PIECE_GROUPS) {
        piece.push(state);
        bytes += state.len();
        if bytes >= PIECE_BYTES {
            break;
        }
    }
    piece
}

impl Groups for JavaGroups {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        self.states.resize_with(count, Vec::new);
        let wanted = self.function.wanted_rows(&arguments[0], &arguments[1..])?;
        for (pieces, column) in self.pile.columns.iter_mut().zip(&arguments[1..]) {
            let (column, bytes) = compact(&wanted.as_ref().map_or(Ok(column.clone()), |rows| take(column, rows))?)?;
            pieces.push(column);
            self.pile.bytes += bytes;
        }
        let before = self.pile.groups.len();
        match wanted {
            Some(rows) => self.pile.groups.extend(rows.iter().map(|row| groups[*row as usize])),
            None => self.pile.groups.extend(groups),
        }
        self.pile.bytes += (self.pile.groups.len() - before) * size_of::<u32>();
        if self.pile.bytes >= PIECE_BYTES && !self.function.is_windowed { self.fold_pile() } else { Ok(()) }
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        self.states.resize_with(count, Vec::new);
        for (partials, group) in states.as_binary::<i64>().iter().zip(groups) {
            self.append(*group, partials.unwrap_or_default());
        }
        self.merge_if_grown()
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.states.resize_with(count, Vec::new);
        self.fold_pile()?;
        Ok(Arc::new(LargeBinaryArray::from_iter_values(&self.states)))
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        self.states.resize_with(count, Vec::new);
        let values = if self.function.is_windowed { self.values_of_pile(count)? } else { self.values_of_states()? };
        Ok(concat(&arrow_type(&self.function.call.result), values)?)
    }

    fn bytes(&self) -> usize {
        // A vector may have twice the room that it uses.
        self.pile.bytes + self.states.capacity() * size_of::<Vec<u8>>() + 2 * self.state_bytes
    }
}
