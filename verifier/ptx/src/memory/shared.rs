//! Where a kernel's shared variables lie. Wide gaps keep a stray index from reaching the next one.

use std::ops::Range;

use super::{PAGE, Place, Region};
use crate::kernel::Kernel;

/// It suits every swizzle, and leaves room below the first variable.
const ALIGNMENT: u64 = 1024;
const WINDOW: u64 = 1 << 24;
const WINDOW_OF_DESCRIPTORS: u64 = 1 << 18;

pub struct SharedLayout {
    /// The addresses of each of the kernel's variables, which rise, and its first page.
    variables: Vec<(Range<u64>, usize)>,
    pub pages: usize,
}

impl SharedLayout {
    pub fn new(kernel: &Kernel, dynamic_bytes: u32) -> Self {
        let sizes = || {
            kernel
                .shared
                .iter()
                .map(|it| u64::from(it.bytes.unwrap_or(dynamic_bytes)))
        };
        let window = if kernel.uses_descriptors {
            WINDOW_OF_DESCRIPTORS
        } else {
            WINDOW
        };
        let spare = window.saturating_sub(
            sizes()
                .map(|bytes| bytes.next_multiple_of(ALIGNMENT))
                .sum::<u64>()
                + ALIGNMENT,
        );
        let gap = spare / kernel.shared.len() as u64 / ALIGNMENT * ALIGNMENT;
        let (mut layout, mut start) = (
            Self {
                variables: Vec::new(),
                pages: 0,
            },
            ALIGNMENT,
        );
        for bytes in sizes() {
            layout.variables.push((start..start + bytes, layout.pages));
            layout.pages += (bytes as usize).div_ceil(PAGE);
            start += bytes.next_multiple_of(ALIGNMENT) + gap;
        }
        layout
    }

    pub fn addresses(&self, variable: usize) -> Range<u64> {
        self.variables[variable].0.clone()
    }

    pub fn pages_of(&self, variable: usize) -> Range<usize> {
        let (addresses, first) = &self.variables[variable];
        *first..first + ((addresses.end - addresses.start) as usize).div_ceil(PAGE)
    }

    /// The page that holds these bytes. `hint` is the variable that was found last.
    #[inline]
    pub fn page(&self, address: u64, bytes: usize, hint: &mut usize) -> Option<usize> {
        let within = |(addresses, first): &(Range<u64>, usize)| {
            let is_inside = addresses.start <= address && address + bytes as u64 <= addresses.end;
            is_inside.then(|| first + (address - addresses.start) as usize / PAGE)
        };
        within(&self.variables[*hint]).or_else(|| {
            *hint = self
                .variables
                .partition_point(|it| it.0.start <= address)
                .saturating_sub(1);
            within(&self.variables[*hint])
        })
    }

    /// An address as an offset from the nearest variable.
    pub fn place(&self, address: u64) -> Place {
        let address = i64::from((address as u32).cast_signed());
        let distance = |it: &Range<u64>| (it.start as i64 - address).max(address - it.end as i64);
        let nearest = (0..self.variables.len())
            .min_by_key(|&it| distance(&self.variables[it].0))
            .unwrap_or(0);
        Place {
            region: Region::Shared(nearest as u32),
            offset: address - self.variables[nearest].0.start as i64,
        }
    }
}
