//! Tries the candidates of the rows that probe, and yields the result.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use combdb_kernels::{ABSENT, pack_bits, set_places, take, take_or_null, vectorised, weight, with_columns};
use datafusion::common::Result;

use super::index::{Candidates, Table};
use super::{Join, Kind, Source, Test};
use crate::operators::batches::rows_per_batch;
use crate::operators::once_per_value::remembering;
use crate::operators::step::{Output, take_turns};
use crate::operators::{Expression, Work, passing};

pub(super) struct Prober<'a> {
    pub join: &'a Join,
    pub work: &'a Work,
    condition: Option<(Expression, SchemaRef)>,
    output: Output,
}

/// Rows of the table, or [`ABSENT`], and the rows that probed them.
#[derive(Default)]
struct Pairs {
    build: Vec<u32>,
    probe: Vec<u32>,
}

impl Pairs {
    fn at(&self, places: &[u32]) -> Self {
        let pick = |rows: &[u32]| places.iter().map(|&place| rows[place as usize]).collect();
        Self { build: pick(&self.build), probe: pick(&self.probe) }
    }

    /// Adds up to `most` of a row's candidates, and leaves the rest in `span`.
    #[inline]
    fn take_from(&mut self, table: &Table, row: usize, span: &mut Range<u32>, most: usize) {
        let members = &table.members[span.start as usize..][..span.len().min(most)];
        match members {
            [member] => self.build.push(*member),
            _ => self.build.extend_from_slice(members),
        }
        self.probe.resize(self.build.len(), row as u32);
        span.start += members.len() as u32;
    }

    /// Puts in those of `rows` that have not matched, each in its place.
    fn with_unmatched(self, rows: Range<usize>, matched: &[bool]) -> Self {
        let (mut all, mut next) = (Self::default(), 0);
        for row in rows.filter(|row| !matched[*row]).map(|row| row as u32).chain([ABSENT]) {
            while next < self.probe.len() && self.probe[next] < row {
                all.build.push(self.build[next]);
                all.probe.push(self.probe[next]);
                next += 1;
            }
            if row != ABSENT {
                all.build.push(ABSENT);
                all.probe.push(row);
            }
        }
        all
    }

    fn columns(&self, sources: &[Source], table: &Table, probe: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let is_each_once = self.probe.len() == probe.num_rows()
            && vectorised(|| self.probe.iter().zip(0..).fold(true, |so_far, (&row, place)| so_far & (row == place)));
        let column = |source: &Source| match *source {
            Source::Build(column) => take_or_null(table.rows.column(column), &self.build),
            Source::Probe(column) if is_each_once => Ok(probe.column(column).clone()),
            Source::Probe(column) => take(probe.column(column), &self.probe),
            Source::Mark => Ok(new_null_array(&arrow::datatypes::DataType::Boolean, self.probe.len())),
        };
        Ok(sources.iter().map(column).collect::<Result<_, _>>()?)
    }
}

impl<'a> Prober<'a> {
    pub fn new(join: &'a Join, work: &'a Work, output: Output) -> Result<Self> {
        let own = |(condition, schema): &(Expression, SchemaRef)| {
            remembering(condition, schema).map(|it| (it, schema.clone()))
        };
        Ok(Self { join, work, condition: join.condition.as_ref().map(own).transpose()?, output })
    }

    /// `matched` tells for each row whether it has matched so far. Unless the table `is_last`, another will be probed.
    pub async fn probe(
        &mut self,
        table: &Table,
        batch: &RecordBatch,
        matched: &mut [bool],
        is_last: bool,
    ) -> Result<()> {
        let kind = self.join.shape.kind;
        let yields_unmatched = is_last && matches!(kind, Kind::Pairs { keeps_probe: true, .. });
        match table.candidates(self.join, batch)? {
            Candidates::One(build) => {
                let has_candidate = vectorised(|| pack_bits(&build, |row| row != ABSENT));
                let all = Pairs { probe: (0..build.len() as u32).collect(), build };
                if yields_unmatched && self.condition.is_none() && !matched.contains(&true) {
                    table.note_matches(if kind.ends_with_build() { &all.build } else { &[] });
                    return self.emit(&all, table, batch).await;
                }
                let pairs = if has_candidate.count_set_bits() == all.build.len() {
                    all
                } else {
                    all.at(&set_places(&has_candidate))
                };
                self.settle(pairs, table, batch, matched, yields_unmatched.then_some(0..batch.num_rows())).await?;
            }
            Candidates::Many(spans) if matches!(kind, Kind::Probe(_)) => {
                self.find_any(spans, table, batch, matched).await?
            }
            Candidates::Many(mut spans) => {
                let (most, mut row) = (self.pairs_at_once(table, batch), 0);
                while row < spans.len() {
                    let (first, mut pairs) = (row, Pairs::default());
                    while row < spans.len() && pairs.build.len() < most {
                        pairs.take_from(table, row, &mut spans[row], most - pairs.build.len());
                        row += usize::from(spans[row].is_empty());
                    }
                    self.settle(pairs, table, batch, matched, yields_unmatched.then_some(first..row)).await?;
                }
            }
        }
        match kind {
            Kind::Probe(test) if is_last => self.emit_tested(test, batch, matched).await,
            _ => Ok(()),
        }
    }

    fn pairs_at_once(&self, table: &Table, batch: &RecordBatch) -> usize {
        let nested = batch.columns().iter().filter(|column| column.data_type().is_nested());
        let probe_bytes = nested.map(|column| weight(column)).sum::<usize>() / batch.num_rows().max(1);
        rows_per_batch(1, table.row_bytes + probe_bytes, self.work.batch_rows())
    }

    /// Tries a few candidates of each row at first, since one match settles it.
    async fn find_any(
        &mut self,
        mut spans: Vec<Range<u32>>,
        table: &Table,
        batch: &RecordBatch,
        matched: &mut [bool],
    ) -> Result<()> {
        let (most, mut quota, mut open) = (self.pairs_at_once(table, batch), 1, Vec::from_iter(0..spans.len()));
        loop {
            open.retain(|row| !matched[*row] && !spans[*row].is_empty());
            if open.is_empty() {
                return Ok(());
            }
            let mut pairs = Pairs::default();
            for (number, &row) in open.iter().enumerate() {
                pairs.take_from(table, row, &mut spans[row], quota);
                if pairs.build.len() >= most || number + 1 == open.len() {
                    self.settle(std::mem::take(&mut pairs), table, batch, matched, None).await?;
                }
            }
            quota = most.min(4 * quota);
        }
    }

    /// Keeps the pairs that meet the condition. Those of `complete` that are in none are yielded with them.
    async fn settle(
        &mut self,
        mut pairs: Pairs,
        table: &Table,
        batch: &RecordBatch,
        matched: &mut [bool],
        complete: Option<Range<usize>>,
    ) -> Result<()> {
        let kind = self.join.shape.kind;
        if let Some((condition, schema)) = self.condition.as_ref().filter(|_| !pairs.build.is_empty()) {
            let tested =
                with_columns(schema, pairs.columns(&self.join.shape.tested, table, batch)?, pairs.build.len())?;
            pairs = pairs.at(&set_places(&passing(condition, &tested)?));
        }
        if kind.ends_with_build() {
            table.note_matches(&pairs.build);
        }
        if kind.keeps_probe() || matches!(kind, Kind::Probe(_)) {
            pairs.probe.iter().for_each(|row| matched[*row as usize] = true);
        }
        take_turns().await;
        match (kind, complete) {
            (Kind::Pairs { .. }, Some(rows)) => self.emit(&pairs.with_unmatched(rows, matched), table, batch).await,
            (Kind::Pairs { .. }, None) => self.emit(&pairs, table, batch).await,
            _ => Ok(()),
        }
    }

    async fn emit(&mut self, pairs: &Pairs, table: &Table, batch: &RecordBatch) -> Result<()> {
        let most = rows_per_batch(1, table.row_bytes / 4, usize::MAX);
        for start in (0..pairs.build.len().max(1)).step_by(most) {
            let rows = start..pairs.build.len().min(start + most);
            let part = (rows.len() < pairs.build.len()).then(|| Pairs {
                build: pairs.build[rows.clone()].to_vec(),
                probe: pairs.probe[rows.clone()].to_vec(),
            });
            let columns = part.as_ref().unwrap_or(pairs).columns(&self.join.shape.outputs, table, batch)?;
            self.output.emit(self.work.batch(columns, rows.len())?).await;
        }
        Ok(())
    }

    /// Yields rows of one side alone. The columns of the other are NULL.
    async fn emit_tested(&mut self, test: Test, side: &RecordBatch, matched: &[bool]) -> Result<()> {
        let verdicts = pack_bits(matched, |matched| matched != (test == Test::Anti));
        let rows = (test != Test::Mark && verdicts.count_set_bits() < matched.len()).then(|| set_places(&verdicts));
        let (count, is_probe) =
            (rows.as_ref().map_or(matched.len(), Vec::len), matches!(self.join.shape.kind, Kind::Probe(_)));
        let column = |(source, field): (&Source, &arrow::datatypes::FieldRef)| match (*source, is_probe) {
            (Source::Build(column), false) | (Source::Probe(column), true) => {
                rows.as_ref().map_or_else(|| Ok(side.column(column).clone()), |rows| take(side.column(column), rows))
            }
            (Source::Mark, _) => Ok(Arc::new(BooleanArray::new(verdicts.clone(), None)) as ArrayRef),
            _ => Ok(new_null_array(field.data_type(), count)),
        };
        let columns = self.join.shape.outputs.iter().zip(self.work.schema.fields()).map(column);
        let batch = self.work.batch(columns.collect::<Result<_, _>>()?, count)?;
        self.output.emit(batch).await;
        Ok(())
    }

    /// Yields what is known of a table's rows once all rows have probed it.
    pub async fn finish(&mut self, table: &Table) -> Result<()> {
        let test = match self.join.shape.kind {
            Kind::Pairs { keeps_build: true, .. } => Test::Anti,
            Kind::Build(test) => test,
            _ => return Ok(()),
        };
        let (count, step) = (table.rows.num_rows(), rows_per_batch(1, table.row_bytes, self.work.batch_rows()));
        for start in (0..count).step_by(step) {
            let matched: Vec<_> = (start..count.min(start + step)).map(|row| table.has_matched(row)).collect();
            self.emit_tested(test, &table.rows.slice(start, matched.len()), &matched).await?;
        }
        Ok(())
    }
}
