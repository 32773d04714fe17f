//! Rules out manifests and files by their partitions and their columns' bounds.

use combdb_formats::scan::skip::{Summaries, Summary};
use combdb_formats::{Comparison, Literal, Predicate};

use crate::manifest::Manifest;
use crate::partition::SpecField;
use crate::value::{NANOS_PER_MICRO, decode, is_nan};
use crate::{ContentFile, Field, Spec, Transform, Type};

/// A predicate on a spec's fields that holds in every partition with a row that passes `predicate`.
pub(crate) fn project(predicate: &Predicate, columns: &[Field], spec: &Spec) -> Predicate {
    let all = |terms: &[Predicate]| terms.iter().map(|term| project(term, columns, spec)).collect();
    let column = match predicate {
        Predicate::And(terms) => return Predicate::And(all(terms)),
        Predicate::Or(terms) => return Predicate::Or(all(terms)),
        Predicate::IsNull(column) | Predicate::IsNotNull(column) | Predicate::Compare { column, .. } => {
            columns.get(*column)
        }
    };
    let is_of_column = |field: &SpecField| {
        field.transform != Transform::Void
            && column.is_some_and(|it| it.id == field.source.id && !it.ty.is_shown_as_text())
    };
    let fields = spec.fields.iter().enumerate().filter(|(_, field)| is_of_column(field));
    let term = |(place, field)| match predicate {
        Predicate::Compare { comparison, value, .. } => compared(place, field, *comparison, value),
        Predicate::IsNull(_) => vec![Predicate::IsNull(place)],
        _ => vec![Predicate::IsNotNull(place)],
    };
    Predicate::And(fields.flat_map(term).collect())
}

fn compared(
    column: usize,
    SpecField { source, transform, .. }: &SpecField,
    comparison: Comparison,
    value: &Literal,
) -> Vec<Predicate> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq};
    let term = |comparison, value| Predicate::Compare { column, comparison, value };
    let transformed = |step: i128| {
        let nearest = if let Literal::Integer(value) = value {
            Literal::Integer(value.saturating_add(step))
        } else {
            value.clone()
        };
        transform.apply(nearest, &source.ty)
    };
    let at_least = |step| transformed(step).map(|bound| term(GtEq, bound));
    let at_most = |step| match transformed(step)? {
        // Before its version 0.11, Iceberg counted times before 1970 one too high.
        Literal::Integer(count @ ..0) if transform.is_of_time() => Some(term(LtEq, Literal::Integer(count + 1))),
        bound => Some(term(LtEq, bound)),
    };
    let terms = match (transform, comparison) {
        (Transform::Identity, _) => [Some(term(comparison, value.clone())), None],
        (Transform::Bucket(_), Eq) => [transformed(0).map(|bucket| term(Eq, bucket)), None],
        (Transform::Bucket(_), _) | (_, Comparison::NotEq) => [None, None],
        (_, Eq) => [at_least(0), at_most(0)],
        (_, Lt) => [at_most(-1), None],
        (_, LtEq) => [at_most(0), None],
        (_, Gt) => [at_least(1), None],
        (_, GtEq) => [at_least(0), None],
    };
    terms.into_iter().flatten().collect()
}

/// The bounds of a column, or of a spec's field. Some writers have let NaN be one, and then neither holds.
fn between(bounds: [Option<&[u8]>; 2], ty: &Type, has_nan: Option<bool>) -> Summary {
    let [min, max] = bounds.map(|bytes| decode(bytes?, ty));
    let may_have_nan = matches!(ty, Type::Float | Type::Double) && has_nan != Some(false);
    if ty.is_shown_as_text() || min.iter().chain(&max).any(is_nan) {
        return Summary { may_have_nan, ..Summary::UNKNOWN };
    }
    Summary { min, max, may_have_nan, ..Summary::UNKNOWN }
}

/// One partition's values.
pub(crate) struct InPartition<'a>(pub &'a [Option<Literal>]);

impl Summaries for InPartition<'_> {
    fn summary(&self, place: usize) -> Summary {
        match &self.0[place] {
            None => Summary::ALL_NULL,
            Some(value) if is_nan(value) => Summary { may_have_nan: true, ..Summary::UNKNOWN },
            value => Summary { min: value.clone(), max: value.clone(), may_have_nulls: false, ..Summary::UNKNOWN },
        }
    }
}

/// The partitions of a manifest.
pub(crate) struct InManifest<'a>(pub &'a Manifest, pub &'a Spec);

impl Summaries for InManifest<'_> {
    fn summary(&self, place: usize) -> Summary {
        let Some(range) = self.0.partitions.get(place) else {
            return Summary { may_have_nan: true, ..Summary::UNKNOWN };
        };
        let bounds = range.bounds.each_ref().map(Option::as_deref);
        Summary { may_have_nulls: range.has_null, ..between(bounds, &self.1.fields[place].result.ty, range.has_nan) }
    }
}

/// The columns of a data file.
pub(crate) struct InFile<'a>(pub &'a ContentFile, pub &'a [Field]);

impl Summaries for InFile<'_> {
    fn summary(&self, column: usize) -> Summary {
        fn of<T>(pairs: &[(i32, T)], id: i32) -> Option<&T> {
            pairs.iter().find(|(own, _)| *own == id).map(|(_, value)| value)
        }
        let Self(ContentFile { metrics, rows, .. }, columns) = self;
        let Some(Field { id, ty, .. }) = columns.get(column).filter(|it| it.ty.is_primitive()) else {
            return Summary::UNKNOWN;
        };
        let bounds = [&metrics.lower, &metrics.upper].map(|bounds| of(bounds, *id).map(Vec::as_slice));
        let (mut summary, nulls) =
            (between(bounds, ty, of(&metrics.nans, *id).map(|it| *it != 0)), of(&metrics.nulls, *id));
        // A file that was adopted may have nanoseconds, which its bounds lack.
        if let (Type::Timestamp | Type::TimestampTz, Some(Literal::Integer(nanos))) = (ty, &mut summary.max) {
            *nanos += NANOS_PER_MICRO - 1;
        }
        Summary { may_have_nulls: nulls != Some(&0), may_have_values: nulls != Some(&(*rows as i64)), ..summary }
    }
}
