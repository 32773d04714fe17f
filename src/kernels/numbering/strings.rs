//! Numbers strings, and keeps a copy of each.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;

use super::slots::Slots;
use super::{ABSENT, STEP};
use crate::values::{INLINE_BYTES, Views, are_equal, fill_nulls, from_views, length, long_bytes, map_rows, nulls};
use crate::vector::prefetch;
use crate::{hash, pack_bits, vectorised};

/// No string has this view: an empty one is all zeros.
const NULL: u128 = 1 << 32;
const MOST_BLOCK_BYTES: usize = 1 << 20;

pub struct Strings {
    slots: Slots,
    views: Vec<u128>,
    blocks: Vec<Vec<u8>>,
    block_bytes: usize,
    recent: Recent,
}

/// The numbers of views that have come lately. The rows of a dictionary, or of a join, have the same few views, and
/// then need no search.
#[derive(Default)]
struct Recent {
    /// Holding them keeps other bytes from taking their place.
    buffers: Vec<Buffer>,
    /// A view, and its number.
    entries: Vec<(u64, u64, u32)>,
    /// It is not asked for so many more steps, having known too few.
    rest: u32,
}

impl Recent {
    const BITS: u32 = 12;

    fn move_to(&mut self, buffers: &[Buffer]) {
        if self.entries.is_empty()
            || !self.buffers.iter().map(|it| it.as_ptr()).eq(buffers.iter().map(|it| it.as_ptr()))
        {
            self.buffers = buffers.to_vec();
            self.entries.clear();
            self.entries.resize(1 << Self::BITS, (0, 0, ABSENT));
        }
    }

    #[inline(always)]
    fn place(view: u128) -> usize {
        let (low, high) = (view as u64, (view >> 64) as u64);
        ((low ^ low >> 32 ^ high.rotate_left(37)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - Self::BITS)) as usize
    }

    /// Adds a number or [`ABSENT`] for each view.
    fn get(&self, views: &[u128], numbers: &mut Vec<u32>) {
        let entries = &self.entries[..1 << Self::BITS];
        numbers.extend(views.iter().map(|&view| {
            let (low, high, number) = entries[Self::place(view)];
            std::hint::select_unpredictable((low ^ view as u64) | (high ^ (view >> 64) as u64) == 0, number, ABSENT)
        }));
    }

    #[inline(always)]
    fn put(&mut self, view: u128, number: u32) {
        self.entries[Self::place(view)] = (view as u64, (view >> 64) as u64, number);
    }
}

fn with_nulls<'a>(array: &dyn Array, views: &'a [u128]) -> Cow<'a, [u128]> {
    let mut views = Cow::from(views);
    if let Some(nulls) = nulls(array) {
        fill_nulls(views.to_mut(), Some(&nulls), NULL);
    }
    views
}

fn tags(views: &[u128], source: &Views) -> Vec<u32> {
    let seed = hash::seed();
    map_rows(views, None, |view| (hash::of_view(view, source, seed) >> 32) as u32)
}

#[inline(always)]
fn is_same(kept: u128, blocks: &[Vec<u8>], view: u128, source: &Views) -> bool {
    if length(view) <= INLINE_BYTES {
        return kept == view;
    }
    kept as u64 == view as u64 && are_equal(long_bytes(blocks, kept), source.long(view))
}

impl Strings {
    pub fn new() -> Self {
        Self { slots: Slots::new(), views: Vec::new(), blocks: Vec::new(), block_bytes: 0, recent: Recent::default() }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.views.capacity() * size_of::<u128>() + self.block_bytes
    }

    pub fn number(&mut self, array: &dyn Array) -> Vec<u32> {
        const LEAST_ROWS_TO_RECALL: usize = 512;
        let source = Views::of(array);
        if array.len() > 1 && array.null_count() == array.len() {
            return vec![self.number(&array.slice(0, 1))[0]; array.len()];
        }
        let (views, mut numbers) = (with_nulls(array, source.views), Vec::with_capacity(array.len()));
        if views.len() < LEAST_ROWS_TO_RECALL {
            views.chunks(STEP).for_each(|views| self.add(views, &source, &mut numbers));
            return numbers;
        }
        let (mut missed, mut found) = (Vec::new(), Vec::new());
        // Until it has been filled, it is asked for few rows at a time.
        let (start, rest) = views.split_at(LEAST_ROWS_TO_RECALL);
        for (step, views) in start.chunks(128).chain(rest.chunks(STEP)).enumerate() {
            if let Some(rest) = self.recent.rest.checked_sub(1) {
                self.recent.rest = rest;
                self.add(views, &source, &mut numbers);
                continue;
            }
            let first = numbers.len();
            self.recent.move_to(source.buffers);
            self.recent.get(views, &mut numbers);
            let rows = crate::set_places(&vectorised(|| pack_bits(&numbers[first..], |number| number == ABSENT)));
            if step > 4 && rows.len() > views.len() / 8 * 5 {
                self.recent.rest = 64;
            }
            missed.clear();
            missed.extend(rows.iter().map(|&row| views[row as usize]));
            found.clear();
            self.add(&missed, &source, &mut found);
            for ((&row, &view), &number) in rows.iter().zip(&missed).zip(&found) {
                numbers[first + row as usize] = number;
                self.recent.put(view, number);
            }
        }
        numbers
    }

    fn add(&mut self, views: &[u128], source: &Views, numbers: &mut Vec<u32>) {
        self.slots.reserve(self.len() + views.len());
        let tags = tags(views, source);
        numbers.extend(views.iter().zip(&tags).enumerate().map(|(row, (&view, &tag))| {
            self.look_ahead(&tags, row);
            let (next, kept, blocks) = (self.views.len() as u32, &self.views, &self.blocks);
            let number =
                self.slots.find_or_add(tag, next, |number| is_same(kept[number as usize], blocks, view, source));
            if number == next {
                self.keep(view, source);
            }
            number
        }));
    }

    #[inline(always)]
    fn look_ahead(&self, tags: &[u32], row: usize) {
        self.slots.look_ahead(tags, row, &self.views, 1);
        if let Some(&view) = self.slots.number_ahead(tags, row).and_then(|number| self.views.get(number))
            && let Some(block) = self.blocks.get((view >> 64) as u32 as usize)
        {
            prefetch(block, (view >> 96) as usize);
        }
    }

    fn keep(&mut self, view: u128, source: &Views) {
        if length(view) <= INLINE_BYTES {
            return self.views.push(view);
        }
        if self.blocks.last().is_none_or(|block| block.capacity() - block.len() < length(view)) {
            let size = self.block_bytes.clamp(1 << 10, MOST_BLOCK_BYTES).max(length(view));
            self.blocks.push(Vec::with_capacity(size));
            self.block_bytes += size;
        }
        let last = self.blocks.len() - 1;
        self.views.push(u128::from(view as u64) | (last as u128) << 64 | (self.blocks[last].len() as u128) << 96);
        self.blocks[last].extend_from_slice(source.long(view));
    }

    pub fn find(&self, array: &dyn Array) -> Vec<u32> {
        let source = Views::of(array);
        let views = with_nulls(array, source.views);
        let tags = tags(&views, &source);
        let find = |(row, (&view, &tag))| {
            self.look_ahead(&tags, row);
            self.slots.find(tag, |number| is_same(self.views[number as usize], &self.blocks, view, &source))
        };
        views.iter().zip(&tags).enumerate().map(find).collect()
    }

    /// # Safety
    /// Only arrays of this type may have been numbered.
    pub unsafe fn into_array(self, ty: &DataType) -> ArrayRef {
        let mut views = self.views;
        let nulls = Some(NullBuffer::new(pack_bits(&views, |view| view != NULL))).filter(|it| it.null_count() > 0);
        fill_nulls(&mut views, nulls.as_ref(), 0);
        // SAFETY: each view was copied with its bytes from an array of this type.
        unsafe { from_views(views, self.blocks.into_iter().map(Buffer::from_vec).collect(), nulls, ty) }
    }
}
