//! A kernel that is ready to run, with every function that it may call.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::instruction::{Instruction, Op, Operand, Site};
use crate::types::Type;

pub struct Kernel {
    pub(crate) symbol: String,
    pub(crate) instructions: Vec<Instruction>,
    /// One for each instruction.
    pub(crate) sites: Vec<Site>,
    /// Each as `file:line`.
    pub(crate) lines: Vec<String>,
    /// What each row of the register file holds when a warp starts.
    pub(crate) rows: Vec<RowKind>,
    /// By their place in the module.
    pub(crate) functions: BTreeMap<usize, Frame>,
    /// The kernel's own place among those.
    pub(crate) entry: usize,
    pub(crate) parameters: Vec<Slot>,
    pub(crate) shared: Vec<SharedVariable>,
    /// From `.maxntid`, and from `.reqntid`.
    pub(crate) most_threads: u64,
    pub(crate) required_block: Option<[u64; 3]>,
    /// wgmma can address only the first 256 KiB of shared memory.
    pub(crate) uses_descriptors: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RowKind {
    Register,
    Constant(u32),
    /// Up to four bytes of the parameters.
    Parameter {
        offset: u32,
        bytes: u32,
    },
    Special(Special),
    /// The address of one of [`Kernel::shared`].
    SharedAddress(usize),
}

/// A register that the launch sets. An axis is 0 for x.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Special {
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The lanes below, at and above one's own.
    LaneMask([bool; 3]),
    Processor,
    Processors,
    DynamicShared,
    TotalShared,
    /// The upper half of the address that a grid-wide barrier works in.
    Workspace,
}

/// What one function has of its own.
#[derive(Default)]
pub(crate) struct Frame {
    pub start: u32,
    pub rows: Vec<u32>,
    /// It holds the address of the local variables.
    pub pointer: Operand,
    pub local_bytes: u64,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Where an argument or a result lies.
#[derive(Debug, Clone)]
pub(crate) enum Slot {
    Register(Operand),
    /// In a frame, or among a kernel's parameters.
    Bytes(Range<u64>),
}

pub(crate) struct SharedVariable {
    pub name: String,
    /// Absent for dynamic shared memory.
    pub bytes: Option<u32>,
}

impl SharedVariable {
    /// Cooperative groups keep the barriers of tiles of several warps there.
    pub const RESERVED: &str = "the shared memory that the driver reserves";

    pub fn is_reserved(&self) -> bool {
        self.name == Self::RESERVED
    }
}

impl Slot {
    pub fn bytes(&self) -> Range<u64> {
        match self {
            Self::Register(_) => 0..Type::B64.bytes().into(),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }
}

impl Kernel {
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    pub fn parameter_sizes(&self) -> Vec<u32> {
        self.parameters
            .iter()
            .map(Slot::bytes)
            .map(|bytes| (bytes.end - bytes.start) as u32)
            .collect()
    }

    pub fn static_shared_bytes(&self) -> u32 {
        self.shared
            .iter()
            .filter(|variable| !variable.is_reserved())
            .filter_map(|variable| variable.bytes)
            .fold(0, u32::saturating_add)
    }

    /// What its `__launch_bounds__` allow, or else what any kernel may have.
    pub fn most_threads(&self) -> u32 {
        self.most_threads.min(crate::Device::BLOCK_THREADS.into()) as u32
    }

    /// What the machine lacks of it. A launch stops only if it reaches one of these.
    pub fn lacks(&self) -> impl Iterator<Item = &str> {
        self.instructions.iter().filter_map(|it| {
            if let Op::Unsupported(what) = &it.op {
                Some(what.as_str())
            } else {
                None
            }
        })
    }

    pub(crate) fn line(&self, pc: u32) -> &str {
        &self.lines[self.sites[pc as usize].line as usize]
    }
}

/// `tile` for a symbol such as `_ZZ4gemmPfE4tile`, and any other symbol as it is.
pub(crate) fn plain_name(symbol: &str) -> &str {
    let last_name = |(at, _): (usize, char)| {
        let rest = &symbol[at..];
        let digits = rest
            .find(|c: char| !c.is_ascii_digit())
            .filter(|&digits| digits > 0)?;
        let (name, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        let is_last = after
            .trim_start_matches(|c: char| c == '_' || c == 'E' || c.is_ascii_digit())
            .is_empty();
        (is_last && !name.is_empty()).then_some(name)
    };
    let tail = symbol
        .char_indices()
        .rev()
        .take(200)
        .filter(|_| symbol.starts_with("_Z"));
    tail.filter_map(last_name).next().unwrap_or(symbol)
}
