//! What a file's footers say about it.

use std::collections::BTreeSet;

use combdb_types::Column;

use super::file::File;
use super::stripe::Stripe;
use crate::orc::field_ids;
use crate::{ByteSource, ColumnStorage, Error, FileSummary, Result};

pub fn file_columns(source: &dyn ByteSource) -> Result<Vec<Column>> {
    let file =
        File::open(source)?.ok_or_else(|| Error::invalid("an empty file has no columns").at(source.name(), 0))?;
    Ok(file
        .root
        .fields()
        .into_iter()
        .map(|(name, column)| Column::new(name.to_lowercase(), column.ty.clone()))
        .collect())
}

pub fn summarize(source: &dyn ByteSource) -> Result<FileSummary> {
    let Some(file) = File::open(source)? else {
        return Ok(FileSummary { codec: "none".into(), rows: Some(0), ..FileSummary::default() });
    };
    let ids = file.root.ids();
    let (mut bytes, mut encodings) = (vec![0; ids.end], vec![BTreeSet::new(); ids.end]);
    for information in &file.footer.stripes {
        let stripe = Stripe::open(&file.storage, information)?;
        for stream in stripe.footer.streams.iter().filter(|stream| ids.contains(&(stream.column() as usize))) {
            bytes[stream.column() as usize] += stream.length();
        }
        for id in ids.clone() {
            encodings[id].insert(stripe.encoding(id)?.0.as_str_name());
        }
    }
    let columns = file.root.fields().into_iter().map(|(name, column)| {
        let encodings: BTreeSet<_> = encodings[column.ids()].iter().flatten().collect();
        let encodings = encodings.into_iter().map(ToString::to_string).collect();
        ColumnStorage { name: name.to_owned(), bytes: bytes[column.ids()].iter().sum(), encodings, field_id: None }
    });
    let codec = file.storage.compression.kind.as_str_name().to_lowercase();
    let has_field_ids = field_ids::has_ids(&file.footer.types);
    Ok(FileSummary { codec, rows: Some(file.rows()), columns: columns.collect(), has_field_ids })
}
