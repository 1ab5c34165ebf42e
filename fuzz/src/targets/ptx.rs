//! PTX: parsed, and each kernel launched on small buffers within a budget.

use kassay_ptx::{Buffer, Device, Launch, Module, Settings, Variable};

const ADDRESS: u64 = 1 << 40;

pub fn run(bytes: &[u8]) {
    let Ok(module) = Module::parse(&String::from_utf8_lossy(bytes)) else {
        return;
    };
    let mut variables = module.variables();
    for kernel in module
        .kernels()
        .take(4)
        .filter_map(|(name, _)| module.kernel(name).ok())
    {
        let argument = |(at, size): (usize, u32)| match size {
            8 => (ADDRESS + 16_384 * at as u64).to_le_bytes().to_vec(),
            _ => [32]
                .into_iter()
                .chain(std::iter::repeat(0))
                .take(size as usize)
                .collect(),
        };
        let arguments = Vec::from_iter(
            kernel
                .parameter_sizes()
                .into_iter()
                .enumerate()
                .map(argument),
        );
        let mut memory = vec![1; 1 << 16];
        let mut buffers = vec![Buffer {
            name: "x",
            address: ADDRESS,
            bytes: &mut memory,
            element_bytes: 4,
            unwritten: None,
            is_output: true,
        }];
        buffers.extend(variables.iter_mut().map(Variable::buffer));
        let launch = Launch {
            grid: [2, 1, 1],
            block: [128, 1, 1],
            shared_bytes: 1024,
            cooperative: bytes.len().is_multiple_of(2),
            arguments: &arguments,
        };
        let settings = Settings {
            work: 20_000,
            memory: 64 << 20,
            counted_blocks: 1,
            ..Settings::new(Device::SM_90)
        };
        kernel.launch(&launch, &mut buffers, &settings);
    }
}
