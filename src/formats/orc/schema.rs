//! Between Hive's types and a file's list of types, which numbers the columns of the tree in pre-order.

use combdb_types::{Column, HiveType};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{StringPair, Type};

use crate::{Error, Result};

pub const MAX_DEPTH: usize = 100;

/// A tag is one byte, which Arrow holds as signed.
const MAX_VARIANTS: usize = 128;

/// One of a file's columns, nested ones too.
#[derive(Clone)]
pub struct FileColumn {
    pub id: usize,
    pub ty: HiveType,
    /// Spark stores a TIMESTAMP_NTZ as a BIGINT of microseconds, with an attribute that says so.
    pub counts_micros: bool,
    pub children: Vec<FileColumn>,
}

impl FileColumn {
    pub fn root(types: &[Type]) -> Result<Self> {
        Self::parse(types, &mut 0, 0)
    }

    fn parse(types: &[Type], next_id: &mut usize, depth: usize) -> Result<Self> {
        let id = *next_id;
        let malformed = || Error::corrupt(format!("the type of column {id} is malformed"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let node = types.get(id).ok_or_else(malformed)?;
        *next_id += 1;
        let child = |&child: &u32| {
            if child as usize == *next_id { Self::parse(types, next_id, depth + 1) } else { Err(malformed()) }
        };
        let children = node.subtypes.iter().map(child).collect::<Result<Vec<_>>>()?;
        let child_types = children.iter().map(|child| child.ty.clone());
        let kind = Kind::try_from(node.kind.unwrap_or(0))
            .map_err(|kind| Error::invalid(format!("column {id} has ORC type {}, which Hive lacks", kind.0)))?;
        let length = node.maximum_length.filter(|&length| length > 0);
        let is_ntz = |pair: &StringPair| (pair.key(), pair.value()) == ("spark.sql.catalyst.type", "timestamp_ntz");
        let counts_micros = kind == Kind::Long && node.attributes.iter().any(is_ntz);
        let ty = match (kind, &children[..]) {
            (_, []) if counts_micros => HiveType::Timestamp,
            (Kind::Boolean, []) => HiveType::Boolean,
            (Kind::Byte, []) => HiveType::TinyInt,
            (Kind::Short, []) => HiveType::SmallInt,
            (Kind::Int, []) => HiveType::Int,
            (Kind::Long, []) => HiveType::BigInt,
            (Kind::Float, []) => HiveType::Float,
            (Kind::Double, []) => HiveType::Double,
            (Kind::String, []) => HiveType::String,
            (Kind::Varchar, []) => length.map_or(HiveType::String, HiveType::Varchar),
            (Kind::Char, []) => HiveType::Char(length.unwrap_or(255)),
            (Kind::Binary, []) => HiveType::Binary,
            (Kind::Date, []) => HiveType::Date,
            (Kind::Timestamp, []) => HiveType::Timestamp,
            (Kind::TimestampInstant, []) => HiveType::TimestampLocalTz,
            (Kind::Decimal, []) => match (node.precision(), node.scale()) {
                // Hive 0.11 and 0.12 had no precision, and later ones read such a column as this type.
                (0, _) => HiveType::decimal(HiveType::MAX_PRECISION, 18),
                (precision @ ..=38, scale) if scale <= precision => HiveType::decimal(precision as u8, scale as u8),
                _ => return Err(malformed()),
            },
            (Kind::List, [element]) => HiveType::array(element.ty.clone()),
            (Kind::Map, [key, value]) => HiveType::map(key.ty.clone(), value.ty.clone()),
            (Kind::Struct, _) if node.field_names.len() == children.len() => HiveType::Struct(
                node.field_names.iter().zip(child_types).map(|(name, ty)| Column::new(name, ty)).collect(),
            ),
            (Kind::Union, _) if children.len() <= MAX_VARIANTS => HiveType::Union(child_types.collect()),
            _ => return Err(malformed()),
        };
        Ok(Self { id, ty, counts_micros, children })
    }

    /// The ids of this column and all that are nested in it.
    pub fn ids(&self) -> std::ops::Range<usize> {
        self.id..self.children.last().map_or(self.id + 1, |last| last.ids().end)
    }

    /// A file's top-level columns, with their names. A file whose rows are not structs has one.
    pub fn fields(&self) -> Vec<(&str, &Self)> {
        match &self.ty {
            HiveType::Struct(fields) => fields.iter().map(|field| field.name.as_str()).zip(&self.children).collect(),
            _ => vec![("_col0", self)],
        }
    }
}

fn too_deep() -> Error {
    Error::invalid(format!("ORC types may be nested at most {MAX_DEPTH} deep"))
}

/// The list of types for a table's columns. Refuses a type that ORC lacks.
pub fn file_types(columns: &[Column]) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    append_type(&HiveType::Struct(columns.to_vec()), "", 0, &mut types)?;
    Ok(types)
}

fn append_type(ty: &HiveType, column: &str, depth: usize, types: &mut Vec<Type>) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let mut node = Type::default();
    let (kind, children): (_, Vec<&HiveType>) = match ty {
        HiveType::Array(element) => (Kind::List, vec![element]),
        HiveType::Map(key, value) => (Kind::Map, vec![key, value]),
        HiveType::Struct(fields) => {
            node.field_names = fields.iter().map(|field| field.name.clone()).collect();
            (Kind::Struct, fields.iter().map(|field| &field.ty).collect())
        }
        HiveType::Union(variants) if variants.len() <= MAX_VARIANTS => (Kind::Union, variants.iter().collect()),
        _ => {
            let refused = || Error::invalid(format!("column {column}: ORC cannot store values of type {ty}"));
            (primitive_kind(ty, &mut node).ok_or_else(refused)?, Vec::new())
        }
    };
    node.set_kind(kind);
    let id = types.len();
    types.push(Type::default());
    for (position, child) in children.into_iter().enumerate() {
        node.subtypes.push(types.len() as u32);
        append_type(child, if depth == 0 { &node.field_names[position] } else { column }, depth + 1, types)?;
    }
    types[id] = node;
    Ok(())
}

/// Also sets the type's length, or its precision and scale.
fn primitive_kind(ty: &HiveType, node: &mut Type) -> Option<Kind> {
    match *ty {
        HiveType::Varchar(length) | HiveType::Char(length) => node.maximum_length = Some(length),
        HiveType::Decimal { precision, scale } => {
            (node.precision, node.scale) = (Some(precision.into()), Some(scale.into()));
        }
        _ => {}
    }
    Some(match ty {
        HiveType::Boolean => Kind::Boolean,
        HiveType::TinyInt => Kind::Byte,
        HiveType::SmallInt => Kind::Short,
        HiveType::Int => Kind::Int,
        HiveType::BigInt => Kind::Long,
        HiveType::Float => Kind::Float,
        HiveType::Double => Kind::Double,
        HiveType::Decimal { .. } => Kind::Decimal,
        HiveType::String => Kind::String,
        HiveType::Varchar(_) => Kind::Varchar,
        HiveType::Char(_) => Kind::Char,
        HiveType::Binary => Kind::Binary,
        HiveType::Date => Kind::Date,
        HiveType::Timestamp => Kind::Timestamp,
        HiveType::TimestampLocalTz => Kind::TimestampInstant,
        _ => return None,
    })
}
