//! What a manifest records of one file. The numbers are the spec's field ids.

use combdb_formats::{Container, Literal, Result};
use serde::{Deserialize, Serialize};

use crate::records::{Cell, Value};
use crate::value::decode;
use crate::{Field, Metrics, PartitionValues, Spec, Type, container_named, unsupported};

/// The field of a position delete that names its data file.
pub(crate) const DELETED_PATH: i32 = 2_147_483_546;
pub(crate) const DELETED_POSITION: i32 = 2_147_483_545;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Content {
    Data = 0,
    PositionDeletes = 1,
    EqualityDeletes = 2,
}

/// A file of rows, or of deletes.
#[derive(Clone, Debug, PartialEq)]
pub struct ContentFile {
    pub content: Content,
    pub path: String,
    pub container: Container,
    pub spec_id: i32,
    pub partition: PartitionValues,
    pub rows: u64,
    pub size: u64,
    pub metrics: Metrics,
    pub(crate) split_offsets: Vec<i64>,
    pub(crate) equality_ids: Vec<i32>,
    pub(crate) sort_order_id: Option<i32>,
    /// The one data file whose rows it deletes, if that is known.
    pub data_file: Option<String>,
}

impl ContentFile {
    /// It still needs its partition and its figures.
    pub fn new(content: Content, path: String, container: Container, spec_id: i32) -> Self {
        let (partition, rows, size, metrics, split_offsets, equality_ids, sort_order_id, data_file) =
            Default::default();
        Self {
            content,
            path,
            container,
            spec_id,
            partition,
            rows,
            size,
            metrics,
            split_offsets,
            equality_ids,
            sort_order_id,
            data_file,
        }
    }

    pub(crate) fn fields(partition: Type) -> Vec<Field> {
        let by_column = |id, name, key_id, ty| Field::optional(id, name, Type::map(key_id, Type::Int, ty));
        vec![
            Field::required(134, "content", Type::Int),
            Field::required(100, "file_path", Type::String),
            Field::required(101, "file_format", Type::String),
            Field::required(102, "partition", partition),
            Field::required(103, "record_count", Type::Long),
            Field::required(104, "file_size_in_bytes", Type::Long),
            by_column(108, "column_sizes", 117, Type::Long),
            by_column(109, "value_counts", 119, Type::Long),
            by_column(110, "null_value_counts", 121, Type::Long),
            by_column(137, "nan_value_counts", 138, Type::Long),
            by_column(125, "lower_bounds", 126, Type::Binary),
            by_column(128, "upper_bounds", 129, Type::Binary),
            Field::optional(131, "key_metadata", Type::Binary),
            Field::optional(132, "split_offsets", Type::list(133, Type::Long)),
            Field::optional(135, "equality_ids", Type::list(136, Type::Int)),
            Field::optional(140, "sort_order_id", Type::Int),
            Field::optional(143, "referenced_data_file", Type::String),
        ]
    }

    /// `show` may convert each of the partition's values.
    pub(crate) fn record(&self, spec: &Spec, show: fn(Literal, &Type) -> Literal) -> Vec<(i32, Value)> {
        const USUAL_BLOCK_BYTES: i64 = 64 << 20;
        let partition = spec.fields.iter().zip(&self.partition).map(|(field, bytes)| {
            let Field { id, ty, .. } = &field.result;
            (*id, bytes.as_ref().and_then(|bytes| decode(bytes, ty)).map(|literal| show(literal, ty)).into())
        });
        let Metrics { sizes, values, nulls, nans, lower, upper } = &self.metrics;
        vec![
            (134, (self.content as i32).into()),
            (100, self.path.as_str().into()),
            (101, self.container.name().into()),
            (102, Value::Record(partition.collect())),
            (103, self.rows.into()),
            (104, self.size.into()),
            (105, USUAL_BLOCK_BYTES.into()),
            (108, Value::map_of(sizes)),
            (109, Value::map_of(values)),
            (110, Value::map_of(nulls)),
            (137, Value::map_of(nans)),
            (125, Value::map_of(lower)),
            (128, Value::map_of(upper)),
            (132, Value::list_of(&self.split_offsets)),
            (135, Value::list_of(&self.equality_ids)),
            (140, self.sort_order_id.into()),
            (141, self.spec_id.into()),
            (143, self.data_file.as_deref().into()),
        ]
    }

    pub(crate) fn read(file: Cell, spec_id: i32, partition: PartitionValues) -> Result<Self> {
        let (path, format) = (file.require(100)?.text().to_owned(), file.require(101)?.text());
        if file.get(131).is_some_and(|key| !key.bytes().is_empty()) {
            return Err(unsupported(format!("{path} is encrypted")));
        } else if format.eq_ignore_ascii_case("puffin") {
            return Err(unsupported(format!("{path} holds deletion vectors")));
        }
        let content = match file.get(134).map_or(0, Cell::number) {
            0 => Content::Data,
            1 => Content::PositionDeletes,
            2 => Content::EqualityDeletes,
            other => return Err(unsupported(format!("{path} has content of the kind {other}"))),
        };
        let entries = |id| file.get(id).into_iter().flat_map(Cell::entries);
        let counts = |id| entries(id).map(|(column, count)| (column, count.number())).collect();
        let bounds = |id| Vec::from_iter(entries(id).map(|(column, bound)| (column, bound.bytes().to_vec())));
        let numbers = |id| file.get(id).into_iter().flat_map(Cell::items).map(Cell::number);
        let [least, most] =
            [125, 128].map(|id| entries(id).find(|(column, _)| *column == DELETED_PATH).map(|it| it.1.bytes()));
        let only_path = least.filter(|_| least == most).and_then(|bytes| str::from_utf8(bytes).ok());
        Ok(Self {
            partition,
            rows: file.require(103)?.number().max(0) as u64,
            size: file.require(104)?.number().max(0) as u64,
            metrics: Metrics {
                sizes: counts(108),
                values: counts(109),
                nulls: counts(110),
                nans: counts(137),
                lower: bounds(125),
                upper: bounds(128),
            },
            split_offsets: numbers(132).collect(),
            equality_ids: numbers(135).map(|id| id as i32).collect(),
            sort_order_id: file.get(140).map(|id| id.number() as i32),
            data_file: file
                .get(143)
                .map(Cell::text)
                .or(only_path)
                .filter(|_| content == Content::PositionDeletes)
                .map(str::to_owned),
            ..Self::new(content, path, container_named(format)?, spec_id)
        })
    }
}
