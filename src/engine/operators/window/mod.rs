//! Window functions, over rows that are sorted by partition and then by the window's order.
//!
//! Rows are numbered from the first of the input, and held in pages until their partitions have ended. A page is then
//! computed all at once, however many partitions it has. The pages of a large partition are spilled.

mod aggregates;
mod frames;
mod offsets;
mod pages;
mod ranks;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::ArrayRef;
use combdb_functions::Aggregator;
use combdb_kernels::weight;
use datafusion::common::Result;
use futures::TryStreamExt;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) use frames::{Bound, Frame};
pub(crate) use offsets::Reach;
pub(crate) use ranks::Ranking;

use super::batches::Pace;
use super::sort::SortKey;
use super::{Batches, Operator, Plan, Work, names_at};
use pages::Pages;

/// Its rows are the input's, with a column for each function.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Window<A = Aggregator> {
    pub partition_by: Vec<usize>,
    pub order_by: Vec<SortKey>,
    pub functions: Vec<Function<A>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Function<A = Aggregator> {
    Rank(Ranking),
    /// The value of `column` in another row. Where there is none, that of `default` in this one.
    Offset {
        column: usize,
        reach: Reach,
        skips_nulls: bool,
        default: Option<usize>,
    },
    Aggregate {
        aggregator: A,
        arguments: Vec<usize>,
        frame: Frame,
    },
}

/// Some consecutive rows, with the partition and the peers of each.
#[derive(Clone, Copy)]
struct Places<'a> {
    first: u64,
    partitions: &'a [Range<u64>],
    /// Empty unless a function needs them.
    peers: &'a [Range<u64>],
}

impl Places<'_> {
    fn rows(&self) -> impl Iterator<Item = (u64, &Range<u64>)> {
        (self.first..).zip(self.partitions)
    }
}

/// One function, as it moves through the rows. It is given each row once, in order.
trait Evaluator: Send {
    fn evaluate(&mut self, places: Places, pages: &mut Pages) -> Result<ArrayRef>;

    fn bytes(&self) -> usize {
        0
    }
}

impl Function {
    fn evaluator(&self, window: &Window) -> Result<Box<dyn Evaluator>> {
        let order = window.order_by.first().copied();
        Ok(match self {
            Self::Rank(ranking) => Box::new(ranks::Ranks::new(*ranking)),
            Self::Offset { column, reach, skips_nulls, default } => {
                Box::new(offsets::Offsets::new(*column, *reach, *skips_nulls, *default, order))
            }
            Self::Aggregate { aggregator, arguments, frame } => {
                aggregates::evaluator(aggregator, arguments, *frame, order)?
            }
        })
    }

    fn needs_peers(&self) -> bool {
        match self {
            Self::Rank(ranking) => !matches!(ranking, Ranking::RowNumber | Ranking::Tiles(_)),
            Self::Offset { reach: Reach::Rows(_), .. } => false,
            Self::Offset { reach: Reach::First(frame) | Reach::Last(frame), .. } | Self::Aggregate { frame, .. } => {
                frame.is_range && !frame.is_whole()
            }
        }
    }

    fn describe(&self, input: &Plan) -> String {
        match self {
            Self::Rank(ranking) => format!("{}()", ranking.name()),
            Self::Offset { column, reach, .. } => format!("{}({})", reach.name(), names_at(input, [column])),
            Self::Aggregate { aggregator, arguments, .. } => format!("{aggregator:?}({})", names_at(input, arguments)),
        }
    }
}

/// How many rows to compute next, if each may cost as much as its partition. The pace starts anew in a `large` one.
fn next_rows(pace: &mut Pace, first: u64, partitions: &[Range<u64>], large: u64) -> usize {
    let starts_large = |(row, partition): (u64, &Range<u64>)| row == partition.start && partition.end - row > large;
    if starts_large((first, &partitions[0])) {
        *pace = Pace(1);
    }
    let rows = &partitions[..partitions.len().min(pace.0)];
    (first..).zip(rows).skip(1).position(starts_large).map_or(rows.len(), |before| before + 1)
}

impl Operator for Window {
    fn describe(&self, inputs: &[Plan]) -> String {
        let functions = self.functions.iter().map(|function| function.describe(&inputs[0])).join(", ");
        let (keys, order) = (names_at(&inputs[0], &self.partition_by), SortKey::list(&self.order_by, &inputs[0]));
        format!("Window: {functions}, partition by=[{keys}], order by=[{order}]")
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let mut input = work.input()?;
        Ok(work.stream(|work, mut output| async move {
            let mut evaluators = self.functions.iter().map(|it| it.evaluator(&self)).collect::<Result<Vec<_>>>()?;
            let mut pages = Pages::new(&self, self.functions.iter().any(Function::needs_peers), &work);
            let results = &work.schema.fields()[work.inputs[0].schema().fields().len()..];
            let is_nested = results.iter().any(|field| field.data_type().is_nested());
            let slides =
                self.functions.iter().any(|it| matches!(it, Function::Aggregate { frame, .. } if !frame.is_whole()));
            let (mut pace, large) = ((is_nested || slides).then_some(Pace::START), if is_nested { 128 } else { 2048 });
            let (mut memory, mut is_done) = (work.memory(), false);
            while !is_done {
                let batch = input.try_next().await?;
                is_done = batch.is_none();
                pages.push(batch)?;
                while let Some(page) = pages.next_complete()? {
                    let mut start = 0;
                    while start < page.partitions.len() {
                        let (first, partitions) = (page.first + start as u64, &page.partitions[start..]);
                        let rows =
                            pace.as_mut().map_or(partitions.len(), |pace| next_rows(pace, first, partitions, large));
                        let peers = page.peers.get(start..start + rows).unwrap_or_default();
                        let places = Places { first, partitions: &partitions[..rows], peers };
                        let began = Instant::now();
                        let values = evaluators.iter_mut().map(|it| it.evaluate(places, &mut pages));
                        let values = values.collect::<Result<Vec<_>>>()?;
                        if let Some(pace) = &mut pace {
                            pace.note(rows, values.iter().map(|column| weight(column)).sum());
                            pace.note_time(rows, began.elapsed());
                        }
                        memory.insist(evaluators.iter().map(|it| it.bytes()).sum(), "the frame of a window")?;
                        let columns = page.columns.iter().map(|column| column.slice(start, rows));
                        output.emit(work.batch(columns.chain(values).collect(), rows)?).await;
                        start += rows;
                    }
                }
            }
            Ok(())
        }))
    }
}
