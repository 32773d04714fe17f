//! Writes ORC files.
//!
//! The life of a row:
//! 1. It waits until there are rows enough for a `segment`: a few whole row groups.
//! 2. On any core, `column` encodes and compresses the segment. Strings become keys into its own dictionary.
//! 3. Segments are gathered in order until they fill a stripe. `stripe` joins their streams and their dictionaries.
//! 4. When the file is closed, the footer lists the stripes.

mod column;
mod segment;
mod statistics;
mod streams;
mod strings;
mod stripe;

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_schema;
use orc_rust::proto::{CalendarKind, PostScript, StripeInformation, UserMetadataItem};
use prost::Message;

use self::segment::{Segment, plain_bytes, take_rows};
use self::statistics::Statistics;
use self::stripe::Stripe;
use super::acid::{EventLog, RowId};
use super::messages::{Footer, List};
use super::options::{DEFAULT_STRIDE, WriteOptions};
use super::schema::{FileColumn, file_types};
use super::{MAGIC, field_ids};
use crate::io::parallel::Pipeline;
use crate::{FileFormat, FileWriter, Output, Result, Written};

/// A segment aims at this many bytes of Arrow data.
const SEGMENT_BYTES: usize = 8 << 20;

/// A row group that would be larger is cut short, which ends its stripe.
const MAX_GROUP_BYTES: usize = 64 << 20;

/// However small stripes are meant to be, they get this many rows if memory allows.
const MIN_STRIPE_ROWS: usize = 1000;

/// The last of Java's writer versions: these files have none of the faults that readers know the earlier ones by.
const WRITER_VERSION: u32 = 9;

/// What the table says of a new file.
pub struct Layout {
    root: FileColumn,
    /// By column id.
    types: Vec<HiveType>,
    options: WriteOptions,
    schema: SchemaRef,
    footer: Footer,
}

impl Layout {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let mut types = file_types(&format.columns)?;
        format.field_ids.iter().for_each(|ids| field_ids::record(&mut types, 0, &ids.columns));
        let root = FileColumn::root(&types)?;
        let options = WriteOptions::parse(format, &root)?;
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            types,
            row_index_stride: Some(options.stride.unwrap_or(0) as u32),
            software_version: Some(concat!("combdb ", env!("CARGO_PKG_VERSION")).into()),
            ..Default::default()
        };
        let (mut types, mut pending) = (Vec::new(), vec![&root]);
        while let Some(column) = pending.pop() {
            types.push(column.ty.clone());
            pending.extend(column.children.iter().rev());
        }
        Ok(Self { root, types, options, schema: arrow_schema(&format.columns), footer })
    }

    /// Without an index, rows are still encoded in groups.
    fn group_rows(&self) -> usize {
        self.options.stride.unwrap_or(DEFAULT_STRIDE)
    }

    fn compress(&self, message: &impl Message) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.options.compression.compress(&message.encode_to_vec(), &mut bytes)?;
        Ok(bytes)
    }

    fn encode_statistics(&self, statistics: &[Statistics]) -> Vec<Bytes> {
        statistics.iter().zip(&self.types).map(|(statistics, ty)| statistics.encode(ty)).collect()
    }
}

/// `events` is given for the file of a transactional table.
pub fn write(format: &FileFormat, output: Output, events: Option<EventLog>) -> Result<Box<dyn FileWriter>> {
    let layout = Arc::new(Layout::new(format)?);
    Ok(Box::new(Writer {
        statistics: vec![Statistics::default(); layout.types.len()],
        rows_before_cut: layout.options.stripe_rows,
        layout,
        output,
        position: 0,
        events,
        waiting: VecDeque::new(),
        waiting_rows: 0,
        waiting_bytes: 0,
        pipeline: Pipeline::default(),
        segments: Vec::new(),
        segment_bytes: 0,
        last_id: None,
        stripes: Vec::new(),
        stripe_statistics: Vec::new(),
    }))
}

struct Writer {
    layout: Arc<Layout>,
    output: Output,
    position: u64,
    events: Option<EventLog>,
    waiting: VecDeque<RecordBatch>,
    waiting_rows: usize,
    waiting_bytes: usize,
    /// How many more rows `orc.stripe.row.count` allows.
    rows_before_cut: usize,
    pipeline: Pipeline<Encoded>,
    /// The stripe so far.
    segments: Vec<Segment>,
    segment_bytes: usize,
    last_id: Option<RowId>,
    stripes: Vec<StripeInformation>,
    stripe_statistics: Vec<Bytes>,
    statistics: Vec<Statistics>,
}

struct Encoded {
    segment: Segment,
    ends_stripe: bool,
    last_id: Option<RowId>,
}

impl FileWriter for Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        // This checks the arrays' types, which the encoders then take for granted.
        let batch = RecordBatch::try_new(self.layout.schema.clone(), batch.columns().to_vec())?;
        self.events.iter_mut().for_each(|events| events.count(&batch));
        self.waiting_rows += batch.num_rows();
        self.waiting_bytes += batch.columns().iter().map(plain_bytes).sum::<usize>();
        self.waiting.push_back(batch);
        while let Some(rows) = self.rows_for_segment() {
            self.submit(rows)?;
        }
        Ok(())
    }

    fn buffered_bytes(&self) -> usize {
        self.waiting_bytes + self.pipeline.buffered_bytes() + self.segment_bytes
    }

    fn flush(&mut self) -> Result<()> {
        if self.waiting_rows > 0 {
            self.submit(self.waiting_rows)?;
        }
        while let Some(encoded) = self.pipeline.pop()? {
            self.gather(encoded)?;
        }
        self.end_stripe()
    }

    fn close(mut self: Box<Self>) -> Result<Written> {
        self.flush()?;
        self.write_tail()?;
        self.output.flush()?;
        Ok(Written::default())
    }
}

impl Writer {
    /// How many rows to make the next segment of, if that many are waiting.
    fn rows_for_segment(&self) -> Option<usize> {
        let (stripe_bytes, group_rows) = (self.layout.options.stripe_bytes, self.layout.group_rows());
        let row_bytes = self.waiting_bytes.checked_div(self.waiting_rows)?.max(1);
        let most_rows = (stripe_bytes / row_bytes).max(MIN_STRIPE_ROWS).min(MAX_GROUP_BYTES / row_bytes).max(1);
        let groups = (SEGMENT_BYTES.min(stripe_bytes) / row_bytes / group_rows).max(1);
        let rows = if most_rows < group_rows { most_rows } else { groups * group_rows }.min(self.rows_before_cut);
        (rows <= self.waiting_rows).then_some(rows)
    }

    fn submit(&mut self, rows: usize) -> Result<()> {
        let batches = take_rows(&mut self.waiting, rows);
        let bytes = (self.waiting_bytes as u128 * rows as u128 / self.waiting_rows as u128) as usize;
        (self.waiting_rows, self.waiting_bytes) = (self.waiting_rows - rows, self.waiting_bytes - bytes);
        let is_at_cut = rows >= self.rows_before_cut;
        self.rows_before_cut = if is_at_cut { self.layout.options.stripe_rows } else { self.rows_before_cut - rows };
        // Only a stripe's last row group may be short.
        let ends_stripe = is_at_cut || !rows.is_multiple_of(self.layout.group_rows());
        let last_id = self.events.as_ref().and(batches.last()).map(RowId::of_last_event);
        let layout = self.layout.clone();
        let job = move || Ok(Encoded { segment: Segment::encode(&layout, batches)?, ends_stripe, last_id });
        self.pipeline.submit(bytes, job)?.map_or(Ok(()), |encoded| self.gather(encoded))
    }

    fn gather(&mut self, Encoded { segment, ends_stripe, last_id }: Encoded) -> Result<()> {
        let (bytes, stripe_rows) = (segment.memory(), self.segments.iter().map(|segment| segment.rows).sum::<usize>());
        let is_full = self.segment_bytes + bytes > self.layout.options.stripe_bytes
            || stripe_rows + segment.rows > self.layout.options.stripe_rows;
        if is_full || self.segments.last().is_some_and(|last| last.zone_hours != segment.zone_hours) {
            self.end_stripe()?;
        }
        self.segments.push(segment);
        (self.segment_bytes, self.last_id) = (self.segment_bytes + bytes, last_id);
        if ends_stripe { self.end_stripe() } else { Ok(()) }
    }

    fn end_stripe(&mut self) -> Result<()> {
        if self.segments.is_empty() {
            return Ok(());
        }
        let stripe = Stripe::join(&self.layout, std::mem::take(&mut self.segments))?;
        self.segment_bytes = 0;
        let length = |pieces: &[Vec<u8>]| Some(pieces.iter().map(|piece| piece.len() as u64).sum());
        self.stripes.push(StripeInformation {
            offset: Some(self.content_end()),
            index_length: length(&stripe.indexes),
            data_length: length(&stripe.data),
            footer_length: Some(stripe.footer.len() as u64),
            number_of_rows: Some(stripe.rows as u64),
            ..Default::default()
        });
        let items = self.layout.encode_statistics(&stripe.statistics);
        self.stripe_statistics.push(List { items }.encode_to_vec().into());
        self.statistics.iter_mut().zip(&stripe.statistics).for_each(|(file, stripe)| file.merge(stripe));
        self.events.iter_mut().zip(self.last_id).for_each(|(events, last_id)| events.end_stripe(last_id));
        self.put(stripe.indexes.iter().chain(&stripe.data).chain([&stripe.footer]))
    }

    fn content_end(&self) -> u64 {
        self.position.max(MAGIC.len() as u64)
    }

    fn put<'a>(&mut self, pieces: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
        let mut output = BufWriter::with_capacity(256 << 10, &mut self.output);
        let header = (self.position == 0).then_some(MAGIC.as_bytes());
        for piece in header.into_iter().chain(pieces.into_iter().map(Vec::as_slice)) {
            output.write_all(piece)?;
            self.position += piece.len() as u64;
        }
        output.into_inner().map_err(|error| error.into_error())?;
        Ok(())
    }

    fn write_tail(&mut self) -> Result<()> {
        let layout = self.layout.clone();
        let options = &layout.options;
        // Some of Hive's readers refuse any file that is marked proleptic, so the mark is set only where it matters.
        let mut columns = self.statistics.iter().zip(&layout.types);
        let is_proleptic = options.proleptic.unwrap_or_else(|| columns.any(|(column, ty)| column.has_ancient_days(ty)));
        let calendar = if is_proleptic { CalendarKind::ProlepticGregorian } else { CalendarKind::JulianGregorian };
        let items = self.events.take().into_iter().flat_map(EventLog::into_metadata);
        let footer = layout.compress(&Footer {
            content_length: Some(self.content_end()),
            number_of_rows: Some(self.stripes.iter().map(StripeInformation::number_of_rows).sum()),
            stripes: std::mem::take(&mut self.stripes),
            metadata: items
                .map(|(name, value)| UserMetadataItem { name: Some(name.into()), value: Some(value.into()) })
                .collect(),
            statistics: layout.encode_statistics(&self.statistics),
            // Iceberg's Java reader would shift the days of a file that names the proleptic calendar.
            calendar: (!field_ids::has_ids(&layout.footer.types)).then_some(calendar.into()),
            ..layout.footer.clone()
        })?;
        let metadata = layout.compress(&List { items: std::mem::take(&mut self.stripe_statistics) })?;
        let mut script = PostScript {
            footer_length: Some(footer.len() as u64),
            compression: Some(options.compression.kind.into()),
            compression_block_size: options.compression.codec().map(|_| options.compression.block_size as u64),
            version: vec![0, if options.is_version_11 { 11 } else { 12 }],
            metadata_length: Some(metadata.len() as u64),
            writer_version: Some(WRITER_VERSION),
            stripe_statistics_length: None,
            magic: Some(MAGIC.into()),
        }
        .encode_to_vec();
        script.push(script.len() as u8);
        self.put([&metadata, &footer, &script])
    }
}
