//! What stands in front of a real run-time compiler, to learn what can run in the place of its code.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{Mutex, OnceLock};

use kassay_emulator::Source;
use kassay_verifier::code_object::CodeObject;
use libloading::Library;

use crate::code::{self, Twin};

pub type Program = usize;
pub type Text = *const c_char;

const SUCCESS: u32 = 0;

/// What each program has been told so far.
static SOURCES: Mutex<BTreeMap<Program, Source>> = Mutex::new(BTreeMap::new());

/// NVRTC and hiprtc have the same calls under different names.
pub struct Compiler {
    /// The variable that gives the path of the real one.
    pub variable: &'static str,
    pub real: OnceLock<Library>,
    /// How its functions' names start, and what they call a code object.
    pub prefix: &'static str,
    pub code: &'static str,
    /// What the emulator should compile, from a program's text. NVRTC has PTX instead.
    pub source: Option<fn(&str) -> Source>,
    /// Whether an option asks for the device's architecture.
    pub fits_device: fn(&str) -> bool,
}

/// Calls the real function, whose signature is made of the types given.
macro_rules! real {
    ($compiler:expr, $name:expr, ($($argument:tt: $type:ty),*) -> $result:ty) => {
        $compiler.function::<unsafe extern "C" fn($($type),*) -> $result>($name)($($argument),*)
    };
}

/// Exports functions that go straight on to the real compiler.
macro_rules! forward {
    ($compiler:ident: $($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the contract is the same.
            unsafe { crate::rtc::real!($compiler, stringify!($name), ($($argument: $type),*) -> $result) }
        }
    )*};
}

/// Exports the three functions that tell us a program's source.
macro_rules! intercept {
    ($compiler:ident: $create:ident, $add_name:ident, $compile:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $create(
            program: *mut Program,
            text: Text,
            name: Text,
            count: c_int,
            _headers: *const Text,
            _names: *const Text,
        ) -> u32 {
            assert_eq!(count, 0, "the emulator takes no headers from memory");
            // SAFETY: the contract is the same.
            unsafe { $compiler.create(program, text, name) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $add_name(program: Program, name: Text) -> u32 {
            // SAFETY: the contract is the same.
            unsafe { $compiler.add_name(program, name) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $compile(program: Program, count: c_int, options: *const Text) -> u32 {
            // SAFETY: the contract is the same.
            unsafe { $compiler.compile(program, count, options) }
        }
    };
}
pub(crate) use {forward, intercept, real};

/// # Safety
///
/// `text` is a C string.
unsafe fn string(text: Text) -> String {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// Each unsafe method has the contract of the real function that it calls.
impl Compiler {
    /// `name` may leave out the prefix, and `F` must be its type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> F {
        let name = format!("{}{}", self.prefix, name.trim_start_matches(self.prefix));
        let file = || {
            env::var_os(self.variable).unwrap_or_else(|| panic!("{} must be set", self.variable))
        };
        // SAFETY: this runs the compiler's initialisers, and the caller vouches for the type.
        unsafe {
            *self
                .real
                .get_or_init(|| Library::new(file()).expect(self.prefix))
                .get(&name)
                .expect(&name)
        }
    }

    pub unsafe fn create(&self, program: *mut Program, text: Text, name: Text) -> u32 {
        let none = std::ptr::null();
        // SAFETY: the contract is the same, and a success has written the program.
        unsafe {
            let status = real!(self, "CreateProgram", (
                program: *mut Program, text: Text, name: Text, 0: c_int, none: *const Text, none: *const Text
            ) -> u32);
            if status == SUCCESS {
                SOURCES.lock().unwrap().insert(
                    *program,
                    self.source
                        .map(|source| source(&string(text)))
                        .unwrap_or_default(),
                );
            }
            status
        }
    }

    pub unsafe fn add_name(&self, program: Program, name: Text) -> u32 {
        // SAFETY: the contract is the same.
        unsafe {
            if let Some(source) = SOURCES.lock().unwrap().get_mut(&program) {
                source.kernels.insert(string(name));
            }
            real!(self, "AddNameExpression", (program: Program, name: Text) -> u32)
        }
    }

    pub unsafe fn compile(&self, program: Program, count: c_int, options: *const Text) -> u32 {
        let source = SOURCES.lock().unwrap().remove(&program);
        // SAFETY: the contract is the same, and the program has compiled when it is emulated.
        unsafe {
            let status = real!(self, "CompileProgram", (program: Program, count: c_int, options: *const Text) -> u32);
            if let (SUCCESS, Some(source)) = (status, source) {
                let options = (0..count as usize)
                    .map(|index| string(*options.add(index)))
                    .collect();
                self.remember(program, Source { options, ..source });
            }
            status
        }
    }

    unsafe fn read(&self, program: Program, what: &str) -> Vec<u8> {
        let mut size = 0;
        let counted = &raw mut size;
        // SAFETY: the second call writes as many bytes as the first counted.
        unsafe {
            real!(self, &format!("Get{what}Size"), (program: Program, counted: *mut usize) -> u32);
            let mut bytes = vec![0; size];
            let into = bytes.as_mut_ptr();
            real!(self, &format!("Get{what}"), (program: Program, into: *mut u8) -> u32);
            bytes
        }
    }

    unsafe fn remember(&self, program: Program, source: Source) {
        let fits_device = source
            .options
            .iter()
            .any(|option| (self.fits_device)(option));
        // SAFETY: the program has compiled.
        unsafe {
            let image = self.read(program, self.code);
            if !image.is_empty() {
                let twin = match self.source {
                    Some(_) => self.emulate(program, &image, source),
                    None => Twin::Ptx(
                        String::from_utf8_lossy(&self.read(program, "PTX"))
                            .trim_end_matches('\0')
                            .into(),
                    ),
                };
                code::remember(image, fits_device, twin);
            }
        }
    }

    /// Builds the twin of a program that has compiled, while the working directory still holds the files.
    unsafe fn emulate(&self, program: Program, image: &[u8], mut source: Source) -> Twin {
        let object = CodeObject::read(image);
        let mut kernels = BTreeMap::new();
        for name in &source.kernels {
            let (expression, mut symbol) = (
                CString::new(name.as_str()).expect("it was a C string"),
                c"".as_ptr(),
            );
            let (expression, out) = (expression.as_ptr(), &raw mut symbol);
            // SAFETY: `symbol` is a C string before the call and after it.
            let symbol = unsafe {
                real!(self, "GetLoweredName", (program: Program, expression: Text, out: *mut Text) -> u32);
                string(symbol)
            };
            let static_shared = object
                .iter()
                .find_map(|it| it.kernels.get(&symbol)?.shared_bytes);
            kernels.insert(symbol, (name.clone(), static_shared.unwrap_or(0) as u32));
        }
        source.root =
            env::current_dir().expect("the compiler has just read from the working directory");
        // The collector keeps the headers that are meant for the real compiler here. The emulator
        // has its own.
        let is_the_arms = |folder: &&str| !folder.starts_with(".hip/");
        let folders = source
            .options
            .iter()
            .filter_map(|option| option.strip_prefix("-I"));
        source.include = folders.filter(is_the_arms).map(String::from).collect();
        Twin::Emulated(kassay_emulator::compile(&source).into(), kernels)
    }
}
