//! Reads the rows of one split: those of each block whose preceding sync marker starts in the split.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, UInt32Array, new_empty_array, new_null_array};
use combdb_types::arrays::arrow_type;
use combdb_types::value::{ColumnBuilder, Zone};
use combdb_types::{Column, HiveType};

use super::container::{BlockCodec, Header, Marker};
use super::decode::{RecordPlan, Tally, check_empty_values};
use super::resolve::Resolver;
use super::{WRITER_PROLEPTIC, schema, table_schema};
use crate::io::cursor::Cursor;
use crate::logical::clock::{Clock, WRITER_ZONE};
use crate::scan::evolve::{Evolution, Matching, match_fields};
use crate::scan::skip::{LazyColumns, Sieve, take_rows};
use crate::{Batches, ByteSource, Error, FileFormat, FileSummary, Misfits, Notices, Result, Scan};

const MARKER_LENGTH: u64 = size_of::<Marker>() as u64;
const HEADER_READ_AHEAD: usize = 4 << 10;
const MAX_BATCH_BYTES: usize = 32 << 20;
/// What an item that takes no bytes in the file counts towards a batch.
const EMPTY_ITEM_BYTES: usize = 16;

pub fn file_columns(source: &dyn ByteSource) -> Result<Vec<Column>> {
    inspect_header(source, |header| {
        let columns = super::columns(&String::from_utf8_lossy(header.schema()?))?;
        Ok(columns.into_iter().map(|(column, _)| column).collect())
    })
}

pub fn summarize(source: &dyn ByteSource) -> Result<FileSummary> {
    inspect_header(source, |header| {
        let has_field_ids = schema::parse_record(header.schema()?).is_ok_and(|fields| has_ids(&fields));
        Ok(FileSummary { codec: header.codec()?.short_name().into(), has_field_ids, ..Default::default() })
    })
}

fn has_ids(fields: &[schema::Field]) -> bool {
    fields.iter().any(|field| field.id.is_some())
}

fn inspect_header<T>(source: &dyn ByteSource, inspect: impl FnOnce(Header) -> Result<T>) -> Result<T> {
    let header = Header::read(&mut Cursor::new(Arc::new(source), HEADER_READ_AHEAD));
    header.and_then(inspect).map_err(|error| error.at(source.name(), 0))
}

pub fn read(format: &FileFormat, source: Arc<dyn ByteSource>, mut range: Range<u64>, scan: &Scan) -> Result<Batches> {
    // Rows are counted from the start of the file, so it is not split.
    if position_column(format).is_some_and(|at| Sieve::new(scan, &format.columns).needed_columns().contains(&at)) {
        range = if range.start == 0 && !range.is_empty() { 0..source.size() } else { 0..0 };
    }
    if range.start >= range.end.min(source.size()) {
        return Ok(Box::new(std::iter::empty()));
    }
    let name = source.name().to_owned();
    let mut split = Some(Split::new(format, source, range, scan).map_err(|error| error.at(&name, 0))?);
    Ok(Box::new(std::iter::from_fn(move || {
        let mut open = split.take()?;
        let batch = open.next_batch().map_err(|error| error.at(&name, open.block_offset));
        split = batch.is_ok().then_some(open);
        batch.transpose()
    })))
}

fn position_column(format: &FileFormat) -> Option<usize> {
    format.field_ids.as_ref()?.position_column()
}

struct Split {
    input: Cursor<'static>,
    end: u64,
    marker: Marker,
    codec: BlockCodec,
    plan: RecordPlan,
    /// The columns that the plan fills, in its order.
    targets: Vec<Target>,
    sieve: Sieve,
    batch: Decoded,
    block: Vec<u8>,
    block_offset: u64,
    /// How many of the block's bytes and rows have been decoded, and how many rows it has.
    position: usize,
    rows_done: u64,
    block_rows: u64,
}

struct Target {
    column: usize,
    ty: HiveType,
    tally: Tally,
}

/// One batch, in the types that it was decoded as.
struct Decoded {
    columns: Vec<Column>,
    evolution: Evolution,
    notices: Notices,
    file: String,
    position_column: Option<usize>,
    earlier_rows: usize,
    rows: usize,
    arrays: Vec<Option<(ArrayRef, HiveType)>>,
}

impl Split {
    fn new(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Self> {
        let file = source.name().to_owned();
        let mut input = Cursor::new(source, HEADER_READ_AHEAD);
        let header = Header::read(&mut input)?;
        input.set_read_ahead(Cursor::STREAMING);
        input.seek(range.start.max(input.offset() - MARKER_LENGTH));
        let first_block =
            if input.find(&header.marker, range.end)? { input.offset() + MARKER_LENGTH } else { u64::MAX };
        input.seek(first_block);

        let (_, fields) = table_schema(format)?;
        let sources = match_fields(fields.iter().map(|field| field.name.as_str()), &format.columns, Matching::Name);
        let sieve = Sieve::new(scan, &format.columns);
        let needed = sieve.needed_columns().into_iter().filter_map(|column| Some((column, &fields[sources[column]?])));
        let (columns, wanted): (Vec<_>, Vec<_>) = needed.unzip();
        let (mut written, mut resolver) = (schema::parse_record(header.schema()?)?, resolver(format, &header)?);
        if let Some(ids) = &format.field_ids {
            ids.check_file(has_ids(&written))?;
            resolver = if has_ids(&written) { Resolver::PLAIN } else { resolver };
            schema::rename(&mut written, &ids.columns);
        }
        let (plan, types) = resolver.record(&written, &wanted)?;

        let evolution = Evolution::of(format, Matching::Name);
        let mut targets = Vec::new();
        for (column, ty) in columns.into_iter().zip(types) {
            let Column { name, ty: wanted } = &format.columns[column];
            evolution
                .convert(&new_empty_array(&arrow_type(&ty)), &ty, wanted)
                .map_err(|error| error.in_column(name))?;
            targets.push(Target { column, ty, tally: Tally::default() });
        }
        let arrays = vec![None; format.columns.len()];
        Ok(Self {
            block_offset: input.offset(),
            input,
            end: range.end,
            marker: header.marker,
            codec: header.codec()?,
            plan,
            targets,
            sieve,
            batch: Decoded {
                columns: format.columns.clone(),
                evolution,
                notices: scan.notices.clone(),
                file,
                position_column: position_column(format),
                earlier_rows: 0,
                rows: 0,
                arrays,
            },
            block: Vec::new(),
            position: 0,
            rows_done: 0,
            block_rows: 0,
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.has_row()? {
            let capacity = Scan::BATCH_ROWS.min(self.block.len().saturating_add(self.input.remaining() as usize));
            let mut builders: Vec<_> =
                self.targets.iter().map(|target| ColumnBuilder::new(&target.ty, capacity)).collect();
            let (mut rows, mut bytes) = (0, 0);
            while rows < Scan::BATCH_ROWS && bytes < MAX_BATCH_BYTES && self.has_row()? {
                bytes += self.decode_row(&mut builders)?;
                rows += 1;
            }
            for (Target { column, ty, tally }, mut builder) in self.targets.iter_mut().zip(builders) {
                self.batch.arrays[*column] = Some((builder.finish()?, ty.clone()));
                tally.misfits.report(&self.batch.notices, &self.batch.columns[*column].name, &self.batch.file);
            }
            self.batch.earlier_rows += std::mem::replace(&mut self.batch.rows, rows);
            if let Some(batch) = self.sieve.sift(rows, &mut self.batch)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Moves on to the next block if this one is used up.
    #[inline]
    fn has_row(&mut self) -> Result<bool> {
        while self.rows_done == self.block_rows {
            if self.position < self.block.len() {
                return Err(Error::corrupt("the block holds more than its count of rows"));
            }
            if self.input.is_at_end() || self.input.offset() - MARKER_LENGTH >= self.end {
                return Ok(false);
            }
            self.block_offset = self.input.offset();
            self.block_rows = self.codec.read_block(&mut self.input, self.marker, &mut self.block)?;
            (self.position, self.rows_done) = (0, 0);
        }
        Ok(true)
    }

    /// Returns what the row counts towards a batch.
    #[inline]
    fn decode_row(&mut self, builders: &mut [ColumnBuilder]) -> Result<usize> {
        let (mut input, mut empty_items) = (&self.block[self.position..], 0);
        self.plan.decode(&mut input, |number, plan, input| {
            let Target { column, tally, .. } = &mut self.targets[number];
            let decoded = plan.decode(input, &mut builders[number], tally);
            empty_items += std::mem::take(&mut tally.empty_items) as usize;
            decoded.map_err(|error| error.in_column(&self.batch.columns[*column].name))
        })?;
        let size = self.block.len() - input.len() - self.position;
        self.position += size;
        self.rows_done += 1;
        if self.position == 0 {
            check_empty_values(self.rows_done)?;
        }
        Ok(size + empty_items * EMPTY_ITEM_BYTES)
    }
}

impl LazyColumns for Decoded {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        if self.position_column == Some(column) {
            let numbers = (self.earlier_rows as i64..).take(self.rows);
            return take_rows(Arc::new(Int64Array::from_iter_values(numbers)), rows);
        }
        let Column { name, ty: wanted } = &self.columns[column];
        match self.arrays[column].take() {
            Some((array, ty)) => {
                let mut misfits = Misfits::default();
                let values = self.evolution.read(&take_rows(array, rows)?, &ty, wanted, &mut misfits);
                misfits.report(&self.notices, name, &self.file);
                values
            }
            None => Ok(new_null_array(&arrow_type(wanted), rows.map_or(self.rows, Array::len))),
        }
    }
}

fn resolver(format: &FileFormat, header: &Header) -> Result<Resolver> {
    let is_wall_clock = format.flag("hive.avro.timestamp.skip.conversion", false)?;
    let unnamed = if is_wall_clock { Zone::Fixed(0) } else { format.time_zone.into() };
    let is_legacy = format.flag("hive.avro.timestamp.legacy.conversion.enabled", true)?;
    let writer = Clock::of_writer(|key| header.text(key), unnamed, is_legacy)?;
    let is_hybrid = match (header.text(WRITER_PROLEPTIC), header.text("org.apache.spark.version")) {
        (Some(proleptic), _) => proleptic == "false",
        (None, Some(spark)) => spark.starts_with("2.") || header.text("org.apache.spark.legacyDateTime").is_some(),
        // Hive 3.1 names its zone and not its calendar, which is the proleptic one.
        (None, None) => {
            header.text(WRITER_ZONE).is_none() && !format.flag("hive.avro.proleptic.gregorian.default", false)?
        }
    };
    Ok(Resolver {
        dates: Clock::PLAIN.with_hybrid_calendar(is_hybrid),
        instants: writer.with_hybrid_calendar(is_hybrid),
        hashes_maps: format.is_exact(),
    })
}
