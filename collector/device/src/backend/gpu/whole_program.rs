//! What finding the kernels of a whole program takes, with either maker's compiler.

use std::collections::BTreeMap;

use kassay_bundle::cxx::{Token, logical_lines, tokens};

use crate::backend::{Fault, Source};

fn pointer(place: usize) -> String {
    format!("kassay_kernel_{place}")
}

impl Source {
    pub(in crate::backend) fn has_main_or_launches(&self) -> Result<bool, Fault> {
        let text = logical_lines(&String::from_utf8_lossy(&self.read_main()?));
        let code: Vec<&str> = tokens(&text)
            .filter(|it| matches!(it.0, Token::Word | Token::Other))
            .map(|it| it.1)
            .collect();
        Ok(code.contains(&"main")
            || code.contains(&"hipLaunchKernelGGL")
            || code.windows(3).any(|three| three == ["<"; 3]))
    }

    /// C++ that takes each kernel's address. That instantiates it, and leaves its symbol in the code.
    pub(in crate::backend) fn kernel_pointers(&self) -> String {
        let kernels = self.kernels.iter().enumerate();
        kernels
            .map(|(place, name)| format!("__device__ void* {} = (void*){name};\n", pointer(place)))
            .collect()
    }

    /// `pointee` gives the symbol that one of those variables points at.
    pub(in crate::backend) fn symbols_by(
        &self,
        pointee: impl Fn(&str) -> Option<String>,
    ) -> Result<BTreeMap<String, String>, Fault> {
        let symbol = |(place, name): (usize, &String)| match pointee(&pointer(place)) {
            Some(symbol) => Ok((name.clone(), symbol)),
            None => Err(Fault::Failed(format!(
                "`{name}` is not a __global__ function of {}.",
                self.main
            ))),
        };
        self.kernels.iter().enumerate().map(symbol).collect()
    }
}
