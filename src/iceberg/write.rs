//! Readies rows for a table's new files.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::Decimal128Type;
use combdb_formats::scan::skip::append_literal;
use combdb_formats::{Container, Error, FileFormat, Literal, Notices, Properties, Result};
use combdb_types::Column;
use combdb_types::nested::convert_parts;
use combdb_types::value::{ColumnBuilder, ColumnView, fits_precision};
use serde::{Deserialize, Serialize};

use crate::deletes::position_fields;
use crate::metrics::Mode;
use crate::partition::SpecField;
use crate::storage::Stored;
use crate::value::{NANOS_PER_MICRO, literal_at, text};
use crate::{Content, Field, Metadata, Spec, Storage, Tally, Transform, Type, container_named, stored_value};

/// One kind of new file. Plain data, so it can be sent to an executor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Writing {
    pub content: Content,
    pub container: Container,
    /// The rows of one partition share a file.
    pub spec: Spec,
    fields: Vec<Field>,
    /// For each field of the spec, the places that lead to its source through structs.
    sources: Vec<Vec<usize>>,
    modes: Vec<Mode>,
}

impl Writing {
    pub fn of_rows(metadata: &Metadata) -> Result<Self> {
        let (schema, spec) = (metadata.schema()?, metadata.default_spec()?);
        for field in &schema.fields {
            if let Some(ty) = field.ty.first(&|ty| ty.is_shown_as_text() || matches!(ty, Type::Fixed(_))) {
                return Err(Error::invalid(format!("combdb can read Iceberg's type {ty}, but not write it"))
                    .in_column(&field.name));
            }
        }
        let source = |field: &SpecField| match schema.find(field.source.id) {
            _ if field.transform == Transform::Void => Ok(Vec::new()),
            Some((places, _)) => Ok(places),
            None => {
                Err(Error::corrupt(format!("the table is partitioned by {}, which was dropped", field.source.name)))
            }
        };
        Ok(Self {
            content: Content::Data,
            container: metadata.container()?,
            sources: spec.fields.iter().map(source).collect::<Result<_>>()?,
            spec,
            fields: schema.fields.clone(),
            modes: schema.fields.iter().map(|field| Mode::of(field, &metadata.properties)).collect::<Result<_>>()?,
        })
    }

    /// Each data file gets a file of deletes, as if its path were their partition. The rows come in order.
    pub fn of_deletes(metadata: &Metadata) -> Result<Self> {
        let (fields, own_format) = (position_fields(), metadata.properties.get("write.delete.format.default"));
        let by_path =
            SpecField { source: fields[0].clone(), transform: Transform::Identity, result: fields[0].clone() };
        Ok(Self {
            content: Content::PositionDeletes,
            container: own_format.map_or_else(|| metadata.container(), |name| container_named(name))?,
            spec: Spec { id: 0, fields: vec![by_path] },
            modes: vec![Mode::Bounds(usize::MAX); fields.len()],
            fields,
            sources: vec![vec![0]],
        })
    }

    pub fn format(&self, storage: &Storage) -> FileFormat {
        storage.for_writing(self.container, &self.fields, "table", Properties::new())
    }

    pub fn file_name(&self, task: usize) -> String {
        let kind = if self.content == Content::Data { "" } else { "-deletes" };
        format!("{task:05}-{}{kind}.{}", uuid::Uuid::new_v4(), self.container.name().to_lowercase())
    }

    pub fn partition_columns(&self) -> Vec<Column> {
        self.spec.fields.iter().map(|field| field.result.column()).collect()
    }

    /// How many arrays [`Self::prepare`] takes: the table's columns, or one struct of a path and a position.
    pub fn input_count(&self) -> usize {
        if self.content == Content::Data { self.fields.len() } else { 1 }
    }

    /// The columns of [`Self::format`], and then the [`Self::partition_columns`].
    pub fn prepare(&self, input: &[ArrayRef], notices: &Notices) -> Result<Vec<ArrayRef>> {
        let input = if self.content == Content::Data { input } else { input[0].as_struct().columns() };
        let (mut fitted, mut stored) = (Vec::new(), Vec::new());
        for (field, array) in self.fields.iter().zip(input) {
            let mut convert = || {
                check_required(array, field)?;
                fitted.push(in_micros(array, &field.ty, &field.name, notices)?);
                Stored(self.container).to_file(&fitted[fitted.len() - 1], &field.ty)
            };
            stored.push(convert().map_err(|error| error.in_column(&field.name))?);
        }
        for (field, places) in self.spec.fields.iter().zip(&self.sources) {
            stored.push(partition_values(field, places, &fitted).map_err(|error| error.in_column(&field.source.name))?);
        }
        Ok(stored)
    }

    /// From the arrays of the [`Self::partition_columns`].
    pub fn partition_at(&self, columns: &[ArrayRef], row: usize) -> Result<crate::PartitionValues> {
        self.spec.fields.iter().zip(columns).map(|(field, array)| stored_value(array, &field.result.ty, row)).collect()
    }

    pub fn tally(&self) -> Tally {
        Tally::new(&self.fields, &self.modes)
    }
}

fn partition_values(
    SpecField { source, transform, result }: &SpecField,
    places: &[usize],
    columns: &[ArrayRef],
) -> Result<ArrayRef> {
    let mut array = columns[places.first().copied().unwrap_or(0)].clone();
    let mut builder = ColumnBuilder::new(&result.ty.hive_type(), array.len());
    if *transform == Transform::Void {
        (0..array.len()).for_each(|_| builder.append_null());
        return Ok(builder.finish()?);
    }
    for place in &places[1..] {
        let inner = array.as_struct().column(*place);
        array =
            make_array(inner.to_data().into_builder().nulls(NullBuffer::union(array.nulls(), inner.nulls())).build()?);
    }
    if *transform == Transform::Identity {
        return Ok(array);
    }
    let view = ColumnView::new(&array, &source.ty.hive_type())?;
    for row in 0..array.len() {
        let Some(value) = literal_at(&view, row).and_then(|value| transform.apply(value, &source.ty)) else {
            builder.append_null();
            continue;
        };
        let fits = match (&value, &result.ty) {
            (Literal::Integer(digits), Type::Decimal { precision, .. }) => fits_precision(*digits, *precision),
            _ => true,
        };
        if !fits || append_literal(&mut builder, &value).is_none() {
            return Err(Error::invalid(format!("{transform} gives a value too low for {}", result.ty.hive_type())));
        }
    }
    Ok(builder.finish()?)
}

/// What lies under a NULL does not count.
fn check_required(array: &ArrayRef, field: &Field) -> Result<()> {
    if field.required && array.logical_null_count() > 0 {
        return Err(Error::invalid(format!("{} is required, and cannot be NULL", field.name)));
    }
    let has_rule = |ty: &Type| ty.parts().iter().any(|part| part.required && part.name != "key");
    if field.ty.first(&has_rule).is_none() {
        return Ok(());
    }
    let (offsets, children) = match (array.as_list_opt::<i32>(), array.as_map_opt()) {
        (Some(list), _) => (Some(list.offsets()), std::slice::from_ref(list.values())),
        (_, Some(map)) => (Some(map.offsets()), map.entries().columns()),
        _ => (None, array.as_struct().columns()),
    };
    let valid = (0..array.len()).filter(|row| array.is_valid(*row));
    let rows = valid.flat_map(|row| offsets.map_or(row..row + 1, |offsets| ColumnView::children(offsets, row)));
    let rows = UInt32Array::from_iter_values(rows.map(|row| row as u32));
    children.iter().zip(field.ty.parts()).try_for_each(|(child, part)| check_required(&take(child, &rows, None)?, part))
}

/// Iceberg's timestamps have no nanoseconds.
fn in_micros(array: &ArrayRef, ty: &Type, column: &str, notices: &Notices) -> Result<ArrayRef> {
    if ty.first(&|ty| matches!(ty, Type::Timestamp | Type::TimestampTz)).is_none() {
        return Ok(array.clone());
    }
    if !ty.is_primitive() {
        let (sources, parts) = ((0..ty.parts().len()).map(Some), ty.parts());
        return convert_parts(array, &ty.hive_type(), sources, |at, part, _| {
            in_micros(part, &parts[at].ty, column, notices)
        });
    }
    let times = array.as_primitive::<Decimal128Type>();
    let mut finer = times.iter().flatten().filter(|nanos| nanos % NANOS_PER_MICRO != 0);
    let Some(first) = finer.next() else { return Ok(array.clone()) };
    let (count, first) = (1 + finer.count() as u64, text(&Literal::Integer(first), ty));
    notices.report(
        column,
        "lost their nanoseconds, since Iceberg keeps microseconds",
        count,
        "the new rows",
        first.as_bytes(),
    );
    let cut = times.unary::<_, Decimal128Type>(|nanos| nanos - nanos.rem_euclid(NANOS_PER_MICRO));
    Ok(Arc::new(cut.with_data_type(array.data_type().clone())))
}
