//! A run-time compiler. NVRTC and hiprtc have the same calls under different names.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use libloading::Library;

type Handle = *mut c_void;
type Status = u32;
type Text = *const c_char;
type SizeOf = unsafe extern "C" fn(Handle, *mut usize) -> Status;
type CopyOf = unsafe extern "C" fn(Handle, *mut u8) -> Status;

const SUCCESS: Status = 0;
const INVALID_INPUT: Status = 3;

/// The signatures are those of nvrtc.h and hiprtc.h.
pub struct Rtc {
    status_name: unsafe extern "C" fn(Status) -> Text,
    create:
        unsafe extern "C" fn(*mut Handle, Text, Text, c_int, *const Text, *const Text) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    add_name: unsafe extern "C" fn(Handle, Text) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, *const Text) -> Status,
    lowered_name: unsafe extern "C" fn(Handle, Text, *mut Text) -> Status,
    log: (SizeOf, CopyOf),
    code: (SizeOf, CopyOf),
    /// hiprtc has none.
    ptx: Option<(SizeOf, CopyOf)>,
}

/// What a compilation made.
pub struct Output {
    /// Empty if the options asked for intermediate code.
    pub code: Vec<u8>,
    pub ptx: String,
    pub symbols: BTreeMap<String, String>,
}

/// Why a compilation made nothing.
pub struct Refusal {
    pub status: Status,
    /// The compiler's messages, or else the name of the status.
    pub log: String,
}

impl Rtc {
    /// The functions' names start with `prefix`, and the one that gives the code is
    /// `{prefix}Get{code}`.
    pub fn bind(
        library: &'static Library,
        prefix: &str,
        code: &str,
    ) -> Result<Self, libloading::Error> {
        let name = |rest: &str| format!("{prefix}{rest}");
        // SAFETY: each field has the type of the function it is given, and the library is never
        // unloaded.
        unsafe {
            let getters = |what: &str| -> Result<(SizeOf, CopyOf), libloading::Error> {
                Ok((
                    *library.get(name(&format!("Get{what}Size")))?,
                    *library.get(name(&format!("Get{what}")))?,
                ))
            };
            Ok(Self {
                status_name: *library.get(name("GetErrorString"))?,
                create: *library.get(name("CreateProgram"))?,
                destroy: *library.get(name("DestroyProgram"))?,
                add_name: *library.get(name("AddNameExpression"))?,
                compile: *library.get(name("CompileProgram"))?,
                lowered_name: *library.get(name("GetLoweredName"))?,
                log: getters("ProgramLog")?,
                code: getters(code)?,
                ptx: getters("PTX").ok(),
            })
        }
    }

    /// Relative paths, `name` among them, start from the working directory.
    pub fn compile(
        &self,
        name: &str,
        text: &[u8],
        options: &[String],
        kernels: &BTreeSet<String>,
    ) -> Result<Output, Refusal> {
        let program = Program::new(self, name, text)?;
        for kernel in kernels {
            program.add_name(kernel)?;
        }
        program.compile(options)?;
        let symbols = kernels
            .iter()
            .map(|kernel| Ok((kernel.clone(), program.lowered_name(kernel)?)));
        Ok(Output {
            symbols: symbols.collect::<Result<_, Refusal>>()?,
            code: program.read(self.code)?,
            ptx: String::from_utf8_lossy(
                &self.ptx.map_or(Ok(Vec::new()), |ptx| program.read(ptx))?,
            )
            .trim_end_matches('\0')
            .into(),
        })
    }

    fn check(&self, status: Status) -> Result<(), Refusal> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: the call gives a static C string for any number.
        let name = unsafe { CStr::from_ptr((self.status_name)(status)) };
        Err(Refusal {
            status,
            log: name.to_string_lossy().into_owned(),
        })
    }
}

struct Program<'a> {
    rtc: &'a Rtc,
    handle: Handle,
}

impl<'a> Program<'a> {
    fn new(rtc: &'a Rtc, name: &str, text: &[u8]) -> Result<Self, Refusal> {
        let (name, text) = (c_string(name)?, c_string(text)?);
        let mut handle = ptr::null_mut();
        // SAFETY: the strings outlive the call, which copies them, and there are no headers.
        rtc.check(unsafe {
            (rtc.create)(
                &mut handle,
                text.as_ptr(),
                name.as_ptr(),
                0,
                ptr::null(),
                ptr::null(),
            )
        })?;
        Ok(Self { rtc, handle })
    }

    fn add_name(&self, kernel: &str) -> Result<(), Refusal> {
        let kernel = c_string(kernel)?;
        // SAFETY: the program is live, and the call copies the string.
        self.rtc
            .check(unsafe { (self.rtc.add_name)(self.handle, kernel.as_ptr()) })
    }

    fn compile(&self, options: &[String]) -> Result<(), Refusal> {
        let options = options
            .iter()
            .map(|option| c_string(option.as_str()))
            .collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is live, and the options outlive the call.
        let status =
            unsafe { (self.rtc.compile)(self.handle, pointers.len() as c_int, pointers.as_ptr()) };
        let Err(refusal) = self.rtc.check(status) else {
            return Ok(());
        };
        let log = String::from_utf8_lossy(&self.read(self.rtc.log)?)
            .trim_end_matches(['\0', '\n'])
            .to_owned();
        Err(if log.is_empty() {
            refusal
        } else {
            Refusal { status, log }
        })
    }

    fn lowered_name(&self, kernel: &str) -> Result<String, Refusal> {
        let kernel = c_string(kernel)?;
        let mut symbol = ptr::null();
        // SAFETY: after a success, `symbol` is a C string that lasts as long as the program.
        unsafe {
            self.rtc.check((self.rtc.lowered_name)(
                self.handle,
                kernel.as_ptr(),
                &mut symbol,
            ))?;
            Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }

    fn read(&self, (size_of, copy_of): (SizeOf, CopyOf)) -> Result<Vec<u8>, Refusal> {
        let mut size = 0;
        // SAFETY: the program is live, and the second call writes as many bytes as the first
        // counted.
        unsafe {
            self.rtc.check(size_of(self.handle, &mut size))?;
            let mut bytes = vec![0; size];
            if size > 0 {
                self.rtc.check(copy_of(self.handle, bytes.as_mut_ptr()))?;
            }
            Ok(bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        unsafe { (self.rtc.destroy)(&mut self.handle) };
    }
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, Refusal> {
    CString::new(text).map_err(|_| Refusal {
        status: INVALID_INPUT,
        log: "the source, an option or a kernel's name holds a NUL byte. Save the file as UTF-8 \
             text."
            .into(),
    })
}
