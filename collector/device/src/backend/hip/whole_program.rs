//! The kernels of a file that has host code too, which only hipcc compiles.

use std::fs;

use kassay_bundle::spec::LibraryForm;
use object::{Object, ObjectSymbol, ObjectSymbolTable};

use super::compile::Compiled;
use super::rocm::Tools;
use crate::backend::library::{Job, Product};
use crate::backend::{Fault, Source};

pub fn compile(source: &Source, architecture: &str) -> Result<Compiled, Fault> {
    let tools = Tools {
        architecture: architecture.into(),
    };
    let job = Job::new(source, LibraryForm::Hip, Some(&tools))?;
    let (file, compiler) =
        job.compile(Product::DeviceCode, Some(&source.kernel_pointers()), false)?;
    let main = &source.main;
    let code = fs::read(file)
        .map_err(|error| Fault::Failed(format!("hipcc made no code object of {main}: {error}")))?;
    let symbols = source.symbols_by(|pointer| pointee(&code, pointer))?;
    Ok(Compiled {
        code,
        compiler,
        symbols,
    })
}

/// The kernel that the loader is to put in a variable. hipcc wraps the ELF file in a bundle.
fn pointee(code: &[u8], variable: &str) -> Option<String> {
    let start = code
        .windows(4)
        .position(|bytes| bytes == object::elf::ELFMAG)?;
    let elf = code[start..].to_vec();
    let file = object::File::parse(&*elf).ok()?;
    let address = file
        .dynamic_symbols()
        .find(|it| it.name() == Ok(variable))?
        .address();
    let (_, relocation) = file.dynamic_relocations()?.find(|(at, _)| *at == address)?;
    let symbol = match relocation.target() {
        object::RelocationTarget::Symbol(index) => {
            file.dynamic_symbol_table()?.symbol_by_index(index).ok()?
        }
        _ => file
            .dynamic_symbols()
            .find(|it| it.address() == relocation.addend().cast_unsigned())?,
    };
    Some(symbol.name().ok()?.trim_end_matches(".kd").into())
}
