//! Makes a schema of Hive's columns. A field that the last schema had keeps its id, so that old files still serve it.

use combdb_formats::{Error, Result};
use combdb_types::{Column, HiveType};
use serde_json::{Value, json};

use crate::metadata::NAME_MAPPING;
use crate::storage::Mapping;
use crate::{Field, Metadata, Schema, Type};

/// A column as a statement leaves it.
pub struct NewColumn {
    pub column: Column,
    /// Its name so far, if the statement changes this column alone. Only then can a field inside it be renamed.
    pub former_name: Option<String>,
    pub comment: Option<String>,
    pub is_required: bool,
}

impl Metadata {
    pub fn set_columns(&mut self, columns: &[NewColumn]) -> Result<()> {
        self.add_schema(columns, false)
    }

    /// For a table that loses all its files, and keeps its history. It still needs a new spec.
    pub fn replace_columns(&mut self, columns: &[NewColumn]) -> Result<()> {
        let unsorted = json!({"order-id": 0, "fields": []});
        if let Some(orders) = self.others.get_mut("sort-orders").and_then(Value::as_array_mut) {
            orders.extend((!orders.contains(&unsorted)).then_some(unsorted));
            self.others.insert("default-sort-order-id".to_owned(), json!(0));
        }
        self.add_schema(columns, true)
    }

    fn add_schema(&mut self, columns: &[NewColumn], replaces: bool) -> Result<()> {
        let old = self.schemas.iter().find(|it| it.schema_id == self.current_schema_id).cloned().unwrap_or_default();
        let (mut ids, mut fields) = (Ids { last: self.last_column_id, may_rename: false }, Vec::new());
        let former = |new: &NewColumn| old.place_of(new.former_name.as_ref().unwrap_or(&new.column.name));
        // As in other engines, a new table's own columns are numbered before the fields inside them.
        let own_ids: Vec<_> =
            columns.iter().map(|new| former(new).map_or_else(|| ids.next(), |at| old.fields[at].id)).collect();
        for (new, id) in columns.iter().zip(own_ids) {
            let Column { name, ty } = &new.column;
            ids.may_rename = new.former_name.is_some();
            let field = match former(new).map(|place| ids.changed(&old.fields[place], name, ty)) {
                Some(Err(_)) if replaces => ids.new_field(name, ty),
                Some(changed) => changed,
                None => ids.new_type(ty).map(|ty| Field::optional(id, name, ty)),
            };
            let mut field = field.map_err(|error| error.in_column(name))?;
            (field.required, field.doc) = (new.is_required, new.comment.clone());
            fields.push(field);
        }
        if fields == old.fields {
            return Ok(());
        }
        let schema_id = self.schemas.iter().map(|schema| schema.schema_id + 1).max().unwrap_or(0);
        let mut new = Schema { schema_id, fields, others: old.others.clone() };
        new.others.insert("type".to_owned(), "struct".into());
        if replaces {
            new.others.shift_remove("identifier-field-ids");
        }
        self.check_nothing_needs(&old, &new)?;
        self.extend_name_mapping(&new.fields)?;
        self.schemas.push(new);
        (self.current_schema_id, self.last_column_id) = (schema_id, ids.last);
        Ok(())
    }

    /// Other engines cannot open a table whose specs, orders or key name a field that is gone.
    fn check_nothing_needs(&self, old: &Schema, new: &Schema) -> Result<()> {
        let list = |value: Option<&Value>| value.and_then(Value::as_array).cloned().unwrap_or_default();
        let partitioned = self.partition_specs.iter().flat_map(|spec| &spec.fields).map(|field| json!(field.source_id));
        let orders = list(self.others.get("sort-orders"));
        let sorted = orders.iter().flat_map(|order| list(order.get("fields"))).map(|field| field["source-id"].clone());
        for (ids, role) in [
            (partitioned.collect(), "is or was partitioned"),
            (sorted.collect(), "is or was sorted"),
            (list(new.others.get("identifier-field-ids")), "identifies its rows"),
        ] {
            let mut gone =
                ids.iter().filter_map(Value::as_i64).map(|id| id as i32).filter(|id| new.find(*id).is_none());
            if let Some((_, field)) = gone.find_map(|id| old.find(id)) {
                return Err(Error::invalid(format!("{} cannot be dropped: the table {role} by it", field.name)));
            }
        }
        Ok(())
    }

    /// Lets files without field ids be read by the columns' present names, and by `other_names` of each column.
    pub fn map_names(&mut self, other_names: impl Fn(usize) -> Vec<String>) -> Result<()> {
        let mut mappings = Mapping::of(&self.schema()?.fields);
        mappings.iter_mut().enumerate().for_each(|(place, mapping)| mapping.names.extend(other_names(place)));
        self.properties.insert(NAME_MAPPING.to_owned(), json!(mappings).to_string());
        Ok(())
    }

    /// New fields get no names: a column of an old file that happens to have one is not theirs.
    fn extend_name_mapping(&mut self, fields: &[Field]) -> Result<()> {
        if let Some(mut mappings) = self.name_mapping()? {
            Mapping::extend(&mut mappings, fields);
            self.properties.insert(NAME_MAPPING.to_owned(), json!(mappings).to_string());
        }
        Ok(())
    }
}

struct Ids {
    last: i32,
    may_rename: bool,
}

impl Ids {
    fn next(&mut self) -> i32 {
        self.last += 1;
        self.last
    }

    fn new_field(&mut self, name: &str, ty: &HiveType) -> Result<Field> {
        Ok(Field::optional(self.next(), name, self.new_type(ty)?))
    }

    fn new_type(&mut self, ty: &HiveType) -> Result<Type> {
        Ok(match ty {
            HiveType::Boolean => Type::Boolean,
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => Type::Int,
            HiveType::BigInt => Type::Long,
            HiveType::Float => Type::Float,
            HiveType::Double => Type::Double,
            &HiveType::Decimal { precision, scale } => Type::Decimal { precision, scale },
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => Type::String,
            HiveType::Binary => Type::Binary,
            HiveType::Date => Type::Date,
            HiveType::Timestamp => Type::Timestamp,
            HiveType::TimestampLocalTz => Type::TimestampTz,
            HiveType::Array(element) => Type::List(Box::new(self.new_field("element", element)?)),
            HiveType::Map(key, value) => {
                let key = Field::required(self.next(), "key", self.new_type(key)?);
                Type::Map(Box::new([key, self.new_field("value", value)?]))
            }
            HiveType::Struct(fields) if !fields.is_empty() => {
                Type::Struct(fields.iter().map(|field| self.new_field(&field.name, &field.ty)).collect::<Result<_>>()?)
            }
            other => return Err(Error::invalid(format!("Iceberg tables cannot hold {other}"))),
        })
    }

    fn changed(&mut self, old: &Field, name: &str, ty: &HiveType) -> Result<Field> {
        let mut field = old.clone();
        if old.name.to_lowercase() != name.to_lowercase() {
            name.clone_into(&mut field.name);
        }
        field.ty = match (&old.ty, ty) {
            (same, _) if same.hive_type() == *ty => same.clone(),
            (Type::List(old), HiveType::Array(element)) => Type::List(Box::new(self.changed(old, "element", element)?)),
            (Type::Map(old), HiveType::Map(key, value)) if old[0].ty.hive_type() == **key => {
                Type::Map(Box::new([old[0].clone(), self.changed(&old[1], "value", value)?]))
            }
            (Type::Struct(old), HiveType::Struct(fields)) => Type::Struct(self.changed_fields(old, fields)?),
            (old, _) => match self.new_type(ty)? {
                new if is_promotion(old, &new) => new,
                _ => {
                    return Err(Error::invalid(format!(
                        "Iceberg cannot change {} to {ty}. It widens only INT to BIGINT, FLOAT to DOUBLE, and a \
                         DECIMAL's precision",
                        old.hive_type()
                    )));
                }
            },
        };
        Ok(field)
    }

    /// Fields match by name. As in Hive, one new name in the place of one that is gone renames that field.
    fn changed_fields(&mut self, old: &[Field], new: &[Column]) -> Result<Vec<Field>> {
        let place = |column: &Column| old.iter().position(|field| field.name.eq_ignore_ascii_case(&column.name));
        let mut sources: Vec<_> = new.iter().map(place).collect();
        let gone: Vec<_> = (0..old.len()).filter(|at| !sources.contains(&Some(*at))).collect();
        let added: Vec<_> = (0..new.len()).filter(|at| sources[*at].is_none()).collect();
        match (&gone[..], &added[..]) {
            ([], _) | (_, []) => {}
            ([gone], [added]) if gone == added && self.may_rename => sources[*added] = Some(*gone),
            _ => {
                return Err(Error::invalid(
                    "add and drop a struct's fields in separate statements, and rename one with CHANGE COLUMN",
                ));
            }
        }
        let field = |(Column { name, ty }, source): (&Column, Option<usize>)| match source {
            Some(source) => self.changed(&old[source], name, ty),
            None => self.new_field(name, ty),
        };
        new.iter().zip(sources).map(field).collect()
    }
}

fn is_promotion(old: &Type, new: &Type) -> bool {
    match (old, new) {
        (Type::Int, Type::Long) | (Type::Float, Type::Double) => true,
        (Type::Decimal { precision: old, scale: old_scale }, Type::Decimal { precision, scale }) => {
            old <= precision && old_scale == scale
        }
        _ => old.is_primitive() && old == new,
    }
}
