//! What a listed table's rows are like, from what ANALYZE has stored and from the footers of a few files.

use std::collections::HashSet;
use std::sync::Arc;

use combdb_formats::{ColumnProfile, Profile};
use combdb_fs::DataFile;

use super::ListedTable;
use super::listing::Folder;
use crate::base::CountedFile;
use crate::table::analyzed::Analyzed;

/// The bytes of a value in a file that does not count its rows.
const FIELD_SIZE: f64 = 10.0;

/// How the values of one column are thought to be spread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    /// `None` if nothing is known, or for a key anything may be.
    pub distinct: Option<f64>,
    /// Before any filter.
    pub domain: Option<f64>,
    pub range: Option<(f64, f64)>,
    pub null_share: f64,
    /// Of the table that it comes from.
    pub table_rows: f64,
}

impl Spread {
    pub fn unknown(table_rows: f64) -> Self {
        Self { distinct: None, domain: None, range: None, null_share: 0.0, table_rows }
    }

    pub fn with_distinct(self, distinct: f64) -> Self {
        Self { distinct: Some(distinct.max(1.0)), domain: Some(distinct.max(1.0)), ..self }
    }
}

impl ListedTable {
    /// The rows in the listed files before any filter, and a spread for each column of the schema.
    pub fn profile(&self) -> &(f64, Vec<Spread>) {
        self.profile.get_or_init(|| {
            let mut files =
                self.folders.iter().flat_map(|folder| folder.files.iter().map(move |(file, _)| (folder, file)));
            // Each remote footer costs a round trip.
            let ends = [files.next(), files.next_back().filter(|(_, file)| !file.path.is_remote())];
            let footers: Vec<_> =
                ends.into_iter().flatten().filter_map(|(folder, file)| self.footer(folder, file)).collect();
            let rows = self.rows(&footers).max(1.0);
            let mut samples: Vec<_> = footers.into_iter().map(|(_, profile)| profile).collect();
            let mut analyzed = self.folders.iter().filter_map(|folder| folder.analyzed.as_deref());
            samples.splice(
                0..0,
                [analyzed.next(), analyzed.next_back()].into_iter().flatten().filter_map(|it| self.analyzed(it)),
            );

            let mut spreads = vec![Spread::unknown(rows); self.schema.fields().len()];
            for (place, &column) in self.read_columns.iter().enumerate() {
                let is_discrete = !self.schema.field(column).data_type().is_floating();
                spreads[column] =
                    spread(samples.iter().filter_map(|it| Some((it.rows, it.columns.get(place)?))), rows, is_discrete);
            }
            for (place, spread) in
                spreads[self.table.storage.columns.len()..][..self.table.partition_columns.len()].iter_mut().enumerate()
            {
                let values: HashSet<_> = self.folders.iter().map(|folder| &folder.values[place]).collect();
                *spread = spread.with_distinct(values.len() as f64);
            }
            (rows, spreads)
        })
    }

    /// With the file's size.
    fn footer(&self, folder: &Folder, file: &DataFile) -> Option<(u64, Profile)> {
        let source = Arc::new(CountedFile::open(file, &self.activity).ok()?.uncounted());
        let stored =
            &self.read_columns[..self.read_columns.partition_point(|column| *column < folder.format.columns.len())];
        Some((file.size, folder.format.profile(source, stored).ok()?.filter(|profile| profile.rows > 0)?))
    }

    fn analyzed(&self, text: &str) -> Option<Profile> {
        let Analyzed { rows, columns } = Analyzed::parse(text)?;
        let column = |place: &usize| columns.get(self.schema.field(*place).name()).copied().unwrap_or_default();
        Some(Profile { rows, columns: self.read_columns.iter().map(column).collect() })
    }

    /// Counts that the catalog lacks are scaled from a footer, or else guessed from the columns.
    fn rows(&self, footers: &[(u64, Profile)]) -> f64 {
        let guess = FIELD_SIZE * self.table.storage.columns.len().max(1) as f64;
        let row_size = footers.first().map_or(guess, |(size, profile)| *size as f64 / profile.rows as f64);
        self.folders
            .iter()
            .map(|folder| folder.rows.map_or_else(|| folder.bytes() as f64 / row_size, |rows| rows as f64))
            .sum()
    }
}

/// From samples of the column, each with its number of rows. The first that counts distinct values is believed.
fn spread<'a>(samples: impl Iterator<Item = (u64, &'a ColumnProfile)>, rows: f64, is_discrete: bool) -> Spread {
    let (mut spread, mut distinct) = (Spread::unknown(rows), None);
    for (sampled_rows, sample) in samples {
        spread.range = spread.range.into_iter().chain(sample.range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        spread.null_share = spread.null_share.max(sample.null_share);
        distinct =
            distinct.or(sample.distinct.map(|it| ColumnProfile::distinct_in_whole(it, sampled_rows as f64, rows)));
    }
    let in_range = spread.range.filter(|_| is_discrete).map(|(least, most)| most - least + 1.0);
    // A key that ascends has few values in a sample, but fills its range.
    let distinct = match (distinct, in_range) {
        (Some(counted), Some(in_range)) if in_range > rows || counted < 64.0 => Some(counted.min(in_range)),
        (counted, in_range) => in_range.or(counted),
    };
    distinct.map_or(spread, |distinct| spread.with_distinct(distinct.min(rows)))
}
