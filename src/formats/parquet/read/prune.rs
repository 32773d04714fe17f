//! Finds the rows of a row group that its statistics, bloom filters and page indexes cannot rule out.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use combdb_types::HiveType;
use combdb_types::calendar::GREGORIAN_START_DAY;
use parquet::basic::{ColumnOrder, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::data_type::AsBytes;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::plain::Leaf;
use crate::io::wire::write_unscaled_decimal;
use crate::parquet::creator::Trust;
use crate::parquet::footer::{CrateSource, Footer};
use crate::parquet::guarded;
use crate::scan::skip::{Summaries, Summary};
use crate::{ByteSource, Literal, Predicate, Result, Scan};

/// The predicate's columns whose statistics apply. One that the file lacks has no leaf.
pub type Tested = BTreeMap<usize, Option<Arc<Leaf>>>;

pub struct Pruner<'a> {
    pub source: &'a dyn ByteSource,
    pub footer: &'a Footer,
    pub group: &'a RowGroupMetaData,
    pub tested: &'a Tested,
}

/// One column's pages: the first row of each, and its summary.
type PageSummaries = Vec<(usize, Summary)>;

impl Pruner<'_> {
    /// The parts of `rows` in which the predicate may hold, in order.
    pub fn candidates(&self, predicate: &Predicate, rows: Range<usize>) -> Result<Vec<Range<usize>>> {
        let filters = self.tested.keys().map(|&column| (column, OnceCell::new())).collect();
        let mut view = View { pruner: self, filters, pages: BTreeMap::new(), row: 0 };
        if !predicate.may_hold(&view) {
            return Ok(Vec::new());
        }
        if rows.len() > Scan::BATCH_ROWS {
            for (&column, leaf) in self.tested {
                let pages = leaf.as_deref().map(|leaf| self.page_summaries(leaf)).transpose()?;
                view.pages.extend(pages.flatten().map(|pages| (column, pages)));
            }
        }
        let first_rows = view.pages.values().flatten().map(|(first_row, _)| *first_row);
        let mut cuts: Vec<_> = first_rows.filter(|row| rows.contains(row)).chain([rows.start, rows.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut candidates: Vec<Range<usize>> = Vec::new();
        for (&start, &end) in cuts.iter().zip(&cuts[1..]) {
            view.row = start;
            match candidates.last_mut() {
                _ if !predicate.may_hold(&view) => {}
                Some(last) if last.end == start => last.end = end,
                _ => candidates.push(start..end),
            }
        }
        Ok(candidates)
    }

    /// The least and the greatest value, or nothing if all are NULL. `None` unless the statistics have them exactly.
    pub fn exact_bounds(&self, leaf: &Leaf) -> Option<Vec<Literal>> {
        let statistics = self.group.column(leaf.number).statistics()?;
        let is_whole = !is_bytes(leaf) || (statistics.min_is_exact() && statistics.max_is_exact());
        let is_exact = is_whole && self.trust(leaf).tight_bounds;
        match self.chunk_summary(leaf) {
            Summary { may_have_values: false, .. } => Some(Vec::new()),
            Summary { min: Some(min), max: Some(max), may_have_nan: false, .. } if is_exact => Some(vec![min, max]),
            _ => None,
        }
    }

    fn order(&self, leaf: &Leaf) -> ColumnOrder {
        let orders = self.footer.metadata.file_metadata().column_orders();
        orders.and_then(|orders| orders.get(leaf.number).copied()).unwrap_or(ColumnOrder::UNDEFINED)
    }

    fn trust(&self, leaf: &Leaf) -> Trust {
        self.footer.creator.trust(self.group.column(leaf.number), self.order(leaf))
    }

    pub fn chunk_summary(&self, leaf: &Leaf) -> Summary {
        let chunk = self.group.column(leaf.number);
        let Some(statistics) = chunk.statistics() else { return Summary::UNKNOWN };
        let (rows, nulls) = (chunk.num_values() as u64, statistics.null_count_opt());
        let bounds = statistics.min_bytes_opt().zip(statistics.max_bytes_opt());
        let is_all_null = nulls == Some(rows) && statistics.min_bytes_opt().is_none();
        Claim { rows, nulls, bounds, is_all_null }.summary(leaf, self.trust(leaf)).unwrap_or(Summary::UNKNOWN)
    }

    /// `None` if the chunk has no page index that can be used.
    fn page_summaries(&self, leaf: &Leaf) -> Result<Option<PageSummaries>> {
        let chunk = self.group.column(leaf.number);
        let (Some(offset), Some(_), ColumnOrder::TYPE_DEFINED_ORDER(_)) =
            (chunk.column_index_offset(), chunk.offset_index_offset(), self.order(leaf))
        else {
            return Ok(None);
        };
        let metadata = self.load_indexes(chunk).map_err(|error| error.at(self.source.name(), offset as u64))?;
        let index = metadata.column_index().and_then(|groups| groups.first()?.first());
        let offsets = metadata.offset_index().and_then(|groups| groups.first()?.first());
        let (Some(index), Some(offsets)) = (index, offsets) else { return Ok(None) };
        let first_rows = offsets.page_locations().iter().map(|page| page.first_row_index as usize);
        let edges: Vec<_> = first_rows.chain([self.group.num_rows() as usize]).collect();
        // An index that is seen to be wrong anywhere is believed nowhere.
        Ok(Some(self.checked_pages(leaf, index, &edges).unwrap_or_else(|| vec![(0, Summary::UNKNOWN)])))
    }

    /// `edges` are each page's first row, and then the group's end. `None` if the index contradicts itself or the
    /// chunk's statistics.
    fn checked_pages(&self, leaf: &Leaf, index: &ColumnIndexMetaData, edges: &[usize]) -> Option<PageSummaries> {
        if index.num_pages() + 1 != edges.len() as u64 || edges[0] != 0 || !edges.is_sorted() {
            return None;
        }
        let (trust, mut pages, mut total_nulls) = (self.trust(leaf), Vec::new(), Some(0));
        for (page, (&start, &end)) in edges.iter().zip(&edges[1..]).enumerate() {
            let nulls = index.null_counts().and_then(|counts| u64::try_from(*counts.get(page)?).ok());
            let is_all_null = index.is_null_page(page);
            let bounds = if is_all_null { None } else { page_bounds(index, page) };
            pages.push((start, Claim { rows: (end - start) as u64, nulls, bounds, is_all_null }.summary(leaf, trust)?));
            total_nulls = total_nulls.zip(nulls).map(|(total, nulls)| total + nulls);
        }
        let chunk_nulls = self.group.column(leaf.number).statistics().and_then(Statistics::null_count_opt);
        total_nulls.zip(chunk_nulls).is_none_or(|(total, chunk)| total == chunk).then_some(pages)
    }

    /// The crate loads the indexes of a whole file in one read, so it is shown a file of one chunk, once for each index.
    fn load_indexes(&self, chunk: &ColumnChunkMetaData) -> Result<ParquetMetaData> {
        use PageIndexPolicy::{Required, Skip};
        guarded(|| {
            let root = Type::group_type_builder("").with_fields(vec![chunk.column_descr().self_type_ptr()]).build()?;
            let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));
            let group = RowGroupMetaData::builder(schema.clone()).add_column_metadata(chunk.clone()).build()?;
            let mut metadata = ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema, None), vec![group]);
            for (bounds, offsets) in [(Required, Skip), (Skip, Required)] {
                let reader = ParquetMetaDataReader::new_with_metadata(metadata);
                let mut reader = reader.with_column_index_policy(bounds).with_offset_index_policy(offsets);
                reader.read_page_indexes(&CrateSource(self.source))?;
                metadata = reader.finish()?;
            }
            Ok(metadata)
        })
    }
}

/// What is known of the rows around `row`.
struct View<'a> {
    pruner: &'a Pruner<'a>,
    /// Each is fetched when it is first asked.
    filters: BTreeMap<usize, OnceCell<Option<Sbbf>>>,
    pages: BTreeMap<usize, PageSummaries>,
    row: usize,
}

impl Summaries for View<'_> {
    fn summary(&self, column: usize) -> Summary {
        match (self.pages.get(&column), self.pruner.tested.get(&column)) {
            (Some(pages), _) => pages[pages.partition_point(|(first_row, _)| *first_row <= self.row) - 1].1.clone(),
            (None, Some(Some(leaf))) => self.pruner.chunk_summary(leaf),
            (None, Some(None)) => Summary::ALL_NULL,
            (None, None) => Summary::UNKNOWN,
        }
    }

    fn may_contain(&self, column: usize, value: &Literal) -> bool {
        let probe = || {
            let leaf = self.pruner.tested.get(&column)?.as_ref()?;
            let stored = stored_form(leaf, value)?;
            let (chunk, source) = (self.pruner.group.column(leaf.number), CrateSource(self.pruner.source));
            // A filter that cannot be read rules nothing out.
            let load = || guarded(|| Sbbf::read_from_column_chunk(chunk, &source)).ok().flatten();
            let filter = self.filters.get(&column)?.get_or_init(load).as_ref()?;
            (filter.num_blocks() > 0).then(|| filter.check(&stored[..]))
        };
        probe().unwrap_or(true)
    }
}

fn is_bytes(leaf: &Leaf) -> bool {
    matches!(leaf.column.physical_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY)
}

/// What a writer says of one chunk or page.
struct Claim<'a> {
    rows: u64,
    nulls: Option<u64>,
    bounds: Option<(&'a [u8], &'a [u8])>,
    is_all_null: bool,
}

impl Claim<'_> {
    /// `None` if its parts contradict one another.
    fn summary(&self, leaf: &Leaf, trust: Trust) -> Option<Summary> {
        let nulls = if trust.null_counts { self.nulls } else { None };
        let most_nulls = if leaf.column.max_def_level() > 0 { self.rows } else { 0 };
        // Polars calls a page all NULL, and counts no NULL in it, if it holds a NaN.
        if nulls.is_some_and(|nulls| nulls > most_nulls || self.is_all_null != (nulls == self.rows)) {
            return None;
        }
        if self.is_all_null {
            return Some(if nulls.is_some() { Summary::ALL_NULL } else { Summary::UNKNOWN });
        }
        let bounds = if trust.bounds { self.bounds } else { None };
        let (min, max) = bounds.and_then(|(min, max)| literal(leaf, min).zip(literal(leaf, max))).unzip();
        if min > max {
            return None;
        }
        let may_have_nan = matches!(leaf.ty, HiveType::Float | HiveType::Double);
        // A value that reads as NULL is not counted as one, but it is one of the bounds.
        let may_have_nulls = nulls != Some(0) || (leaf.loss.is_some() && min.is_none());
        Some(Summary { min, max, may_have_nulls, may_have_values: true, may_have_nan })
    }
}

fn literal(leaf: &Leaf, stored: &[u8]) -> Option<Literal> {
    let float = |value: f64| (!value.is_nan()).then_some(Literal::Float(value));
    match (&leaf.ty, leaf.column.physical_type()) {
        (HiveType::String | HiveType::Binary, _) => Some(Literal::Bytes(stored.to_vec())),
        (HiveType::Float, _) => float(f32::from_le_bytes(stored.try_into().ok()?).into()),
        (HiveType::Double, _) => float(f64::from_le_bytes(stored.try_into().ok()?)),
        (_, Physical::INT96) => None,
        (HiveType::Timestamp, _) if !leaf.clock.keeps_order() => None,
        _ => leaf.decode_integer(stored).map(Literal::Integer),
    }
}

/// The bytes that a bloom filter hashed for `value`, if only one stored value reads as it.
fn stored_form(leaf: &Leaf, value: &Literal) -> Option<Vec<u8>> {
    match (value, &leaf.ty, leaf.column.physical_type()) {
        (Literal::Bytes(bytes), HiveType::String | HiveType::Binary, _) => Some(bytes.clone()),
        (Literal::Float(value), _, Physical::FLOAT) => Some((*value as f32).to_le_bytes().into()),
        (Literal::Float(value), _, Physical::DOUBLE) => Some(value.to_le_bytes().into()),
        (_, HiveType::Timestamp | HiveType::TimestampLocalTz, _) => None,
        (Literal::Integer(days), HiveType::Date, _) if *days < (GREGORIAN_START_DAY).into() => None,
        (Literal::Integer(value), _, Physical::INT32 | Physical::INT64) => {
            Some(value.to_le_bytes()[..leaf.width()?].to_vec())
        }
        (Literal::Integer(digits), HiveType::Decimal { .. }, Physical::FIXED_LEN_BYTE_ARRAY) => {
            let mut stored = Vec::new();
            write_unscaled_decimal(&mut stored, *digits, leaf.width().filter(|&width| width <= 32)?);
            Some(stored)
        }
        _ => None,
    }
}

fn page_bounds(index: &ColumnIndexMetaData, page: usize) -> Option<(&[u8], &[u8])> {
    fn bytes<'a, T: AsBytes + ?Sized>(min: Option<&'a T>, max: Option<&'a T>) -> Option<(&'a [u8], &'a [u8])> {
        Some((min?.as_bytes(), max?.as_bytes()))
    }
    match index {
        ColumnIndexMetaData::BOOLEAN(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndexMetaData::INT32(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndexMetaData::INT64(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndexMetaData::FLOAT(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndexMetaData::DOUBLE(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => {
            index.min_value(page).zip(index.max_value(page))
        }
        ColumnIndexMetaData::INT96(_) | ColumnIndexMetaData::NONE => None,
    }
}
