//! Avoids work on rows that a scan does not want: by statistics before they are read, and by filters before their
//! other columns are decoded.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use combdb_types::arrays::arrow_schema;
use combdb_types::value::ColumnBuilder;
use combdb_types::{Column, HiveType};

use crate::{Comparison, Literal, Predicate, Result, RowFilter, Scan};
use combdb_kernels::{set_places, take};

/// What statistics say of one column over a run of rows. Bounds need not be tight.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub min: Option<Literal>,
    pub max: Option<Literal>,
    pub may_have_nulls: bool,
    /// False if every row is NULL.
    pub may_have_values: bool,
    /// NaN lies outside the bounds.
    pub may_have_nan: bool,
}

impl Summary {
    pub const UNKNOWN: Self =
        Self { min: None, max: None, may_have_nulls: true, may_have_values: true, may_have_nan: false };
    pub const ALL_NULL: Self =
        Self { min: None, max: None, may_have_nulls: true, may_have_values: false, may_have_nan: false };

    fn admits(&self, comparison: Comparison, value: &Literal) -> bool {
        use Ordering::{Equal, Greater, Less};
        if self.may_have_nan && comparison != Comparison::Eq {
            return true;
        }
        let order = |bound: &Option<Literal>| match (bound.as_ref()?, value) {
            (Literal::Integer(bound), Literal::Integer(value)) => Some(bound.cmp(value)),
            (Literal::Bytes(bound), Literal::Bytes(value)) => Some(bound.cmp(value)),
            // Writers do not tell 0.0 from -0.0, and filters may.
            (Literal::Float(bound), Literal::Float(value)) if *bound != 0.0 || *value != 0.0 => {
                bound.partial_cmp(value)
            }
            _ => None,
        };
        let (min, max) = (order(&self.min), order(&self.max));
        match comparison {
            Comparison::Eq => min != Some(Greater) && max != Some(Less),
            Comparison::NotEq => min != Some(Equal) || max != Some(Equal),
            Comparison::Lt => !matches!(min, Some(Greater | Equal)),
            Comparison::LtEq => min != Some(Greater),
            Comparison::Gt => !matches!(max, Some(Less | Equal)),
            Comparison::GtEq => max != Some(Less),
        }
    }
}

/// The statistics of a file, a stripe, a row group or a page, by the table's column numbers and in the table's types.
pub trait Summaries {
    fn summary(&self, column: usize) -> Summary;

    /// Probes the column's bloom filter, if it has one. Asked only once the bounds admit the value.
    fn may_contain(&self, _column: usize, _value: &Literal) -> bool {
        true
    }
}

impl Predicate {
    /// False only if no row can satisfy the predicate.
    pub fn may_hold(&self, rows: &impl Summaries) -> bool {
        match self {
            Self::And(terms) => terms.iter().all(|term| term.may_hold(rows)),
            Self::Or(terms) => terms.iter().any(|term| term.may_hold(rows)),
            Self::IsNull(column) => rows.summary(*column).may_have_nulls,
            Self::IsNotNull(column) => rows.summary(*column).may_have_values,
            Self::Compare { column, comparison, value } => {
                let summary = rows.summary(*column);
                // Zero and NaN each have several bit patterns, which hash apart.
                let has_one_hash = !matches!(value, Literal::Float(value) if *value == 0.0 || value.is_nan());
                summary.may_have_values
                    && summary.admits(*comparison, value)
                    && (*comparison != Comparison::Eq || !has_one_hash || rows.may_contain(*column, value))
            }
        }
    }

    /// Each column that is tested, and whether by equality, where a bloom filter would help.
    pub fn columns(&self) -> BTreeMap<usize, bool> {
        let mut columns = BTreeMap::new();
        let mut pending = vec![self];
        while let Some(predicate) = pending.pop() {
            match predicate {
                Self::And(terms) | Self::Or(terms) => pending.extend(terms),
                Self::IsNull(column) | Self::IsNotNull(column) => _ = columns.entry(*column).or_default(),
                Self::Compare { column, comparison, .. } => {
                    *columns.entry(*column).or_default() |= *comparison == Comparison::Eq;
                }
            }
        }
        columns
    }
}

/// The literals as values of a primitive type; `None` if they are not of it.
pub fn array_of_literals(literals: &[Literal], ty: &HiveType) -> Option<ArrayRef> {
    let mut builder = ColumnBuilder::new(ty, literals.len());
    literals.iter().try_for_each(|literal| append_literal(&mut builder, literal))?;
    builder.finish().ok()
}

/// `None` if the literal is not of the builder's type.
pub fn append_literal(builder: &mut ColumnBuilder, literal: &Literal) -> Option<()> {
    use ColumnBuilder::*;
    match (builder, literal) {
        (Boolean(out), &Literal::Integer(value)) => out.append_value(value != 0),
        (TinyInt(out), &Literal::Integer(value)) => out.append_value(value.try_into().ok()?),
        (SmallInt(out), &Literal::Integer(value)) => out.append_value(value.try_into().ok()?),
        (Int(out), &Literal::Integer(value)) => out.append_value(value.try_into().ok()?),
        (BigInt(out), &Literal::Integer(value)) => out.append_value(value.try_into().ok()?),
        (Date(out), &Literal::Integer(value)) => out.append_value(value.try_into().ok()?),
        (Decimal { values: out, .. } | Timestamp(out) | TimestampLocalTz(out), &Literal::Integer(value)) => {
            out.append_value(value);
        }
        (Float(out), &Literal::Float(value)) => out.append_value(value as f32),
        (Double(out), &Literal::Float(value)) => out.append_value(value),
        (Text(out), Literal::Bytes(bytes)) => out.append_value(str::from_utf8(bytes).ok()?),
        (Binary(out), Literal::Bytes(bytes)) => out.append_value(bytes),
        _ => return None,
    }
    Some(())
}

/// One batch of rows whose columns are decoded on demand.
pub trait LazyColumns {
    /// The column's values at `rows`, which ascend, or at all rows. Each column is asked for at most once.
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef>;

    /// Answers a filter for all rows without decoding them, as a dictionary can. Asked before any `decode`.
    fn shortcut(&mut self, _filter_number: usize, _filter: &dyn RowFilter) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }
}

/// The values at `rows`, or all of them.
pub fn take_rows(array: ArrayRef, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
    Ok(match rows {
        Some(rows) => take(&array, rows.values())?,
        None => array,
    })
}

/// Applies a scan's filters and projection, batch by batch.
pub struct Sieve {
    scan: Scan,
    schema: SchemaRef,
    /// The filters in the order in which they are tried: the optional ones by how strict they are, with
    /// the others after those that leave next to nothing.
    trials: Mutex<Vec<Trial>>,
}

/// How one filter has done.
struct Trial {
    number: usize,
    is_optional: bool,
    /// Of the rows that it has seen lately.
    share_passing: f32,
    batches_left_out: u32,
}

impl Trial {
    /// An optional filter that passes most rows is tried only now and then, in case the rows have changed.
    fn is_due(&mut self) -> bool {
        self.batches_left_out =
            if self.is_optional && self.share_passing > 0.8 { (self.batches_left_out + 1) % 16 } else { 0 };
        self.batches_left_out == 0
    }

    fn is_strict(&self) -> bool {
        self.is_optional && self.share_passing < 0.03
    }

    fn note(&mut self, before: usize, after: usize) {
        self.share_passing = after as f32 / before as f32;
    }
}

impl Sieve {
    /// `columns` are all of the table's.
    pub fn new(scan: &Scan, columns: &[Column]) -> Self {
        let offset = Scan::offset_column();
        let projected = scan.projection.iter().map(|&at| if at == Scan::OFFSET { &offset } else { &columns[at] });
        let trial = |(number, filter): (usize, &std::sync::Arc<dyn RowFilter>)| Trial {
            number,
            is_optional: filter.is_optional(),
            share_passing: 0.0,
            batches_left_out: 0,
        };
        let trials = Mutex::new(scan.filters.iter().enumerate().map(trial).collect());
        Self { scan: scan.clone(), schema: arrow_schema(projected), trials }
    }

    /// The columns that are projected or filtered on, ascending.
    pub fn needed_columns(&self) -> Vec<usize> {
        let filtered = self.scan.filters.iter().flat_map(|filter| filter.columns());
        let mut needed: Vec<_> = self.scan.projection.iter().chain(filtered).copied().collect();
        needed.retain(|&column| column != Scan::OFFSET);
        needed.sort_unstable();
        needed.dedup();
        needed
    }

    /// The projected batch, or `None` if no row passes. Each filter sees only the rows that passed the ones before it.
    pub fn sift(&self, row_count: usize, columns: &mut impl LazyColumns) -> Result<Option<RecordBatch>> {
        let mut survivors = Survivors { count: row_count, rows: None, pending: None, decoded: Vec::new() };
        let mut trials = self.trials.lock().unwrap_or_else(PoisonError::into_inner);
        trials.sort_by_key(|trial| {
            (!trial.is_strict(), trial.is_optional.then_some((trial.share_passing * 1000.0) as u32))
        });
        let mut later: Vec<(&mut Trial, &dyn RowFilter)> = Vec::new();
        for trial in trials.iter_mut() {
            let (filter, before) = (self.scan.filters[trial.number].as_ref(), survivors.count);
            if before == 0 || !trial.is_due() {
                continue;
            }
            // A shortcut looks at all rows, which a cheap test of a few is not worth.
            let is_worth_it = match trial.is_optional {
                true => later.is_empty() && before > row_count / 4,
                false => before > row_count / 32 && !later.iter().any(|(trial, _)| trial.is_strict()),
            };
            match if is_worth_it { columns.shortcut(trial.number, filter)? } else { None } {
                Some(passing) => {
                    survivors.keep(passing);
                    trial.note(before, survivors.count);
                }
                None => later.push((trial, filter)),
            }
        }
        while survivors.count > 0 && !later.is_empty() {
            let ((trial, filter), before) = (later.remove(0), survivors.count);
            let passing = filter.evaluate(&survivors.arrays(filter.columns(), columns)?)?;
            let is_filtered_later = |column| later.iter().any(|(_, filter)| filter.columns().contains(&column));
            survivors.decoded.retain(|(column, _)| self.scan.projection.contains(column) || is_filtered_later(*column));
            survivors.keep(passing);
            trial.note(before, survivors.count);
        }
        if survivors.count == 0 {
            return Ok(None);
        }
        let arrays = survivors.arrays(&self.scan.projection, columns)?;
        let options = RecordBatchOptions::new().with_row_count(Some(survivors.count));
        Ok(Some(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?))
    }
}

/// The rows of a batch that have passed so far.
struct Survivors {
    count: usize,
    rows: Option<UInt32Array>,
    /// Which of `rows` remain. It is applied only when a column is wanted, so a bare count never lists rows.
    pending: Option<BooleanBuffer>,
    /// Values at `rows`.
    decoded: Vec<(usize, ArrayRef)>,
}

impl Survivors {
    fn keep(&mut self, passing: BooleanBuffer) {
        let passing = self.pending.take().map(|earlier| &earlier & &passing).unwrap_or(passing);
        self.count = passing.count_set_bits();
        self.pending = (self.count < passing.len()).then_some(passing);
    }

    fn apply_pending(&mut self) -> Result<()> {
        let Some(passing) = self.pending.take() else { return Ok(()) };
        let kept = UInt32Array::from(set_places(&passing));
        for (_, array) in &mut self.decoded {
            *array = take(array, kept.values())?;
        }
        self.rows = Some(match &self.rows {
            Some(rows) => UInt32Array::from_iter_values(kept.values().iter().map(|&at| rows.value(at as usize))),
            None => kept,
        });
        Ok(())
    }

    fn arrays(&mut self, wanted: &[usize], columns: &mut impl LazyColumns) -> Result<Vec<ArrayRef>> {
        let mut array = |&column: &usize| {
            self.apply_pending()?;
            if let Some((_, array)) = self.decoded.iter().find(|(decoded, _)| *decoded == column) {
                return Ok(array.clone());
            }
            let array = columns.decode(column, self.rows.as_ref())?;
            self.decoded.push((column, array.clone()));
            Ok(array)
        };
        wanted.iter().map(&mut array).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{AsArray, Int32Array};
    use arrow::datatypes::Int32Type;

    use super::*;

    impl Summaries for Summary {
        fn summary(&self, _: usize) -> Summary {
            self.clone()
        }
    }

    fn holds(summary: &Summary, comparison: Comparison, value: Literal) -> bool {
        Predicate::Compare { column: 0, comparison, value }.may_hold(summary)
    }

    #[test]
    fn bounds_admit_exactly_what_some_value_between_them_satisfies() {
        use Comparison::*;
        type Test = fn(&i128, &i128) -> bool;
        let tests: [(_, Test); 6] =
            [(Eq, i128::eq), (NotEq, i128::ne), (Lt, i128::lt), (LtEq, i128::le), (Gt, i128::gt), (GtEq, i128::ge)];
        for (min, max) in [(1, 1), (1, 3)] {
            let summary =
                Summary { min: Some(Literal::Integer(min)), max: Some(Literal::Integer(max)), ..Summary::UNKNOWN };
            for (comparison, test) in tests {
                for value in 0..5 {
                    let expected = (min..=max).any(|row| test(&row, &value));
                    assert_eq!(holds(&summary, comparison, Literal::Integer(value)), expected);
                    assert!(holds(&Summary::UNKNOWN, comparison, Literal::Integer(value)));
                    assert!(!holds(&Summary::ALL_NULL, comparison, Literal::Integer(value)));
                }
            }
        }
    }

    #[test]
    fn nan_and_signed_zero_are_never_ruled_out() {
        let bounds = Summary { min: Some(Literal::Float(0.0)), max: Some(Literal::Float(1.0)), ..Summary::UNKNOWN };
        assert!(holds(&bounds, Comparison::Lt, Literal::Float(0.0)));
        assert!(holds(&bounds, Comparison::Eq, Literal::Float(f64::NAN)));
        assert!(!holds(&bounds, Comparison::Gt, Literal::Float(2.0)));
        assert!(holds(&Summary { may_have_nan: true, ..bounds }, Comparison::Gt, Literal::Float(2.0)));
    }

    struct MultipleOf([usize; 1], i32);

    impl RowFilter for MultipleOf {
        fn columns(&self) -> &[usize] {
            &self.0
        }

        fn evaluate(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer> {
            Ok(columns[0].as_primitive::<Int32Type>().values().iter().map(|value| value % self.1 == 0).collect())
        }
    }

    /// Row `r` of column `c` is `r + c`. Records each column asked for, and for how many rows.
    struct Counting(Vec<(usize, usize)>);

    impl LazyColumns for Counting {
        fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
            self.0.push((column, rows.map_or(20, |rows| rows.len())));
            take_rows(Arc::new(Int32Array::from_iter_values((0..20).map(|row| row + column as i32))), rows)
        }
    }

    #[test]
    fn each_column_is_decoded_once_and_only_for_surviving_rows() {
        let columns = ["a", "b", "c"].map(|name| Column::new(name, HiveType::Int));
        let sift = |divisor| {
            let filters: Vec<Arc<dyn RowFilter>> =
                vec![Arc::new(MultipleOf([0], 2)), Arc::new(MultipleOf([1], divisor))];
            let sieve = Sieve::new(&Scan { projection: vec![2, 0], filters, ..Scan::default() }, &columns);
            let mut lazy = Counting(Vec::new());
            (sieve.sift(20, &mut lazy).unwrap(), lazy.0)
        };
        let (batch, asked) = sift(3);
        let batch = batch.unwrap();
        assert_eq!(batch.column(0).as_primitive::<Int32Type>().values(), &[4, 10, 16]);
        assert_eq!(batch.column(1).as_primitive::<Int32Type>().values(), &[2, 8, 14]);
        assert_eq!(asked, [(0, 20), (1, 10), (2, 3)]);
        assert_eq!(sift(2), (None, vec![(0, 20), (1, 10)]));
    }
}
