//! What a join or a top-k sort has learnt of one column, for the scans below it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Scalar, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::{gt_eq, lt_eq};
use arrow::compute::{SortOptions, max, min};
use arrow::datatypes::Float64Type;
use combdb_functions::Aggregator;
use combdb_kernels::KeyFilter;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use tokio::sync::watch;

/// `None` for as long as the scans are to wait.
pub(crate) struct RuntimeFilter(watch::Sender<Option<Arc<Learnt>>>);

pub(crate) enum Learnt {
    Nothing,
    /// A join's keys.
    Keys {
        members: KeyFilter,
        bounds: Option<[ScalarValue; 2]>,
    },
    /// No row that sorts after this one value is wanted.
    UpTo(ArrayRef, SortOptions),
}

impl RuntimeFilter {
    /// Scans wait until it is filled.
    pub fn awaited() -> Arc<Self> {
        Arc::new(Self(watch::Sender::new(None)))
    }

    /// It becomes stricter while the scans run.
    pub fn tightening() -> Arc<Self> {
        Arc::new(Self(watch::Sender::new(Some(Arc::new(Learnt::Nothing)))))
    }

    pub async fn ready(&self) {
        // It cannot fail while `self` is the sender.
        self.0.subscribe().wait_for(Option::is_some).await.ok();
    }

    pub fn current(&self) -> Arc<Learnt> {
        self.0.borrow().clone().unwrap_or_else(|| Arc::new(Learnt::Nothing))
    }

    pub(super) fn fill(&self, learnt: Learnt) {
        self.0.send_replace(Some(Arc::new(learnt)));
    }

    /// Keeps whichever bound sorts first.
    pub(super) fn tighten(&self, bound: ArrayRef, options: SortOptions) -> Result<()> {
        if let Learnt::UpTo(known, _) = &*self.current()
            && make_comparator(known, &bound, options)?(0, 0).is_le()
        {
            return Ok(());
        }
        self.fill(Learnt::UpTo(combdb_kernels::compact(&bound)?.0, options));
        Ok(())
    }
}

impl Learnt {
    pub(super) fn of_keys(keys: &ArrayRef) -> Result<Self> {
        let ty = keys.data_type();
        let bound = |function| {
            let mut group =
                Aggregator::new(function, vec![ty.clone()], ty.clone(), false, Vec::new()).ok()?.groups().ok()?;
            group.update(std::slice::from_ref(keys), &vec![0; keys.len()], 1).ok()?;
            ScalarValue::try_from_array(&group.values(1).ok()?, 0).ok()
        };
        let bounds = match keys.as_primitive_opt::<Float64Type>() {
            Some(numbers) => Some([min(numbers), max(numbers)].map(ScalarValue::Float64)),
            None => bound(min_udaf()).zip(bound(max_udaf())).map(Into::into),
        };
        Ok(Self::Keys { members: KeyFilter::of(keys)?, bounds })
    }

    /// The rows that may be wanted.
    pub fn passing(&self, column: &ArrayRef) -> Result<BooleanBuffer> {
        let (bound, options) = match self {
            Self::Keys { members, .. } => return Ok(members.may_contain(column)?),
            Self::UpTo(bound, options) if !bound.data_type().is_null() => (bound, options),
            Self::UpTo(..) | Self::Nothing => return Ok(BooleanBuffer::new_set(column.len())),
        };
        let compare = if options.descending { gt_eq } else { lt_eq };
        let values = match (bound.is_null(0), options.nulls_first) {
            (true, true) => BooleanBuffer::new_unset(column.len()),
            (true, false) => return Ok(BooleanBuffer::new_set(column.len())),
            (false, _) => compare(column, &Scalar::new(bound))?.into_parts().0,
        };
        Ok(match column.nulls() {
            Some(nulls) if options.nulls_first => &values | &!nulls.inner(),
            Some(nulls) => &values & nulls.inner(),
            None => values,
        })
    }
}
