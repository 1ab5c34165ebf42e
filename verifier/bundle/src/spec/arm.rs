//! One implementation of the operation, and how to run it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The kinds differ in how much of a run the collector controls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArmKind {
    /// Kernels: the collector owns every buffer and launch.
    Source,
    /// A shared library: the collector owns the buffers and the stream, and the arm's host code
    /// launches.
    Library,
    /// A Python callable, which runs in the collector's own process.
    Callable,
}

impl ArmKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Library => "library",
            Self::Callable => "callable",
        }
    }
}

/// What a library arm's main file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LibraryForm {
    Ready,
    C,
    Cpp,
    Cuda,
    Hip,
}

impl LibraryForm {
    pub fn of(file: &str) -> Result<Self, String> {
        // A shared library may have its version after the extension.
        let unversioned = file.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
        match file.rsplit_once('.').map(|(_, extension)| extension) {
            _ if unversioned.ends_with(".so") => Ok(Self::Ready),
            Some("c") => Ok(Self::C),
            Some("cpp" | "cc" | "cxx") => Ok(Self::Cpp),
            Some("cu") => Ok(Self::Cuda),
            Some("hip") => Ok(Self::Hip),
            _ => Err(
                "a library is a .so file, or source in a .c, .cpp, .cc, .cxx, .cu or .hip file"
                    .into(),
            ),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    pub kind: ArmKind,
    /// The main file.
    pub source: String,
    pub include: Vec<String>,
    pub defines: BTreeMap<String, String>,
    pub options: Vec<String>,
    /// Working buffers by name, each a type such as `f32[M, 32]`.
    pub scratch: BTreeMap<String, String>,
    /// Outputs and scratch buffers that are cleared before the first launch.
    pub zeroed: Vec<String>,
    pub launch: Vec<Launch>,
    /// The arm's own launcher. The collector makes a library round it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// A callable gives back outputs of its own making, and is not handed any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub returns_outputs: bool,
}

/// C++ expressions, in which the names of buffers and sizes stand for them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Such as `softmax(y, x, M, N, stream)`.
    pub expression: String,
    /// What `main` would do first. It is not timed.
    pub setup: Option<String>,
}

impl Call {
    pub const MOST_BYTES: usize = 4096;

    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.setup.iter().chain([&self.expression])
    }
}

/// A launch whose sizes and arguments are still expressions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    pub kernel: String,
    pub grid: Vec<String>,
    pub block: Vec<String>,
    pub shared: String,
    pub cooperative: bool,
    pub args: Vec<String>,
    /// The loops that it is in, from the outermost: `t < T`.
    pub r#for: Vec<String>,
    /// What the host does after it: `sync`, `download(y)`, `upload(y)`, `allocate(1024)`.
    pub then: Vec<String>,
    /// What a profile counts its time as.
    pub operation: Option<String>,
}
