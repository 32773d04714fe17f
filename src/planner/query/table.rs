//! FROM's leaves: tables, CTEs and subqueries, with TABLESAMPLE.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use combdb_functions::{BucketingVersion, Typed};
use combdb_hiveql::ast::{self, AsOf, Ident, Insert, TableName, TableRef, TableSample, WithText};
use combdb_types::HiveType;
use datafusion_common::{ScalarValue, TableReference};
use datafusion_expr::{LogicalPlan, TableScanBuilder, TableSource, lit};

use crate::binder::{Binder, Names};
use crate::block::{Block, Place};
use crate::relation::{Field, PlanColumn, Qualifier, Relation, Visibility, qualify};
use crate::{Entry, Error, Read, Result, Sample, Table, Version, nearest, nodes};

impl Binder<'_> {
    #[recursive::recursive]
    pub(crate) fn relation(&mut self, relation: &ast::Relation) -> Result<Relation> {
        match relation {
            ast::Relation::Table(table) => self.table(table),
            ast::Relation::Subquery { query, alias, columns } => {
                let relation = self.query(query)?;
                self.aliased(relation, alias.as_ref(), columns)
            }
            ast::Relation::Join(join) => self.join(join),
            ast::Relation::LateralView(view) => self.lateral_view(view),
            ast::Relation::UniqueJoin(inputs) => self.unique_join(inputs),
        }
    }

    pub(super) fn aliased(&self, relation: Relation, alias: Option<&Ident>, columns: &[Ident]) -> Result<Relation> {
        if !columns.is_empty() {
            self.note_renamed(&relation);
        }
        relation.aliased(alias, columns)
    }

    /// From here on its columns go by their places, so a use of one does not name it.
    pub(super) fn note_renamed(&self, relation: &Relation) {
        relation.fields.iter().for_each(|field| self.catalog.note_column(&field.name));
    }

    pub(crate) fn table(&mut self, reference: &TableRef) -> Result<Relation> {
        let TableRef { name, path, properties, part, as_of, sample, alias } = reference;
        if path.is_none()
            && name.name.name == Insert::SHARED_SOURCE
            && let Some(shared) = &self.shared
        {
            return Ok(shared.clone());
        }
        let place = name.database.as_ref().unwrap_or(&name.name).position;
        let read = Read {
            properties: properties.clone(),
            sample: size_sample(sample.as_ref())?,
            part: part.as_ref().map(|part| part.name.clone()),
            version: as_of.as_ref().map(|as_of| self.version(as_of)).transpose().map_err(|error| error.at(place))?,
        };
        let found = match path {
            Some(path) => self.find_files(&name.name, path, &read),
            None => self.find(name, &read),
        };
        let Found { mut relation, partition_columns, database, bucketing } = found.map_err(|error| error.at(place))?;
        if bucketing.is_none() && (read.part.is_some() || read.version.is_some()) {
            return Err(Error::new(format!("{name} is no Iceberg table, so it has no snapshots")).at(place));
        }
        if bucketing.is_none() && read != Read::default() {
            let message = format!("{name} is no table, so it takes neither properties nor a sample by size");
            return Err(Error::new(message).at(place));
        }
        if let (None, Some(database)) = (&name.database, &database) {
            self.note_database(place, database);
        }
        let qualifier = match alias {
            Some(alias) => Qualifier { database: None, name: alias.name.clone() },
            None => Qualifier { database, name: name.name.name.clone() },
        };
        qualify(&mut relation.fields, Some(qualifier));
        match sample {
            Some(TableSample::Rows(rows)) => {
                relation.plan = self.row_samples.take(relation.plan, *rows, &relation.fields[partition_columns]);
            }
            Some(TableSample::Bucket { bucket, of, on }) => {
                let (columns, version) = bucketing.unwrap_or((vec![], BucketingVersion::V2));
                let own: Vec<_> = columns.into_iter().map(|column| ast::Expr::Column(Ident::new(column))).collect();
                let keys = self.sample_keys(if on.is_empty() { &own } else { on }, &relation, name);
                let number =
                    combdb_functions::bucket(keys.map_err(|error| error.at(place))?, *of, version, self.environment())?;
                relation.plan = nodes::filter(relation.plan, vec![number.expr.eq(lit(*bucket as i32 - 1))])?;
            }
            Some(TableSample::Percent(_) | TableSample::Bytes(_)) | None => {}
        }
        Ok(relation)
    }

    pub(crate) fn version(&mut self, as_of: &AsOf) -> Result<Version> {
        const NANOS_PER_MILLI: i128 = 1_000_000;
        let (AsOf::Time(expr) | AsOf::Version(expr)) = as_of;
        let value = self.expr(expr, &mut Block::default(), Place::scalar("AS OF"))?;
        let (ty, wanted) = match as_of {
            AsOf::Time(_) => (HiveType::TimestampLocalTz, "a constant time, such as '2024-01-31 12:00:00'"),
            AsOf::Version(_) if value.ty.is_text() => (HiveType::String, "a constant name of a branch or a tag"),
            AsOf::Version(_) => (HiveType::BigInt, "a snapshot's id, or the name of a branch or a tag"),
        };
        let fits = value.ty.is_text() || (ty == HiveType::BigInt) == value.ty.is_integer();
        let value = self.cast(value, &ty).ok().filter(|_| fits);
        match value.as_ref().and_then(Typed::constant) {
            Some(ScalarValue::Decimal128(Some(nanos), ..)) => Ok(Version::At(nanos.div_euclid(NANOS_PER_MILLI) as i64)),
            Some(ScalarValue::Int64(Some(id))) => Ok(Version::Snapshot(*id)),
            Some(ScalarValue::Utf8View(Some(name))) => {
                Ok(name.parse().map_or(Version::Named(name.clone()), Version::Snapshot))
            }
            _ => Err(Error::new(format!("A snapshot must be given by {wanted}"))),
        }
    }

    fn sample_keys(&mut self, keys: &[ast::Expr], relation: &Relation, name: &TableName) -> Result<Vec<Typed>> {
        if keys.is_empty() {
            return Err(Error::coded(10063, format!("Sampling expression needed for non-bucketed table {name}")));
        }
        let mut block = Block::new(relation.fields.as_slice().into());
        keys.iter().map(|key| self.expr(key, &mut block, Place::scalar("TABLESAMPLE"))).collect()
    }

    fn find_files(&mut self, name: &Ident, path: &WithText<String>, read: &Read) -> Result<Found> {
        let table = self.catalog.find_files(&path.node, read)?;
        if let Some(full_path) = table.full_path.as_ref().filter(|full_path| **full_path != path.node) {
            self.note_path(name.position, &path.text, full_path);
        }
        Ok(Found { database: None, ..self.found_table("", &name.name, table)? })
    }

    fn found_table(&mut self, database: &str, name: &str, table: Table) -> Result<Found> {
        Ok(Found {
            relation: self.scan_table(database, name, &table)?,
            partition_columns: table.columns.len()..table.columns.len() + table.partition_columns.len(),
            database: Some(database.to_owned()),
            bucketing: Some((table.bucket_columns, table.bucketing_version)),
        })
    }

    fn find(&mut self, name: &TableName, read: &Read) -> Result<Found> {
        let table_name = name.name.name.as_str();
        let nearest_with = if name.database.is_none() { self.names.with.clone() } else { None };
        let ctes = || {
            let clauses = std::iter::successors(nearest_with.as_ref(), |with| with.names.with.as_ref());
            clauses.flat_map(|with| with.ctes.iter().map(move |(cte, is_open)| (with, cte, is_open)))
        };
        if let Some((with, definition, is_open)) =
            ctes().find(|(_, cte, is_open)| cte.name == name.name && (cte.may_recur || !is_open.get()))
        {
            let names = Names { with: Some(Rc::clone(with)), ..with.names.clone() };
            let was_open = is_open.replace(true);
            let relation = self.expand(names, |binder| match definition.may_recur {
                true if was_open => binder.last_rows(table_name),
                true => binder.recursive_query(definition),
                false => binder.query(&definition.query),
            });
            is_open.set(was_open);
            return Ok(Found {
                relation: self.aliased(relation?, None, &definition.columns)?,
                partition_columns: 0..0,
                database: None,
                bucketing: None,
            });
        }
        if name.database.is_none()
            && self.names.temporary_views.contains(&name.name.name)
            && let Some(view) = self.catalog.find_temporary_view(table_name)
        {
            let relation = self.view(&view).map_err(|error| error.within(format_args!("view {table_name}")))?;
            return Ok(Found { relation, partition_columns: 0..0, database: None, bucketing: None });
        }
        let database = name.database.as_ref().map_or(&self.names.database, |database| &database.name).clone();
        match self.catalog.find(&database, table_name, read)? {
            Some(Entry::Table(table)) => self.found_table(&database, table_name, table),
            Some(Entry::View(view)) => {
                let relation =
                    self.view(&view).map_err(|error| error.within(format_args!("view {database}.{table_name}")))?;
                Ok(Found { relation, partition_columns: 0..0, database: Some(database), bucketing: None })
            }
            None => {
                let tables = self.catalog.table_names(&database);
                let known = tables
                    .iter()
                    .chain(&*self.names.temporary_views)
                    .chain(ctes().map(|(_, cte, _)| &cte.name.name))
                    .map(String::as_str);
                // A table's metadata tables, such as `t.snapshots`, need its database too.
                let is_of_table = name.database.is_some()
                    && tables.is_empty()
                    && self.catalog.table_names(&self.names.database).contains(&database);
                let in_full = is_of_table.then(|| format!("{}.{name}", self.names.database));
                let nearest = in_full.as_deref().or_else(|| nearest(table_name, known));
                Err(Error::coded(10001, format!("Table not found '{name}'")).suggest(nearest))
            }
        }
    }

    pub(super) fn scan_table(&mut self, database: &str, name: &str, table: &Table) -> Result<Relation> {
        let plan = scan(TableReference::partial(database, name), Arc::clone(&table.source))?;
        self.scan_keeps_field_case = table.keeps_field_case;
        let visible = table.columns.iter().chain(&table.partition_columns).map(|column| (column, Visibility::Plain));
        let all = visible.chain(table.virtual_columns.iter().map(|column| (column, Visibility::Virtual)));
        let fields = all.zip(plan.schema().iter()).map(|((column, visibility), field)| Field {
            visibility,
            ..Field::new(&column.name, PlanColumn::from(field), column.ty.clone())
        });
        let mut fields: Vec<_> = fields.collect();
        self.null_partitions.note_scanned(&fields[table.columns.len()..][..table.partition_columns.len()]);
        let plan = self.rename_repeats(plan, &mut fields)?;
        Ok(Relation::new(plan, fields))
    }

    /// A column keeps its name unless an earlier table has it too. DataFusion's physical plan has no qualifiers, and
    /// moves a filter to the first column of a name.
    fn rename_repeats(&mut self, scan: LogicalPlan, fields: &mut [Field]) -> Result<LogicalPlan> {
        let mut exprs = vec![];
        for field in fields {
            if self.scanned.insert(field.column.name.clone()) {
                exprs.push(field.expr());
            } else {
                let column = self.fresh(&field.name);
                exprs.push(field.expr().alias(&column.name));
                field.column = column;
            }
        }
        if exprs.iter().all(|expr| expr.try_as_col().is_some()) { Ok(scan) } else { nodes::project(scan, exprs) }
    }
}

struct Found {
    relation: Relation,
    /// Among the relation's fields.
    partition_columns: Range<usize>,
    /// A CTE has none.
    database: Option<String>,
    /// Only a table has it.
    bucketing: Option<(Vec<String>, BucketingVersion)>,
}

pub(crate) fn scan(name: TableReference, source: Arc<dyn TableSource>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::TableScan(TableScanBuilder::new(name, source).build()?))
}

fn size_sample(sample: Option<&TableSample>) -> Result<Option<Sample>> {
    Ok(match sample {
        Some(TableSample::Percent(text)) => Some(Sample::Percent(text.parse().map_err(Error::new)?)),
        Some(TableSample::Bytes(bytes)) => Some(Sample::Bytes(*bytes)),
        Some(TableSample::Bucket { .. } | TableSample::Rows(_)) | None => None,
    })
}
