//! An open file: its bytes, and what its tail says.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use orc_rust::proto::{CalendarKind, ColumnStatistics, CompressionKind, PostScript, StripeInformation};
use prost::Message;

use super::stream::Stream;
use crate::orc::compression::{Compression, DEFAULT_BLOCK_SIZE};
use crate::orc::messages::{Footer, List};
use crate::orc::schema::FileColumn;
use crate::orc::{MAGIC, field_ids};
use crate::{ByteSource, Error, FileFormat, Result};

/// Enough for most footers, and for all of a tiny file.
const TAIL_GUESS: u64 = 4096;

/// No footer, index or set of statistics is taken to be larger than this, decompressed.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// A file's bytes. The last of them are read only once.
pub struct Storage<S> {
    source: S,
    tail: Bytes,
    tail_start: u64,
    pub compression: Compression,
}

/// How a stream holds on to its file.
pub trait Source: std::ops::Deref<Target: ByteSource> {}

impl<S: std::ops::Deref<Target: ByteSource>> Source for S {}

pub type Shared = Arc<dyn ByteSource>;

impl<S: Source> Storage<S> {
    pub fn name(&self) -> &str {
        self.source.name()
    }

    pub fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    /// As [`ByteSource::will_read`]. The ranges are worked out only for a source that has a use for them.
    pub fn will_read(&self, ranges: impl Iterator<Item = Range<u64>>) {
        if self.is_remote() {
            self.source.will_read(&Vec::from_iter(ranges));
        }
    }

    /// Appends a range that lies within the file.
    pub fn append(&self, range: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let (start, uncached) = (out.len(), self.tail_start.clamp(range.start, range.end) - range.start);
        if uncached > 0 {
            out.resize(start + uncached as usize, 0);
            self.source.read_exact_at(&mut out[start..], range.start)?;
        }
        let in_tail = |offset: u64| offset.saturating_sub(self.tail_start) as usize;
        out.extend_from_slice(&self.tail[in_tail(range.start)..in_tail(range.end)]);
        Ok(())
    }
}

pub struct File<S = Shared> {
    pub storage: Arc<Storage<S>>,
    pub footer: Footer,
    pub root: FileColumn,
    pub writer: Writer,
    metadata: Range<u64>,
}

/// Who wrote a file, which decides how far its statistics can be trusted, and how its timestamps were rounded.
#[derive(Clone, Copy)]
pub struct Writer {
    pub is_java: bool,
    /// Or Presto, whose writer it took over.
    pub is_trino: bool,
    /// Counts the faults that were mended in Java's writer. Other writers start at 6.
    pub version: u32,
}

impl<S: Source> File<S> {
    /// `None` for a file of no bytes, which Hive writes for an empty bucket.
    pub fn open(source: S) -> Result<Option<Self>> {
        let size = source.size();
        if size == 0 {
            return Ok(None);
        }
        let tail_start = size.saturating_sub(TAIL_GUESS);
        let tail = source.read(tail_start..size)?;
        let (script, script_length) = postscript(&tail, &*source).map_err(|e| e.at(source.name(), size - 1))?;
        let footer_end = size - 1 - script_length;
        let compression = compression(&script).map_err(|e| e.at(source.name(), footer_end))?;
        let storage = Arc::new(Storage { source, tail, tail_start, compression });
        Self::read_footer(&storage, &script, footer_end).map(Some).map_err(|e| e.at(storage.name(), footer_end))
    }

    fn read_footer(storage: &Arc<Storage<S>>, script: &PostScript, end: u64) -> Result<Self> {
        let too_long = || Error::corrupt("the footer is longer than the file");
        let start = end.checked_sub(script.footer_length()).ok_or_else(too_long)?;
        let metadata = start.checked_sub(script.metadata_length()).ok_or_else(too_long)?..start;
        let footer: Footer = read_message(storage, start..end, "footer")?;
        check_stripes(&footer, metadata.start)?;
        let root = FileColumn::root(&footer.types)?;
        let (is_java, is_trino) = (footer.writer() == 0, matches!(footer.writer(), 2 | 4));
        let writer = Writer { is_java, is_trino, version: script.writer_version() };
        Ok(Self { storage: storage.clone(), footer, root, writer, metadata })
    }

    /// Renames its fields by their ids, if the format has any.
    pub fn seen_as(mut self, format: &FileFormat) -> Result<Self> {
        let Some(ids) = &format.field_ids else { return Ok(self) };
        let has_ids = field_ids::has_ids(&self.footer.types);
        ids.check_file(has_ids).map_err(|error| error.at(self.name(), 0))?;
        field_ids::rename(&mut self.footer.types, 0, &ids.columns);
        self.root = FileColumn::root(&self.footer.types)?;
        if has_ids {
            // Iceberg's writers store proleptic days, whatever their ORC library says of them.
            self.footer.calendar = Some(CalendarKind::ProlepticGregorian.into());
        }
        Ok(self)
    }

    pub fn name(&self) -> &str {
        self.storage.name()
    }

    pub fn statistics(&self, id: usize) -> Option<ColumnStatistics> {
        ColumnStatistics::decode(self.footer.statistics.get(id)?.clone()).ok()
    }

    pub fn is_encrypted(&self, column: &FileColumn) -> bool {
        let mut variants = self.footer.encryption.iter().flat_map(|encryption| &encryption.variants);
        variants.any(|variant| column.ids().contains(&(variant.root() as usize)))
    }

    pub fn rows(&self) -> u64 {
        self.footer.stripes.iter().map(StripeInformation::number_of_rows).sum()
    }

    /// Only Java's writer ever used the hybrid calendar without saying so.
    pub fn is_proleptic(&self, by_default: bool) -> bool {
        match self.footer.calendar.map(CalendarKind::try_from) {
            Some(Ok(CalendarKind::ProlepticGregorian)) => true,
            Some(Ok(CalendarKind::JulianGregorian)) => false,
            _ => by_default || !self.writer.is_java,
        }
    }

    /// For each stripe, its list of statistics. Old files have none.
    pub fn stripe_statistics(&self) -> Result<Vec<Bytes>> {
        let stripes = read_message::<List, S>(&self.storage, self.metadata.clone(), "stripe statistics")?.items;
        Ok(if stripes.len() == self.footer.stripes.len() { stripes } else { Vec::new() })
    }
}

pub fn read_message<M: Message + Default, S: Source>(
    storage: &Arc<Storage<S>>,
    range: Range<u64>,
    what: &str,
) -> Result<M> {
    let start = range.start;
    let bytes = Stream::new(storage.clone(), range).read_to_end(MAX_MESSAGE_BYTES)?;
    M::decode(bytes).map_err(|cause| Error::corrupt(format!("bad {what}: {cause}")).at(storage.name(), start))
}

/// The last byte is the postscript's length. Before 0.12 the magic was only at the start of the file.
fn postscript(tail: &[u8], source: &(impl ByteSource + ?Sized)) -> Result<(PostScript, u64)> {
    let parse = || {
        let (&length, rest) = tail.split_last()?;
        let script = PostScript::decode(&rest[rest.len().checked_sub(length.into())?..]).ok()?;
        script.footer_length.is_some().then_some((script, length.into()))
    };
    let starts_with_magic = || Ok::<_, Error>(source.read(0..source.size().min(3))? == MAGIC.as_bytes());
    match parse() {
        Some(found) if found.0.magic() == MAGIC || (found.0.magic.is_none() && starts_with_magic()?) => Ok(found),
        _ if starts_with_magic()? => {
            Err(Error::corrupt("the ORC postscript is missing: the file is cut short or damaged"))
        }
        _ => Err(Error::corrupt("this is not an ORC file")),
    }
}

fn compression(script: &PostScript) -> Result<Compression> {
    if let [major @ 1..=u32::MAX, minor, ..] = script.version[..] {
        return Err(Error::invalid(format!("ORC version {major}.{minor} is not supported; 0.11 and 0.12 are")));
    }
    let kind = CompressionKind::try_from(script.compression.unwrap_or(0)).map_err(|kind| match kind.0 {
        6 => Error::invalid("ORC files compressed with BROTLI are not supported"),
        kind => Error::corrupt(format!("the compression kind {kind} is unknown")),
    })?;
    let block_size = script.compression_block_size.filter(|&size| size > 0).unwrap_or(DEFAULT_BLOCK_SIZE as u64);
    Ok(Compression { kind, block_size: block_size.min(64 << 20) as usize })
}

/// After this, sums of a stripe's offset, lengths and rows cannot overflow.
fn check_stripes(footer: &Footer, content_end: u64) -> Result<()> {
    let (mut previous_end, mut rows) = (0, 0u64);
    for (number, stripe) in footer.stripes.iter().enumerate() {
        let lengths = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
        let end = lengths.into_iter().fold(stripe.offset(), u64::saturating_add);
        if stripe.offset() < previous_end || end > content_end || stripe.number_of_rows() > u32::MAX.into() {
            return Err(Error::corrupt(format!("stripe {number} does not fit in the file")));
        }
        (previous_end, rows) = (end, rows + stripe.number_of_rows());
    }
    match footer.number_of_rows {
        Some(claimed) if claimed != rows => {
            Err(Error::corrupt(format!("the footer counts {claimed} rows, but its stripes hold {rows}")))
        }
        _ => Ok(()),
    }
}
