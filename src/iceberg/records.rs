//! The records of manifests and metadata tables, whose parts go by their field ids.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, StructArray};
use combdb_formats::scan::skip::append_literal;
use combdb_formats::{ByteSource, Container, Error, Literal, Properties, Result, Scan};
use combdb_threads::lock;
use combdb_types::arrays::arrow_schema;
use combdb_types::value::{ColumnBuilder, ColumnView, Values};
use combdb_types::{Column, HiveType};

use crate::value::literal_at;
use crate::{Field, Storage, Type};

/// A value on its way to a file or a result.
#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Single(Literal),
    List(Vec<Value>),
    Map(Vec<[Value; 2]>),
    /// Those that the type lacks are left out, and those that it has besides are NULL.
    Record(Vec<(i32, Value)>),
}

macro_rules! singles {
    ($($ty:ty: |$value:ident| $literal:expr;)*) => {$(
        impl From<$ty> for Value {
            fn from($value: $ty) -> Self {
                Self::Single($literal)
            }
        }
    )*};
}

singles! {
    Literal: |literal| literal;
    bool: |value| Literal::Integer(value.into());
    i32: |value| Literal::Integer(value.into());
    i64: |value| Literal::Integer(value.into());
    u64: |value| Literal::Integer(value.into());
    &str: |text| Literal::Bytes(text.into());
    Vec<u8>: |bytes| Literal::Bytes(bytes);
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Value {
    /// NULL if there are none.
    pub fn list_of<T: Into<Self> + Copy>(items: &[T]) -> Self {
        if items.is_empty() { Self::Null } else { Self::List(items.iter().map(|item| (*item).into()).collect()) }
    }

    /// NULL if there are none.
    pub fn map_of<T: Into<Self> + Clone>(pairs: &[(i32, T)]) -> Self {
        let pair = |(key, value): &(i32, T)| [(*key).into(), value.clone().into()];
        if pairs.is_empty() { Self::Null } else { Self::Map(pairs.iter().map(pair).collect()) }
    }

    fn append_to(&self, builder: &mut ColumnBuilder, ty: &Type) -> Option<()> {
        let append_all = |values: &[Self], builders: [&mut ColumnBuilder; 2]| {
            values.iter().zip(builders).zip(ty.parts()).try_for_each(|((it, out), part)| it.append_to(out, &part.ty))
        };
        match (self, builder) {
            (Self::Null, builder) => builder.append_null(),
            (Self::Single(literal), builder) => append_literal(builder, literal)?,
            (Self::List(items), ColumnBuilder::Array(out)) => {
                items.iter().try_for_each(|item| item.append_to(&mut out.elements, &ty.parts().first()?.ty))?;
                out.end_row();
            }
            (Self::Map(pairs), ColumnBuilder::Map(out)) => {
                pairs.iter().try_for_each(|pair| append_all(pair, [&mut out.keys, &mut out.values]))?;
                out.end_row();
            }
            (Self::Map(pairs), ColumnBuilder::Array(out)) => {
                let ColumnBuilder::Struct(entries) = &mut out.elements else { return None };
                for pair in pairs {
                    append_all(pair, entries.fields.get_disjoint_mut([0, 1]).ok()?)?;
                    entries.end_row();
                }
                out.end_row();
            }
            (Self::Record(values), ColumnBuilder::Struct(out)) => {
                for (field, builder) in ty.parts().iter().zip(&mut out.fields) {
                    values
                        .iter()
                        .find(|(id, _)| *id == field.id)
                        .map_or(&Self::Null, |it| &it.1)
                        .append_to(builder, &field.ty)?;
                }
                out.end_row();
            }
            _ => return None,
        }
        Some(())
    }
}

/// The records as a batch of `columns`, which stand for `fields`.
pub(crate) fn batch(fields: &[Field], columns: &[Column], records: impl Iterator<Item = Value>) -> Result<RecordBatch> {
    let (ty, mut builder) = (Type::Struct(fields.to_vec()), ColumnBuilder::new(&HiveType::Struct(columns.to_vec()), 0));
    for record in records {
        record
            .append_to(&mut builder, &ty)
            .ok_or_else(|| Error::corrupt("a value of a manifest is not of its type"))?;
    }
    let rows = StructArray::from(builder.finish()?.to_data());
    Ok(RecordBatch::try_new(arrow_schema(columns), rows.columns().to_vec())?)
}

/// The bytes of an Avro file.
pub(crate) fn write(
    name: &str,
    fields: &[Field],
    header: Properties,
    records: impl Iterator<Item = Value>,
) -> Result<Vec<u8>> {
    #[derive(Clone, Default)]
    struct Shared(Arc<Mutex<Vec<u8>>>);

    impl Write for Shared {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            lock(&self.0).write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let (format, bytes) =
        (Storage::for_manifests().for_writing(Container::Avro, fields, name, header), Shared::default());
    let mut writer = format.write(Box::new(bytes.clone()))?;
    writer.write(&batch(fields, &format.columns, records)?)?;
    writer.close()?;
    Ok(std::mem::take(&mut lock(&bytes.0)))
}

/// Gives each record of an Avro file to `visit`, with only these fields decoded.
pub(crate) fn read(
    file: Arc<dyn ByteSource>,
    fields: Vec<Field>,
    mut visit: impl FnMut(Cell) -> Result<()>,
) -> Result<()> {
    let format = Storage::for_manifests().for_reading(Container::Avro, &fields);
    let (name, size) = (file.name().to_owned(), file.size());
    if size == 0 {
        return Err(Error::corrupt("the manifest is empty").at(&name, 0));
    }
    let scan = Scan { projection: (0..fields.len()).collect(), ..Scan::default() };
    let (ty, stored) = (Type::Struct(fields), HiveType::Struct(format.columns.clone()));
    for batch in format.read(file, 0..size, &scan)? {
        let rows = StructArray::from(batch?);
        let view = ColumnView::new(&rows, &stored)?;
        for row in 0..arrow::array::Array::len(&rows) {
            visit(Cell { view: &view, ty: &ty, row }).map_err(|error| error.at(&name, 0))?;
        }
    }
    Ok(())
}

/// A value that has been read, and is not NULL.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    view: &'a ColumnView,
    ty: &'a Type,
    row: usize,
}

impl<'a> Cell<'a> {
    fn unless_null(view: &'a ColumnView, ty: &'a Type, row: usize) -> Option<Self> {
        (!view.is_null(row)).then_some(Self { view, ty, row })
    }

    /// A record's field. `None` if it is NULL, or was not read.
    pub fn get(self, id: i32) -> Option<Self> {
        let (Values::Struct(views), fields) = (&self.view.values, self.ty.parts()) else { return None };
        let place = fields.iter().position(|field| field.id == id)?;
        Self::unless_null(&views[place].1, &fields[place].ty, self.row)
    }

    pub fn require(self, id: i32) -> Result<Self> {
        let name = || self.ty.parts().iter().find(|field| field.id == id).map_or("", |field| &field.name);
        self.get(id).ok_or_else(|| Error::corrupt(format!("a record lacks its {}", name())))
    }

    pub fn literal(self) -> Option<Literal> {
        literal_at(self.view, self.row)
    }

    /// A boolean is 0 or 1.
    pub fn number(self) -> i64 {
        if let Some(Literal::Integer(value)) = self.literal() { value as i64 } else { 0 }
    }

    pub fn bytes(self) -> &'a [u8] {
        if let Values::Binary(values) = &self.view.values { values.value(self.row) } else { self.text().as_bytes() }
    }

    pub fn text(self) -> &'a str {
        if let Values::Text { values, .. } = &self.view.values { values.value(self.row) } else { "" }
    }

    /// The elements of a list. Those of a map whose keys are numbers are records of a key and a value.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let ty = if let Type::List(element) = self.ty { &element.ty } else { self.ty };
        let (view, rows) = match &self.view.values {
            Values::Array { offsets, elements } => (&**elements, ColumnView::children(offsets, self.row)),
            _ => (self.view, 0..0),
        };
        rows.filter_map(move |row| Self::unless_null(view, ty, row))
    }

    /// The entries of a map whose keys are numbers.
    pub fn entries(self) -> impl Iterator<Item = (i32, Self)> {
        self.items().filter_map(|pair| {
            let [key, value] = pair.ty.parts() else { return None };
            Some((pair.get(key.id)?.number() as i32, pair.get(value.id)?))
        })
    }
}
