//! The entry points of hiprtc. Each has the signature and the contract that hiprtc.h gives it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;

use kassay_emulator::{Dialect, Source};

use crate::hip::ARCHITECTURE;
use crate::rtc::{Compiler, Program, Text, forward, intercept};

static HIPRTC: Compiler = Compiler {
    variable: crate::REAL_HIPRTC,
    real: OnceLock::new(),
    prefix: "hiprtc",
    code: "Code",
    source: Some(unwrapped),
    fits_device: |option| option.strip_prefix("--offload-arch=") == Some(ARCHITECTURE),
};

/// The collector gives hiprtc a few lines that make the arm's defines and include its file.
fn unwrapped(wrapper: &str) -> Source {
    let defines = wrapper
        .lines()
        .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let main = wrapper
        .lines()
        .find_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"'));
    Source {
        main: main.unwrap_or_default().into(),
        defines: defines
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        dialect: Dialect::Hip,
        ..Source::default()
    }
}

intercept!(HIPRTC: hiprtcCreateProgram, hiprtcAddNameExpression, hiprtcCompileProgram);

forward! {
    HIPRTC:
    hiprtcGetErrorString(status: u32) -> Text;
    hiprtcDestroyProgram(program: *mut Program) -> u32;
    hiprtcGetLoweredName(program: Program, name: Text, symbol: *mut Text) -> u32;
    hiprtcGetProgramLogSize(program: Program, size: *mut usize) -> u32;
    hiprtcGetProgramLog(program: Program, log: *mut u8) -> u32;
    hiprtcGetCodeSize(program: Program, size: *mut usize) -> u32;
    hiprtcGetCode(program: Program, code: *mut u8) -> u32;
}
