//! The most frequent runs of words.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringViewArray, StructArray};
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};
use foldhash::HashMap;

use super::Aggregation;
use super::distribution::lists_or_null;
use super::fold::{Fold, Rows, save_doubles, saved_doubles};
use crate::call::Call;
use crate::error::bail;
use crate::registry::define;
use crate::scalar::collection::{elements, list_array, offsets};
use crate::{Result, Typed};

/// However few n-grams are asked for, this many are counted.
const MIN_COUNTED: usize = 1_000;
const MAX_WORDS: usize = 1_000;

define! { Aggregate:
    "ngrams", "ngrams(sentences, n, k[, precision])",
        "The k most frequent runs of n words. Only about k times precision runs are counted at a time." => |call, rows| {
        let words = call.constant_count(1)?;
        if words > MAX_WORDS {
            bail!("an n-gram has at most {MAX_WORDS} words");
        }
        bind(call, rows, vec![None; words])
    };
    "context_ngrams", "context_ngrams(sentences, context, k[, precision])",
        "The k most frequent fillings of the NULLs in an array of words." => |mut call, rows| {
        call.convert(1, &HiveType::array(HiveType::String))?;
        let Some(context) = call.arguments[1].constant() else { bail!("argument 2 must be a constant array") };
        let words = context.to_array()?.as_list::<i32>().value(0);
        if words.null_count() == 0 {
            bail!("the context has no NULL to fill");
        }
        bind(call, rows, words.as_string_view().iter().map(|word| word.map(str::to_owned)).collect())
    };
}

fn bind(call: Call, rows: Aggregation, context: Vec<Option<String>>) -> Result<Typed> {
    let mut call = call.or_default(3, Typed::int(1));
    call.expect_count(4..=4)?;
    let words = HiveType::array(HiveType::String);
    let sentences = if call.element(0)?.is_primitive() { words } else { HiveType::array(words) };
    call.convert(0, &sentences)?;
    let wanted = call.constant_count(2)?;
    let counted = wanted.saturating_mul(call.constant_count(3)?).max(MIN_COUNTED);
    rows.fold(call, 1, Ngrams { context, wanted, counted })
}

struct Ngrams {
    context: Vec<Option<String>>,
    wanted: usize,
    counted: usize,
}

/// Keys are words, each after its length.
type Counts = HashMap<Vec<u8>, f64>;

fn fields() -> Vec<Column> {
    vec![Column::new("ngram", HiveType::array(HiveType::String)), Column::new("estfrequency", HiveType::Double)]
}

fn most_frequent(counts: &Counts, limit: usize) -> Vec<(&[u8], f64)> {
    let mut ngrams: Vec<_> = counts.iter().map(|(words, count)| (&words[..], *count)).collect();
    ngrams.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| sized_values(a.0).cmp(sized_values(b.0))));
    ngrams.truncate(limit);
    ngrams
}

impl Ngrams {
    fn count(&self, counts: &mut Counts, words: &[u8], times: f64) -> usize {
        if let Some(count) = counts.get_mut(words) {
            *count += times;
            return 0;
        }
        if counts.len() / 2 >= self.counted {
            *counts =
                most_frequent(counts, self.counted).iter().map(|(words, count)| (words.to_vec(), *count)).collect();
        }
        counts.insert(words.to_vec(), times);
        // Past this size, what is dropped makes room for what comes.
        if counts.len() <= self.counted { 2 * (words.len() + size_of::<(Vec<u8>, f64)>()) } else { 0 }
    }

    fn count_sentence(&self, counts: &mut Counts, sentence: &[&str]) -> usize {
        let (mut key, mut grown) = (vec![], 0);
        for run in sentence.windows(self.context.len()) {
            let words = || self.context.iter().zip(run);
            if words().all(|(fixed, word)| fixed.as_ref().is_none_or(|fixed| fixed == word)) {
                key.clear();
                words().filter(|(fixed, _)| fixed.is_none()).for_each(|(_, word)| put_sized(word.as_bytes(), &mut key));
                grown += self.count(counts, &key, 1.0);
            }
        }
        grown
    }
}

impl Fold for Ngrams {
    type State = Counts;

    fn result(&self) -> HiveType {
        HiveType::array(HiveType::Struct(fields()))
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Counts]) -> Result<usize> {
        let outer = arguments[0].as_list::<i32>();
        let inner = outer.values().as_list_opt::<i32>();
        let sentences = inner.unwrap_or(outer);
        let words = sentences.values().as_string_view();
        let mut grown = 0;
        for (row, group) in rows {
            for sentence in if inner.is_some() { elements(outer, row) } else { row..row + 1 } {
                let present = elements(sentences, sentence).filter(|&at| words.is_valid(at));
                grown +=
                    self.count_sentence(&mut states[group], &present.map(|at| words.value(at)).collect::<Vec<_>>());
            }
        }
        Ok(grown)
    }

    fn save(&self, counts: &Counts, out: &mut Vec<u8>) {
        for (words, count) in counts {
            let mut entry = vec![];
            save_doubles([*count], &mut entry);
            entry.extend_from_slice(words);
            put_sized(&entry, out);
        }
    }

    fn merge(&self, counts: &mut Counts, saved: &[u8]) -> usize {
        let entry = |entry: &[u8]| {
            Some(self.count(counts, entry.get(size_of::<f64>()..)?, saved_doubles::<1>(entry).next()?[0]))
        };
        sized_values(saved).filter_map(entry).sum()
    }

    fn finish(&self, states: &[Counts]) -> Result<ArrayRef> {
        let groups: Vec<_> = states.iter().map(|counts| most_frequent(counts, self.wanted)).collect();
        let ngrams = || groups.iter().flatten();
        let words = ngrams().flat_map(|(words, _)| sized_values(words)).map(String::from_utf8_lossy);
        let lengths = offsets(ngrams().map(|(words, _)| sized_values(words).count()))?;
        let columns = vec![
            list_array(lengths, Arc::new(StringViewArray::from_iter_values(words)), None)?,
            Arc::new(Float64Array::from_iter_values(ngrams().map(|(_, count)| *count))),
        ];
        lists_or_null(&groups, Arc::new(StructArray::try_new(struct_fields(&fields()), columns, None)?))
    }
}

/// Appends a value, after its length.
fn put_sized(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

/// The values that [`put_sized`] wrote.
fn sized_values(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        bytes = rest;
        Some(value)
    })
}
