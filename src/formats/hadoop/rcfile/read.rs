use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::Buffer;
use combdb_types::Column;
use combdb_types::arrays::arrow_type;

use super::group::{Cells, Groups, RowGroup, damaged_key, expand};
use super::not_columnar;
use crate::scan::skip::{LazyColumns, Sieve};
use crate::serdes::{self, CellDecoder, Span, lazybinary};
use crate::{Batches, ByteSource, ColumnStorage, Error, FileFormat, FileSummary, Result, Scan, SerDe};

pub fn read(format: &FileFormat, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Batches> {
    let decoder = match format.serde {
        SerDe::Columnar => serdes::text_cell_decoder(format, &scan.notices, source.name())?,
        SerDe::LazyBinaryColumnar => lazybinary::cell_decoder(format, &scan.notices, source.name()),
        _ => return Err(not_columnar(format)),
    };
    if source.size() == 0 {
        return Ok(Box::new(std::iter::empty()));
    }
    let sieve = Sieve::new(scan, &format.columns);
    let mut reader = Reader { cells: SplitCells::open(source, range)?, columns: format.columns.clone(), decoder };
    Ok(Box::new(std::iter::from_fn(move || reader.next_batch(&sieve).transpose())))
}

struct Reader {
    cells: SplitCells,
    columns: Vec<Column>,
    decoder: Box<dyn CellDecoder>,
}

impl Reader {
    fn next_batch(&mut self, sieve: &Sieve) -> Result<Option<RecordBatch>> {
        while let Some(rows) = self.cells.next_batch()? {
            if let Some(batch) = sieve.sift(rows, self)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}

impl LazyColumns for Reader {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let row_count = rows.map_or(self.cells.rows.len(), UInt32Array::len);
        if column == Scan::OFFSET {
            return Ok(Arc::new(Int64Array::from_value(self.cells.group.offset as i64, row_count)));
        }
        let Some((buffer, spans)) = self.cells.column(column)? else {
            return Ok(new_null_array(&arrow_type(&self.columns[column].ty), row_count));
        };
        Span::keep(spans, rows);
        self.decoder.decode(column, buffer, spans).map_err(|e| self.cells.locate(e, column))
    }
}

/// The cells of one split, a batch at a time. A group's column is read only once it is asked for.
pub(super) struct SplitCells {
    source: Arc<dyn ByteSource>,
    groups: Groups<'static>,
    group: RowGroup,
    loaded: Vec<Option<(Buffer, Cells)>>,
    /// Those of the group that make the current batch.
    rows: Range<usize>,
    spans: Vec<Span>,
}

impl SplitCells {
    pub fn open(source: Arc<dyn ByteSource>, range: Range<u64>) -> Result<Self> {
        let groups = Groups::open(source.clone(), range)?;
        Ok(Self { source, groups, group: RowGroup::default(), loaded: Vec::new(), rows: 0..0, spans: Vec::new() })
    }

    /// Returns its number of rows.
    pub fn next_batch(&mut self) -> Result<Option<usize>> {
        while self.rows.end == self.group.rows {
            let Some(group) = self.groups.next_group()? else { return Ok(None) };
            self.loaded = group.columns.iter().map(|_| None).collect();
            (self.group, self.rows) = (group, 0..0);
        }
        self.rows = self.rows.end..self.group.rows.min(self.rows.end + Scan::BATCH_ROWS);
        Ok(Some(self.rows.len()))
    }

    /// The batch's cells, or `None` if the table gained the column after the file was written.
    pub fn column(&mut self, column: usize) -> Result<Option<(&Buffer, &mut Vec<Span>)>> {
        let Some(loaded) = self.loaded.get_mut(column) else { return Ok(None) };
        let (buffer, mut cells) =
            loaded.take().map_or_else(|| self.load(column), Ok).map_err(|e| self.locate(e, column))?;
        cells
            .spans(&self.group, self.rows.clone(), &mut self.spans)
            .ok_or_else(|| self.locate(damaged_key(), column))?;
        Ok(Some((&self.loaded[column].insert((buffer, cells)).0, &mut self.spans)))
    }

    fn load(&self, column: usize) -> Result<(Buffer, Cells)> {
        let stored = &self.group.columns[column];
        let bytes = self.source.read(stored.place.clone())?;
        let buffer = match self.groups.header.codec {
            None if bytes.len() == stored.plain_length => bytes.into(),
            codec => Buffer::from_vec(expand(codec, &bytes, stored.plain_length)?),
        };
        Ok((buffer, Cells::new(stored)))
    }

    fn locate(&self, error: Error, column: usize) -> Error {
        error.at(self.source.name(), self.group.columns[column].place.start)
    }
}

/// Adds up the keys of all groups.
pub fn summarize(source: &dyn ByteSource) -> Result<FileSummary> {
    let mut groups = Groups::open(Arc::new(source), 0..u64::MAX)?;
    let (mut rows, mut columns) = (0, Vec::new());
    while let Some(group) = groups.next_group()? {
        rows += group.rows as u64;
        let named = |column| ColumnStorage { name: format!("_col{column}"), ..ColumnStorage::default() };
        columns.extend((columns.len()..group.columns.len()).map(named));
        for (total, stored) in columns.iter_mut().zip(&group.columns) {
            total.bytes += stored.place.end - stored.place.start;
        }
    }
    Ok(FileSummary { codec: groups.header.codec_name(), rows: Some(rows), columns, has_field_ids: false })
}
