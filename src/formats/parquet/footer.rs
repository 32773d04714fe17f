//! A file's metadata, and what it tells of the writer's clock.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use combdb_types::value::Zone;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::Type;

use super::creator::Creator;
use super::{guarded, thrift};
use crate::logical::clock::{Clock, WRITER_ZONE};
use crate::{ByteSource, Error, FileFormat, Result};

/// The key under which Hive 4 says which calendar it wrote.
pub const WRITER_PROLEPTIC: &str = "writer.date.proleptic";
/// Set to `julian` where we count an INT96's days as Hive does. Without it, ours follow [`WRITER_PROLEPTIC`].
pub const INT96_CALENDAR: &str = "combdb.int96.calendar";

pub struct Footer {
    pub metadata: ParquetMetaData,
    pub creator: Creator,
    pub rows: u64,
    pub offset: u64,
}

/// How each kind of stored time becomes a date or a wall clock.
#[derive(Clone, Copy)]
pub struct Clocks {
    pub date: Clock,
    pub int96: Clock,
    /// For 64-bit timestamps that are adjusted to UTC.
    pub instant: Clock,
}

impl Clocks {
    pub const PLAIN: Self = Self { date: Clock::PLAIN, int96: Clock::PLAIN, instant: Clock::PLAIN };
}

impl Footer {
    /// Reads it only if no other reader of the file has.
    pub fn shared(source: &dyn ByteSource) -> Result<Arc<Self>> {
        if let Some(footer) = source.parsed().and_then(|parsed| parsed.get()?.clone().downcast().ok()) {
            return Ok(footer);
        }
        let footer = Arc::new(Self::read(source)?);
        source.parsed().map(|parsed| parsed.set(footer.clone()));
        Ok(footer)
    }

    pub fn read(source: &dyn ByteSource) -> Result<Self> {
        let size = source.size();
        // One read finds most footers, and takes little of a small file.
        let tail_offset = size.saturating_sub((size / 256).clamp(8, 64 << 10));
        let tail = source.read(tail_offset..size)?;
        let offset = footer_offset(&tail, size).map_err(|error| error.at(source.name(), size.saturating_sub(8)))?;
        let bytes = match offset.checked_sub(tail_offset) {
            Some(start) => tail.slice(start as usize..tail.len() - 8),
            None => source.read(offset..size - 8)?,
        };
        Self::decode(&bytes, offset).map_err(|error| error.at(source.name(), offset))
    }

    fn decode(bytes: &[u8], offset: u64) -> Result<Self> {
        thrift::check_footer(bytes)?;
        let options = ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let decode = |bytes: &[u8], options: &ParquetMetaDataOptions| {
            guarded(|| ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(options)))
        };
        let metadata = decode(bytes, &options).or_else(|_| {
            let bytes = thrift::without_foreign_fields(bytes)?;
            // The crate refuses a whole footer for one impossible statistic, such as a negative count.
            decode(&bytes, &options)
                .or_else(|_| decode(&bytes, &options.with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)))
        })?;
        let mut groups = metadata.row_groups().iter().map(|group| u64::try_from(group.num_rows()).ok());
        let rows = groups.try_fold(0u64, |sum, rows| sum.checked_add(rows?));
        // Some writers leave the file's own count at zero.
        let claimed = metadata.file_metadata().num_rows();
        match rows.filter(|&rows| claimed == 0 || u64::try_from(claimed) == Ok(rows)) {
            Some(rows) => Ok(Self { creator: Creator::of(metadata.file_metadata()), metadata, rows, offset }),
            None => Err(Error::corrupt(format!("the row groups do not add up to the file's {claimed} rows"))),
        }
    }

    pub fn has_field_ids(&self) -> bool {
        self.metadata.file_metadata().schema().get_fields().iter().any(|field| field_id(field).is_some())
    }

    pub fn clocks(&self, format: &FileFormat) -> Result<Clocks> {
        if format.field_ids.is_some() && self.has_field_ids() {
            return Ok(Clocks::PLAIN);
        }
        let file = self.metadata.file_metadata();
        let key = |key: &str| file.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref();
        let is_from_java = file.created_by().is_some_and(|writer| writer.starts_with("parquet-mr"));
        let session = Zone::from(format.time_zone);
        let is_wall_clock = format.flag("hive.parquet.timestamp.skip.conversion", true)? && !is_from_java;
        let is_legacy = format.flag("hive.parquet.timestamp.legacy.conversion.enabled", true)?;
        let writer = Clock::of_writer(key, if is_wall_clock { Zone::Fixed(0) } else { session }, is_legacy)?;

        // Every Hive counts an INT96's days in the old calendar, whatever it says of its dates.
        let is_as_hive = self.creator.is_hives_library() || key(INT96_CALENDAR) == Some("julian");
        let (dates, int96) = match (key(WRITER_PROLEPTIC), key("org.apache.spark.version")) {
            (Some(proleptic), _) => (proleptic == "false", proleptic == "false" || is_as_hive),
            (None, Some(spark)) if !spark.starts_with("2.") => {
                let is_marked = |mark| file.key_value_metadata().into_iter().flatten().any(|pair| pair.key == mark);
                let is_legacy = is_marked("org.apache.spark.legacyDateTime");
                (is_legacy, spark.starts_with("3.0.") || is_marked("org.apache.spark.legacyINT96"))
            }
            // Hive 3.1 names its zone and not its calendar, which for dates is the proleptic one.
            _ if !is_from_java || key(WRITER_ZONE).is_some() => (false, is_as_hive),
            _ => (!format.flag("hive.parquet.date.proleptic.gregorian.default", false)?, true),
        };
        Ok(Clocks {
            date: Clock::PLAIN.with_hybrid_calendar(dates),
            int96: writer.with_hybrid_calendar(int96),
            instant: Clock::showing(session),
        })
    }
}

pub fn field_id(field: &Type) -> Option<i32> {
    let about = field.get_basic_info();
    about.has_id().then(|| about.id())
}

fn footer_offset(tail: &[u8], size: u64) -> Result<u64> {
    match tail.last_chunk() {
        Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => {
            let length = u32::from_le_bytes([a, b, c, d]);
            let offset = size.checked_sub(u64::from(length) + 8);
            offset.ok_or_else(|| Error::corrupt(format!("the footer claims {length} bytes of the file's {size}")))
        }
        Some([.., b'P', b'A', b'R', b'E']) => Err(Error::invalid("encrypted Parquet files are not supported")),
        _ => Err(Error::corrupt("this is not a Parquet file, or it is cut short: it does not end in PAR1")),
    }
}

/// Lets the parquet crate fetch page indexes and bloom filters.
pub struct CrateSource<'a>(pub &'a dyn ByteSource);

impl Length for CrateSource<'_> {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for CrateSource<'_> {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        self.get_bytes(start, self.len().saturating_sub(start) as usize).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.0.read(start..start.saturating_add(length as u64)).map_err(|error| ParquetError::External(error.into()))
    }
}
