//! What the shipped softmax and gemm candidates owe their lead to, read from NVRTC's code. None of
//! this is a time.

use std::env;
use std::ops::Range;
use std::path::PathBuf;

use kassay::spec;
use kassay_bundle::spec::Role;
use kassay_device::backend::{Source, cuda, hip};
use kassay_verifier::code_object::{CodeObject, KernelFacts};

use crate::support::{Exit, Project, repository};

/// Each architecture, with the multiprocessors of an A100 and of an H100 SXM.
const GPUS: [(&str, u32); 2] = [("sm_80", 108), ("sm_90a", 132)];
const PROCESSOR_THREADS: u32 = 2048;
const PROCESSOR_REGISTERS: u32 = 65536;

/// A workload's candidate, as its timed case launches it.
struct Candidate {
    source: Source,
    blocks: u32,
    block_threads: u32,
}

struct Instruction {
    opcode: String,
    /// The registers that it names, from the one that it writes.
    registers: Vec<u32>,
}

impl Candidate {
    fn of(workload: &str) -> Self {
        let folder = repository("collector/workloads").join(workload);
        let checked_spec = spec::load(&folder.join("spec.toml")).unwrap().checked_spec;
        let timed = checked_spec
            .spec()
            .cases
            .iter()
            .find(|case| case.timed)
            .unwrap();
        let launch = &checked_spec.plan(timed, Role::Candidate).unwrap().launches[0];
        let source = Source::of(
            &checked_spec.spec().arms[&Role::Candidate],
            &Default::default(),
            folder,
        );
        Self {
            source,
            blocks: launch.grid.iter().product(),
            block_threads: launch.block.iter().product(),
        }
    }

    fn compile(&self, architecture: &str) -> (KernelFacts, Vec<Instruction>) {
        let cubin = cuda::compile(&self.source, architecture).unwrap().cubin;
        (only_kernel(&cubin), disassemble(&cubin))
    }

    /// Registers are given out in eights. Neither kernel has enough shared memory for that to be
    /// the limit.
    fn resident_blocks(&self, facts: &KernelFacts) -> u32 {
        let by_registers = PROCESSOR_REGISTERS / facts.registers.unwrap().next_multiple_of(8);
        by_registers.min(PROCESSOR_THREADS) / self.block_threads
    }
}

fn only_kernel(code: &[u8]) -> KernelFacts {
    CodeObject::read(code)
        .unwrap()
        .kernels
        .pop_first()
        .unwrap()
        .1
}

fn disassemble(cubin: &[u8]) -> Vec<Instruction> {
    let tool = PathBuf::from(env::var_os("CUDA_HOME").unwrap_or_default()).join("bin/nvdisasm");
    assert!(
        tool.exists(),
        "these tests need nvdisasm in $CUDA_HOME/bin: run them with `./x test`"
    );
    let project = Project::empty().with("code.cubin", cubin);
    let listing = Exit::of(
        project
            .command(tool.to_str().unwrap())
            .args(["-c", "code.cubin"]),
    );
    assert_eq!(listing.code, 0, "{}", listing.stderr);
    // A line is such as `/*02a0*/ @!P3 LDG.E.128 R4, desc[UR10][R12.64] ;`.
    let instruction = |line: &str| {
        let text = line.split_once("*/")?.1;
        let opcode = text
            .split_whitespace()
            .find(|word| !word.starts_with('@'))?
            .into();
        let words = text.split(|character: char| !character.is_alphanumeric());
        Some(Instruction {
            opcode,
            registers: words
                .filter_map(|word| word.strip_prefix('R')?.parse().ok())
                .collect(),
        })
    };
    listing.stdout.lines().filter_map(instruction).collect()
}

impl Instruction {
    /// The registers that it loads from global memory.
    fn loads(&self) -> Option<Range<u32>> {
        let width = if self.opcode.contains(".128") { 4 } else { 1 };
        self.opcode
            .starts_with("LDG")
            .then(|| self.registers[0]..self.registers[0] + width)
    }
}

/// For each global load, the instructions from it up to the first that needs what it loads.
fn while_loading(code: &[Instruction]) -> impl Iterator<Item = &[Instruction]> {
    code.iter().enumerate().filter_map(|(at, load)| {
        let loaded = load.loads()?;
        let is_free = |later: &&Instruction| {
            !later
                .registers
                .iter()
                .any(|register| loaded.contains(register))
        };
        Some(&code[at..=at + code[at + 1..].iter().take_while(is_free).count()])
    })
}

fn count(code: &[Instruction], opcode: &str) -> usize {
    code.iter()
        .filter(|instruction| instruction.opcode.starts_with(opcode))
        .count()
}

#[test]
fn softmax_fills_the_gpu_and_waits_for_memory_once() {
    let softmax = Candidate::of("softmax");
    for (architecture, processors) in GPUS {
        let (facts, code) = softmax.compile(architecture);
        let resident = softmax
            .blocks
            .min(softmax.resident_blocks(&facts) * processors)
            * softmax.block_threads;
        let occupancy = f64::from(resident) / f64::from(processors * PROCESSOR_THREADS);
        assert!(
            occupancy >= 0.75 && facts.stack_bytes == Some(0),
            "{architecture}: {occupancy}, {facts:?}"
        );
        // The four are all that a thread reads of the timed case's row.
        let in_flight = while_loading(&code)
            .map(|meanwhile| count(meanwhile, "LDG.E.128"))
            .max();
        assert_eq!(
            (in_flight, softmax.block_threads * 4 * 4),
            (Some(4), 2048),
            "{architecture}"
        );
        assert_eq!(count(&code, "STG.E.128"), 4, "{architecture}");
    }
}

#[test]
fn gemm_multiplies_a_whole_slice_while_the_next_one_loads() {
    const SLICE_MULTIPLIES: usize = 16 * 4 * 4;
    let gemm = Candidate::of("gemm");
    for (architecture, processors) in GPUS {
        let (facts, code) = gemm.compile(architecture);
        let all_resident = gemm.resident_blocks(&facts) * processors >= gemm.blocks;
        assert!(
            all_resident && facts.stack_bytes == Some(0),
            "{architecture}: {facts:?}"
        );
        let hidden =
            while_loading(&code).filter(|meanwhile| count(meanwhile, "FFMA") == SLICE_MULTIPLIES);
        assert_eq!(hidden.count(), 8, "{architecture}");
        let step = ["FFMA", "LDS", "LDS.128", "BAR"].map(|opcode| count(&code, opcode));
        assert_eq!(step, [SLICE_MULTIPLIES, 32, 32, 1], "{architecture}");
    }
}

#[test]
fn neither_spills_on_gfx942() {
    for workload in ["softmax", "gemm"] {
        let facts = only_kernel(
            &hip::compile(&Candidate::of(workload).source, "gfx942")
                .unwrap()
                .code,
        );
        assert_eq!(facts.stack_bytes, Some(0), "{workload}");
    }
}
