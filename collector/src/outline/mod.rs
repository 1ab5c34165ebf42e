//! A first spec for a user's own file, with `TODO` wherever only they can know.

mod functions;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

pub use functions::Functions;
use functions::Parameter;

use crate::spec::directives::{code_of, headers};

/// The file's text, after that of each header that it names and that lies where the name says.
pub fn with_own_headers(file: &Path, seen: &mut BTreeSet<PathBuf>) -> String {
    let text = fs::canonicalize(file)
        .ok()
        .filter(|real| real.is_file() && seen.insert(real.clone()))
        .and_then(|real| fs::read(real).ok());
    let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default());
    let code = code_of(&text);
    let headers = headers(&code)
        .into_iter()
        .map(|it| with_own_headers(&file.with_file_name(it.name), seen));
    headers.collect::<String>() + &text + "\n"
}

const TYPES: [(&str, &str); 20] = [
    ("float", "f32"),
    ("double", "f64"),
    ("half", "f16"),
    ("__half", "f16"),
    ("__nv_bfloat16", "bf16"),
    ("nv_bfloat16", "bf16"),
    ("__nv_fp8_e4m3", "e4m3"),
    ("__nv_fp8_e5m2", "e5m2"),
    ("bool", "bool"),
    ("int8_t", "i8"),
    ("uint8_t", "u8"),
    ("int32_t", "i32"),
    ("uint32_t", "u32"),
    ("int64_t", "i64"),
    ("uint64_t", "u64"),
    ("size_t", "u64"),
    ("long", "i64"),
    ("unsigned", "u32"),
    ("uint", "u32"),
    ("int", "i32"),
];

impl Parameter {
    fn has(&self, word: &str) -> bool {
        self.ty.iter().any(|own| own == word)
    }

    fn dtype(&self) -> &'static str {
        TYPES
            .iter()
            .find(|it| self.has(it.0))
            .map_or("TODO", |it| it.1)
    }

    fn is_stream(&self) -> bool {
        self.has("cudaStream_t") || self.has("hipStream_t")
    }

    fn is_size(&self) -> bool {
        !self.has("*") && self.dtype().starts_with(['i', 'u'])
    }

    /// What stands for it in a call.
    fn value(&self) -> &str {
        match () {
            _ if self.is_stream() => "stream",
            _ if self.has("*") || self.is_size() => &self.name,
            _ => "TODO",
        }
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

impl Functions {
    /// For the last launcher that takes buffers, which is most often the one that picks among the others, or else the first kernel.
    pub fn spec(&self, name: &str, source: &str) -> Option<String> {
        let launcher = self
            .launchers
            .iter()
            .max_by_key(|it| it.parameters.iter().filter(|it| it.has("*")).count().min(2));
        let function = launcher.or(self.kernels.first())?;
        let parameters = &function.parameters;
        let buffers = |is_input| {
            parameters
                .iter()
                .filter(move |it| it.has("*") && it.has("const") == is_input)
        };
        let inputs = buffers(true).map(|it| {
            let fill = if it.dtype().starts_with(['i', 'u']) {
                "integers(0, 9)"
            } else {
                "normal(1)"
            };
            format!("in  {}: {}[TODO] ~ {fill}\n", it.name, it.dtype())
        });
        let outputs =
            buffers(false).map(|it| format!("out {}: {}[i<TODO] = TODO\n", it.name, it.dtype()));
        let mut seen = BTreeSet::new();
        let sizes = parameters
            .iter()
            .filter(|it| it.is_size() && seen.insert(&it.name))
            .map(|it| format!("{} = \"TODO\"\n", it.name));
        let callee = format!(
            "{}{}",
            function.name,
            if function.is_template { "<TODO>" } else { "" }
        );
        let how = match launcher {
            Some(_) => format!(
                "call = {}",
                quoted(&format!(
                    "{callee}({})",
                    Vec::from_iter(parameters.iter().map(Parameter::value)).join(", ")
                ))
            ),
            None => {
                let argument = |it: &Parameter| {
                    quoted(&if it.has("*") {
                        it.name.clone()
                    } else {
                        format!("{}({})", it.dtype(), it.value())
                    })
                };
                let arguments = Vec::from_iter(parameters.iter().map(argument)).join(", ");
                format!(
                    "\n[[candidate.launch]]\nkernel = {}\ngrid = [\"TODO\"]\nblock = [\"TODO\"]\nargs = [{arguments}]",
                    quoted(&callee)
                )
            }
        };
        Some(format!(
            "# Replace each TODO. A pointer that is not const is taken for an output: make it an `in` if it is only read.\n\
             name = {}\ndefinition = '''\n{}'''\n\n\
             # A list gives a case for each value. Include sizes that are no multiple of the block.\n[[cases]]\n{}\n\
             [candidate]\nsource = {}\n{how}\n",
            quoted(name),
            inputs.chain(outputs).collect::<String>(),
            sizes.collect::<String>(),
            quoted(source),
        ))
    }
}
