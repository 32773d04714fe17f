//! Reads a column's groups as Hive's lists, maps and structs, under every layout that writers have used.

use std::sync::Arc;

use combdb_types::fit::keeps_values;
use combdb_types::{Column, HiveType};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::plain::{Leaf, Origin};
use crate::parquet::footer::field_id;
use crate::scan::evolve::{Matching, match_fields};
use crate::{Error, FieldId, Result};

/// A top-level column of a file.
pub struct Layout {
    pub root: Node,
    pub leaves: Vec<Arc<Leaf>>,
}

pub struct Node {
    pub ty: HiveType,
    pub shape: Shape,
    /// The first leaf under it, among its column's. That leaf's levels tell this node's story too.
    pub first_leaf: usize,
    /// Which levels stand for one of its values, or for a NULL in its place.
    pub slot: Slot,
    /// The definition level from which it is not NULL.
    pub defined: u32,
}

pub enum Shape {
    Leaf,
    Struct(Vec<Node>),
    List(Box<Node>),
    Map(Box<[Node; 2]>),
}

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub min_definition: u32,
    pub max_repetition: u32,
}

impl Slot {
    #[inline]
    pub fn holds(self, definition: u32, repetition: u32) -> bool {
        definition >= self.min_definition && repetition <= self.max_repetition
    }
}

/// Where a field sits among its ancestors.
#[derive(Clone, Copy, Default)]
struct Place {
    slot: Slot,
    defined: u32,
}

impl Place {
    fn optional(self) -> Self {
        Self { defined: self.defined + 1, ..self }
    }

    fn repeated(self) -> Self {
        let defined = self.defined + 1;
        Self { slot: Slot { min_definition: defined, max_repetition: self.slot.max_repetition + 1 }, defined }
    }
}

impl Layout {
    /// `wanted` is the table's type for the column, if there is a table, and `id` is its id in an Iceberg table.
    pub fn new(
        schema: &SchemaDescriptor,
        column: usize,
        wanted: Option<&HiveType>,
        id: Option<&FieldId>,
        matching: Matching,
        origin: &Arc<Origin>,
    ) -> Result<Self> {
        let (mut first_leaf, mut end) = (0, schema.num_columns());
        while first_leaf < end {
            let middle = first_leaf.midpoint(end);
            if schema.get_column_root_idx(middle) < column { first_leaf = middle + 1 } else { end = middle }
        }
        let mut builder = Builder { schema, matching, origin, first_leaf, leaves: Vec::new() };
        let root = builder.field(&schema.root_schema().get_fields()[column], Place::default(), wanted, id)?;
        Ok(Self { root, leaves: builder.leaves })
    }

    /// The only leaf of a column that is not nested.
    pub fn flat_leaf(&self) -> Option<&Arc<Leaf>> {
        if matches!(self.root.shape, Shape::Leaf) { self.leaves.first() } else { None }
    }

    /// That leaf, if its statistics are in the terms of a column of type `wanted`.
    pub fn summarized_leaf(&self, wanted: &HiveType) -> Option<&Arc<Leaf>> {
        self.flat_leaf().filter(|leaf| leaf.wide_scale.is_none() && keeps_values(&leaf.ty, wanted))
    }
}

struct Builder<'a> {
    schema: &'a SchemaDescriptor,
    matching: Matching,
    origin: &'a Arc<Origin>,
    first_leaf: usize,
    leaves: Vec<Arc<Leaf>>,
}

impl Builder<'_> {
    fn field(&mut self, field: &Type, place: Place, wanted: Option<&HiveType>, id: Option<&FieldId>) -> Result<Node> {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(field, place, wanted, id),
            Repetition::OPTIONAL => self.value(field, place.optional(), wanted, id),
            Repetition::REPEATED => {
                Ok(list(self.value(field, place.repeated(), element_of(wanted), FieldId::part(id, 0))?, place))
            }
        }
    }

    /// A field whose own repetition is already counted in `place`.
    fn value(&mut self, field: &Type, place: Place, wanted: Option<&HiveType>, id: Option<&FieldId>) -> Result<Node> {
        let first_leaf = self.leaves.len();
        let node = |ty, shape| Node { ty, shape, first_leaf, slot: place.slot, defined: place.defined };
        if field.is_primitive() {
            let number = self.first_leaf + first_leaf;
            let leaf = Leaf::new(number, self.schema.column(number), wanted, self.origin)?;
            let ty = leaf.ty.clone();
            self.leaves.push(Arc::new(leaf));
            return Ok(node(ty, Shape::Leaf));
        }
        let mark = match (field.get_basic_info().converted_type(), wanted) {
            (ConvertedType::NONE, Some(HiveType::Array(_))) => ConvertedType::LIST,
            (ConvertedType::NONE, Some(HiveType::Map(..))) | (ConvertedType::MAP_KEY_VALUE, _) => ConvertedType::MAP,
            (mark, _) => mark,
        };
        match field.get_fields() {
            [] => Err(Error::corrupt(format!("group {} has no fields", field.name()))),
            [inner] if mark != ConvertedType::NONE && inner.get_basic_info().repetition() == Repetition::REPEATED => {
                let is_map = mark == ConvertedType::MAP && !matches!(wanted, Some(HiveType::Array(_)));
                let first_part = FieldId::part(id, 0);
                match if inner.is_group() { inner.get_fields() } else { &[] } {
                    [key, value] if is_map => {
                        let (wanted_key, wanted_value) = match wanted {
                            Some(HiveType::Map(key, value)) => (Some(&**key), Some(&**value)),
                            _ => (None, None),
                        };
                        let key = self.field(key, place.repeated(), wanted_key, first_part)?;
                        let value = self.field(value, place.repeated(), wanted_value, FieldId::part(id, 1))?;
                        Ok(node(HiveType::map(key.ty.clone(), value.ty.clone()), Shape::Map(Box::new([key, value]))))
                    }
                    // The Avro and Thrift writers repeat the element itself, under these names.
                    [element] if inner.name() != "array" && inner.name() != format!("{}_tuple", field.name()) => {
                        Ok(list(self.field(element, place.repeated(), element_of(wanted), first_part)?, place))
                    }
                    _ => Ok(list(self.value(inner, place.repeated(), element_of(wanted), first_part)?, place)),
                }
            }
            fields => {
                let wanted = if let Some(HiveType::Struct(wanted)) = wanted { &wanted[..] } else { &[] };
                let (names, ids) = names_and_ids(fields, id.map(|id| &id.parts[..]));
                let sources = match_fields(names.iter().copied(), wanted, self.matching);
                let (mut columns, mut children) = (Vec::new(), Vec::new());
                for (position, field) in fields.iter().enumerate() {
                    let wanted = sources.iter().position(|&source| source == Some(position)).map(|at| &wanted[at].ty);
                    let child = self.field(field, place, wanted, ids[position])?;
                    columns.push(Column::new(names[position], child.ty.clone()));
                    children.push(child);
                }
                Ok(node(HiveType::Struct(columns), Shape::Struct(children)))
            }
        }
    }
}

/// The names under which a group's fields are matched. In an Iceberg table, they come from the `known` ids.
pub fn names_and_ids<'a>(
    fields: &'a [TypePtr],
    known: Option<&'a [FieldId]>,
) -> (Vec<&'a str>, Vec<Option<&'a FieldId>>) {
    let named = |field: &'a TypePtr| {
        let Some(known) = known else { return (field.name(), None) };
        let id = FieldId::find(known, field.name(), field_id(field));
        (FieldId::name_of(id), id)
    };
    fields.iter().map(named).unzip()
}

fn list(element: Node, place: Place) -> Node {
    let (ty, first_leaf) = (HiveType::array(element.ty.clone()), element.first_leaf);
    Node { ty, shape: Shape::List(Box::new(element)), first_leaf, slot: place.slot, defined: place.defined }
}

fn element_of(wanted: Option<&HiveType>) -> Option<&HiveType> {
    if let Some(HiveType::Array(element)) = wanted { Some(element) } else { None }
}
