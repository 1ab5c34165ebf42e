//! Makes a library arm round the user's own launcher.

use std::collections::BTreeSet;

use kassay_bundle::cxx::tokens;
use kassay_bundle::spec::{Call, LibraryForm, Plan};
use serde::{Deserialize, Serialize};

const SUPPORT: &str = include_str!("launcher.h");

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launcher {
    call: Call,
    /// Each name that the call may use, with C++ that gives its value.
    names: Vec<(String, String)>,
}

impl Launcher {
    pub fn new(call: &Call, plan: &Plan) -> Self {
        let buffers = plan.tensors.iter().map(|it| {
            (
                &it.name,
                format!(
                    "kassay_buffer_of(kassay_given, \"{}\", {})",
                    it.name,
                    it.dtype.size()
                ),
            )
        });
        let sizes = plan
            .sizes
            .keys()
            .map(|name| (name, format!("kassay_size_of(kassay_given, \"{name}\")")));
        let reals = plan
            .reals
            .keys()
            .map(|name| (name, format!("kassay_real_of(kassay_given, \"{name}\")")));
        let used: BTreeSet<&str> = call
            .texts()
            .flat_map(|text| tokens(text))
            .map(|(_, word)| word)
            .collect();
        let names = buffers
            .chain(sizes)
            .chain(reals)
            .filter(|(name, _)| used.contains(name.as_str()));
        Self {
            call: call.clone(),
            names: names.map(|(name, value)| (name.clone(), value)).collect(),
        }
    }

    /// A define stays the macro that it is, so that it can be a template's argument.
    pub fn without_defines(mut self, is_define: impl Fn(&String) -> bool) -> Self {
        self.names.retain(|(name, _)| !is_define(name));
        self
    }

    /// The C++ that follows the user's file. Names are looked up before the timer starts.
    pub fn library(&self, form: LibraryForm) -> String {
        let each = |line: fn(&str, &str) -> String| {
            String::from_iter(self.names.iter().map(|(name, value)| line(name, value)))
        };
        // The file may have macros of the same names, for the sizes that its own `main` tries.
        let undefined = each(|name, _| format!("#undef {name}\n"));
        let members =
            each(|name, value| format!("    const decltype({value}) {name} = {value};\n"));
        let (stream, last_error) = match form {
            LibraryForm::Cuda => (
                "cudaStream_t",
                "cudaError_t error = cudaGetLastError(); return error ? cudaGetErrorString(error) : nullptr;",
            ),
            LibraryForm::Hip => (
                "hipStream_t",
                "hipError_t error = hipGetLastError(); return error ? hipGetErrorString(error) : nullptr;",
            ),
            _ => ("void*", "return nullptr;"),
        };
        let (setup, call) = (
            self.call.setup.as_deref().unwrap_or_default(),
            &self.call.expression,
        );
        format!(
            "{SUPPORT}{undefined}static const char* kassay_last_error() {{ {last_error} }}\n\
             struct kassay_arm {{\n    const kassay_problem* kassay_given;\n{members}\
             #line 1 \"setup\"\n    void kassay_prepare({stream} stream) {{ {setup}; }}\n\
             #line 1 \"call\"\n    void kassay_run({stream} stream) {{ {call}; }}\n}};\n\
             KASSAY_DEFINE_ARM({stream})\n"
        )
    }
}
