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

#[cfg(test)]
mod tests {
    use super::*;

    /// hiprtc has hipcc's compiler and linker in it.
    #[test]
    fn a_pointer_to_a_kernel_gives_its_symbol() {
        let folder = tempfile::tempdir().unwrap();
        let source = Source {
            root: folder.path().into(),
            main: "kernel.hip".into(),
            kernels: ["fill<1>", "fill<2>"].map(String::from).into(),
            ..Source::default()
        };
        let kernel = "template <int N> __global__ void fill(int* y) { *y = N; }\n";
        let text = kernel.to_owned() + &source.kernel_pointers();
        fs::write(folder.path().join(&source.main), text).unwrap();
        let compiled = super::super::compile(&source, "gfx90a").unwrap();
        let found = source.symbols_by(|pointer| pointee(&compiled.code, pointer));
        assert_eq!(found.unwrap(), compiled.symbols);
    }
}
