//! Matches the schema that a file was written with to the table's, by Avro's rules.
//!
//! Where those rules give no conversion, as from an int to a string, the value keeps the file's type, and
//! [`crate::scan::evolve`] converts it as it would in any other format.

use combdb_types::{Column, HiveType};
use serde_json::Value;

use super::container::write_bytes;
use super::decode::{Plan, RecordPlan, Step};
use super::schema::{Field, Schema, TimeKind};
use crate::io::wire::write_zigzag;
use crate::logical::clock::Clock;
use crate::scan::evolve::mismatch;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Resolver {
    pub dates: Clock,
    pub instants: Clock,
    /// Maps lose the file's order, as in Hive.
    pub hashes_maps: bool,
}

impl Resolver {
    pub const PLAIN: Self = Self { dates: Clock::PLAIN, instants: Clock::PLAIN, hashes_maps: false };

    /// Gives a plan that fills one builder for each of `wanted`, and the type of each builder.
    pub fn record(self, written: &[Field], wanted: &[&Field]) -> Result<(RecordPlan, Vec<HiveType>)> {
        let mut steps: Vec<_> = written.iter().map(|field| Step::Skip(field.schema.clone())).collect();
        let (mut defaults, mut types) = (Vec::new(), Vec::new());
        for (number, field) in wanted.iter().enumerate() {
            let find = |is_named: &dyn Fn(&String) -> bool| {
                written
                    .iter()
                    .zip(&steps)
                    .position(|(field, step)| is_named(&field.name) && matches!(step, Step::Skip(_)))
            };
            let source = find(&|name| *name == field.name)
                .or_else(|| find(&|name| field.aliases.contains(name)))
                .or_else(|| find(&|name| name.eq_ignore_ascii_case(&field.name)));
            let resolved = match source {
                Some(source) => self.resolve(&written[source].schema, &field.schema).map(|(plan, ty)| {
                    steps[source] = Step::Read(number, plan);
                    ty
                }),
                None => encoded_default(field).and_then(|default| {
                    let (plan, ty) = Self::PLAIN.resolve(&field.schema, &field.schema)?;
                    defaults.push((number, default, plan));
                    Ok(ty)
                }),
            };
            types.push(resolved.map_err(|error| error.in_column(&field.name))?);
        }
        Ok((RecordPlan { steps, defaults }, types))
    }

    fn resolve(self, written: &Schema, wanted: &Schema) -> Result<(Plan, HiveType)> {
        let variants = wanted.variants();
        let mut types = Vec::new();
        let mut branch = |written: &Schema| match (written, &variants[..]) {
            (Schema::Null, _) => Ok(Plan::Null),
            (_, [(_, only)]) => self.resolve_branch(written, only).map(|(plan, ty)| {
                types.push(ty);
                plan
            }),
            _ => {
                let ranked = variants
                    .iter()
                    .enumerate()
                    .filter_map(|(tag, (_, wanted))| Some((closeness(written, wanted)?, tag)));
                let (_, tag) = ranked.min().ok_or_else(|| mismatch(&written.hive_type(), &wanted.hive_type()))?;
                Ok(Plan::Tagged(tag, Box::new(self.resolve_branch(written, variants[tag].1)?.0)))
            }
        };
        let plan = match written {
            Schema::Union(branches) if written.variants().len() > 1 => {
                let refused = |cause: Error| Plan::Refused(cause.to_string());
                Plan::Branches(branches.iter().map(|written| branch(written).unwrap_or_else(refused)).collect())
            }
            Schema::Union(branches) => Plan::Branches(branches.iter().map(branch).collect::<Result<_>>()?),
            _ => branch(written)?,
        };
        Ok((plan, if types.len() == 1 { types.remove(0) } else { wanted.hive_type() }))
    }

    /// Neither schema is a union.
    fn resolve_branch(self, written: &Schema, wanted: &Schema) -> Result<(Plan, HiveType)> {
        use Schema::*;
        let plan = match (written, wanted) {
            (Array(written), Array(wanted)) => {
                let (plan, ty) = self.resolve(written, wanted)?;
                return Ok((Plan::Array(Box::new(plan)), HiveType::array(ty)));
            }
            (Map(written), Map(wanted)) => {
                let (plan, ty) = self.resolve(written, wanted)?;
                let plan = match self.hashes_maps {
                    true => Plan::HashedMap(Box::new(plan), written.clone()),
                    false => Plan::Map(Box::new(plan)),
                };
                return Ok((plan, HiveType::map(HiveType::String, ty)));
            }
            (Record { fields: written, .. }, Record { fields: wanted, .. }) => {
                let (plan, types) = self.record(written, &Vec::from_iter(wanted))?;
                let columns = wanted.iter().zip(types).map(|(field, ty)| Column::new(&field.name, ty));
                return Ok((Plan::Record(plan), HiveType::Struct(columns.collect())));
            }
            (Array(_) | Map(_) | Record { .. } | Union(_) | Null, _) | (_, Array(_) | Map(_) | Record { .. }) => {
                return Err(mismatch(&written.hive_type(), &wanted.hive_type()));
            }
            (Boolean, Boolean) => Plan::Boolean,
            (Int | Date, Date) => Plan::Date(self.dates),
            (Timestamp(kind), Timestamp(_)) | (Int | Long, Timestamp(kind)) => self.timestamp(*kind),
            (Int | Date, Int) | (Int | Date | Long | Timestamp(_), Long) | (Int | Long, Float | Double) => {
                Plan::Integer
            }
            (Float, Float | Double) => Plan::Float,
            (Double, Double) => Plan::Double,
            (Text(_), Text(_) | Bytes(_) | Enum { .. }) => Plan::Bytes(None),
            (Bytes(length), Bytes(_) | Text(_)) | (Decimal { length, .. }, Bytes(_)) => Plan::Bytes(*length),
            (Decimal { length, scale, .. }, Decimal { .. }) | (Bytes(length), Decimal { scale, .. }) => {
                Plan::Decimal { length: *length, scale: *scale }
            }
            (Enum { symbols, .. }, Text(_)) => Plan::Enum(symbols.iter().cloned().map(Ok).collect()),
            (Enum { symbols, .. }, Enum { symbols: known, default }) => {
                let read_as = |symbol: &String| match known.contains(symbol) {
                    true => Ok(symbol.clone()),
                    false => default.clone().ok_or_else(|| format!("the table's enum has no symbol {symbol}")),
                };
                Plan::Enum(symbols.iter().map(read_as).collect())
            }
            _ => return self.resolve_branch(written, written),
        };
        Ok((plan, wanted.hive_type()))
    }

    fn timestamp(self, TimeKind { nanos_per_unit, is_local }: TimeKind) -> Plan {
        let clock = match nanos_per_unit {
            _ if is_local => Clock::PLAIN,
            1_000_000 => self.instants,
            // The writers that use the old calendar know only milliseconds.
            _ => self.instants.with_hybrid_calendar(false),
        };
        Plan::Timestamp { nanos_per_unit, clock }
    }
}

/// How well a branch of the table's union suits one of the file's: the lower, the better.
fn closeness(written: &Schema, wanted: &Schema) -> Option<u8> {
    use Schema::*;
    match (written, wanted) {
        _ if written == wanted => Some(0),
        (Record { name, .. }, Record { name: wanted, .. }) => Some(if name == wanted { 1 } else { 2 }),
        _ if std::mem::discriminant(written) == std::mem::discriminant(wanted) => Some(1),
        (Int | Date, Int | Date | Long) | (Long | Timestamp(_), Long | Timestamp(_)) => Some(2),
        (Int | Long, Float | Double) | (Float, Double) | (Text(_), Bytes(None)) | (Bytes(None), Text(_)) => Some(3),
        _ => None,
    }
}

/// A field that may be NULL needs no default.
fn encoded_default(field: &Field) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    match (encode_json(&field.schema, field.default.as_ref().unwrap_or(&Value::Null), &mut out), &field.default) {
        (Some(()), _) => Ok(out),
        (None, Some(default)) => Err(Error::invalid(format!("its default, {default}, is not of its type"))),
        (None, None) => Err(Error::invalid("the file lacks it, and the table's Avro schema gives it no default")),
    }
}

fn encode_json(schema: &Schema, json: &Value, out: &mut Vec<u8>) -> Option<()> {
    match schema {
        Schema::Null => json.as_null()?,
        Schema::Boolean => out.push(json.as_bool()?.into()),
        Schema::Int | Schema::Date | Schema::Long | Schema::Timestamp(_) => write_zigzag(out, json.as_i64()?),
        Schema::Float | Schema::Double => {
            let value = json.as_f64().or_else(|| json.as_str()?.parse().ok())?;
            if *schema == Schema::Float {
                out.extend((value as f32).to_le_bytes())
            } else {
                out.extend(value.to_le_bytes())
            }
        }
        Schema::Bytes(length) | Schema::Decimal { length, .. } => {
            // Each character stands for one byte.
            let bytes: Vec<u8> = json.as_str()?.chars().map(|letter| letter.try_into().ok()).collect::<Option<_>>()?;
            match length {
                Some(length) => out.extend((bytes.len() == *length).then_some(bytes)?),
                None => write_bytes(out, &bytes),
            }
        }
        Schema::Text(_) => write_bytes(out, json.as_str()?.as_bytes()),
        Schema::Enum { symbols, .. } => write_zigzag(out, symbols.iter().position(|symbol| json == symbol)? as i64),
        Schema::Array(items) => {
            for item in json.as_array()? {
                write_zigzag(out, 1);
                encode_json(items, item, out)?;
            }
            out.push(0);
        }
        Schema::Map(values) => {
            for (key, value) in json.as_object()? {
                write_zigzag(out, 1);
                write_bytes(out, key.as_bytes());
                encode_json(values, value, out)?;
            }
            out.push(0);
        }
        Schema::Record { fields, .. } => {
            let json = json.as_object()?;
            for field in fields {
                encode_json(&field.schema, json.get(&field.name).or(field.default.as_ref())?, out)?;
            }
        }
        Schema::Union(branches) => {
            let start = out.len();
            branches.iter().zip(0..).find_map(|(branch, number)| {
                out.truncate(start);
                write_zigzag(out, number);
                encode_json(branch, json, out)
            })?;
        }
    }
    Some(())
}
