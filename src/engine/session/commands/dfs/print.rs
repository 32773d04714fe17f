//! `-cat`, `-text`, `-head` and `-tail`.

use std::io::{self, Cursor, Read};
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use combdb_formats::codec::{Codec, SplitReader};
use combdb_formats::hadoop::sequencefile;
use combdb_formats::{ByteSource, Container};
use combdb_fs::DataFile;

use super::Arguments;
use crate::base::CountedFile;
use crate::session::Context;
use crate::{Error, Outcome, Result};

const CHUNK_BYTES: usize = 256 << 10;
const HEAD_BYTES: u64 = 1024;

type Chunks = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

/// Reads chunks as they are made.
struct ChunkReader {
    current: Cursor<Vec<u8>>,
    rest: Chunks,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(chunk) = self.rest.next() else { return Ok(0) };
            self.current = Cursor::new(chunk.map_err(|error| io::Error::other(error.message()))?);
        }
        self.current.read(buffer)
    }
}

fn print_each(
    context: &Context,
    arguments: &Arguments,
    decode: impl Fn(Arc<dyn ByteSource>) -> Result<Chunks> + Send + 'static,
) -> Result<Outcome> {
    let mut files = Vec::new();
    for item in arguments.existing(context, arguments.paths, false)? {
        match item.status.is_folder {
            true => arguments.skip(&item.shown, "Is a directory")?,
            false => files.push(item.file()),
        }
    }
    Ok(print_files(context, files, decode))
}

/// Prints what `decode` makes of each file, opening one at a time.
fn print_files(
    context: &Context,
    files: Vec<DataFile>,
    decode: impl Fn(Arc<dyn ByteSource>) -> Result<Chunks> + Send + 'static,
) -> Outcome {
    let activity = context.activity.clone();
    let chunks = files.into_iter().flat_map(move |file| {
        let chunks = CountedFile::open(&file, &activity).and_then(|file| decode(Arc::new(file)));
        chunks.unwrap_or_else(|error| Box::new(iter::once(Err(error))))
    });
    Outcome::Bytes(Box::new(ChunkReader { current: Cursor::default(), rest: Box::new(chunks) }))
}

/// Prints each file's bytes, and `ending` after them.
pub(super) fn concatenated(context: &Context, files: Vec<DataFile>, ending: &'static [u8]) -> Outcome {
    print_files(context, files, |file| Ok(Box::new(decompressed(file, None)?.chain([Ok(ending.to_vec())]))))
}

fn whole(file: &Arc<dyn ByteSource>) -> Range<u64> {
    0..file.size()
}

fn decompressed(file: Arc<dyn ByteSource>, codec: Option<Codec>) -> Result<Chunks> {
    file.will_read(&[whole(&file)]);
    let mut reader = SplitReader::open(file.clone(), codec, whole(&file))?;
    Ok(Box::new(iter::from_fn(move || {
        let mut chunk = vec![0; CHUNK_BYTES];
        let read = reader.read(&mut chunk).map_err(Error::from).map(|length| {
            chunk.truncate(length);
            (length > 0).then_some(chunk)
        });
        read.transpose()
    })))
}

pub(super) fn cat(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    print_each(context, arguments, |file| decompressed(file, None))
}

pub(super) fn head_or_tail(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    let is_head = arguments.command == "-head";
    print_each(context, arguments, move |file| {
        let length = file.size().min(HEAD_BYTES);
        let start = if is_head { 0 } else { file.size() - length };
        Ok(Box::new(iter::once(Ok(file.read(start..start + length)?.to_vec()))))
    })
}

pub(super) fn text(context: &Context, arguments: &Arguments) -> Result<Outcome> {
    print_each(context, arguments, |file| match Container::sniff(&*file)? {
        Container::Text | Container::LzoText => decompressed(file.clone(), Codec::from_path(file.name())),
        Container::SequenceFile => Ok(Box::new(sequencefile::as_text(file)?.map(|lines| Ok(lines?)))),
        other => Err(Error::execution(format!(
            "text: {} is in the {} format: query it through a table, or use -cat for its bytes",
            file.name(),
            other.name()
        ))),
    })
}
