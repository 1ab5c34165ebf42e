//! Running blocks. An [`Executor`] is one warp's turn, and each family of instructions adds its
//! methods to it.

mod access;
mod atomic;
mod barrier;
mod block;
mod broadcast;
mod bulk;
mod bytes;
mod call;
mod copy;
mod exchange;
mod fragment;
mod grid;
mod matrix_memory;
mod mbarrier;
mod part;
mod print;
mod product;
mod report;
mod strand;
mod transfer;
mod warp;
mod wgmma;

pub use barrier::CLUSTER_BARRIER;
pub use call::MOST_LOCAL_BYTES;
pub use grid::Grid;
pub use part::{Part, Retry, blocks};
pub use print::MOST_PRINTED_BYTES;

use block::Block;
use part::Progress;
use warp::Warp;

use crate::error::{Error, ErrorKind};
use crate::instruction::Site;
use crate::lanes::WARP;
use crate::order::Stamp;

struct Executor<'a, 'g> {
    grid: &'a Grid<'g>,
    progress: &'a mut Progress<'g>,
    block: &'a mut Block,
    warp: &'a mut Warp,
    /// The instruction in hand.
    pc: u32,
}

impl Executor<'_, '_> {
    /// For an access that `lane` makes now.
    #[inline]
    fn stamp(&self, lane: usize) -> Stamp {
        Stamp::new(
            self.progress.timeline.now,
            self.pc,
            self.warp.view.warp * WARP + lane,
        )
    }

    fn site(&self) -> &Site {
        &self.grid.kernel.sites[self.pc as usize]
    }

    /// `what` follows the thread in a sentence.
    #[cold]
    fn error(&self, kind: ErrorKind, lane: usize, what: &str) -> Error {
        let access = self.grid.access(self.stamp(lane), self.block.index);
        kind.because(format!("{}: {access} {what}", access.line))
    }

    #[cold]
    fn unsupported(&self, what: &str) -> Error {
        ErrorKind::Unsupported.because(format!(
            "the PTX machine lacks {what}, at {}",
            self.grid.kernel.line(self.pc)
        ))
    }
}
