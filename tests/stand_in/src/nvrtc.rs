//! The entry points of NVRTC. Each has the signature and the contract that nvrtc.h gives it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;

use crate::rtc::{Compiler, Program, Text, forward, intercept};

static NVRTC: Compiler = Compiler {
    variable: crate::REAL_NVRTC,
    real: OnceLock::new(),
    prefix: "nvrtc",
    code: "CUBIN",
    source: None,
    fits_device: |option| option.trim_end_matches('a').ends_with("sm_90"),
};

intercept!(NVRTC: nvrtcCreateProgram, nvrtcAddNameExpression, nvrtcCompileProgram);

forward! {
    NVRTC:
    nvrtcVersion(major: *mut c_int, minor: *mut c_int) -> u32;
    nvrtcGetNumSupportedArchs(count: *mut c_int) -> u32;
    nvrtcGetSupportedArchs(architectures: *mut c_int) -> u32;
    nvrtcGetErrorString(status: u32) -> Text;
    nvrtcDestroyProgram(program: *mut Program) -> u32;
    nvrtcGetLoweredName(program: Program, name: Text, symbol: *mut Text) -> u32;
    nvrtcGetProgramLogSize(program: Program, size: *mut usize) -> u32;
    nvrtcGetProgramLog(program: Program, log: *mut u8) -> u32;
    nvrtcGetPTXSize(program: Program, size: *mut usize) -> u32;
    nvrtcGetPTX(program: Program, text: *mut u8) -> u32;
    nvrtcGetCUBINSize(program: Program, size: *mut usize) -> u32;
    nvrtcGetCUBIN(program: Program, code: *mut u8) -> u32;
}
