//! The entry points of the CUDA runtime that the tests' arms call, for code that nvcc built.
//!
//! NVIDIA's own runtime needs a real driver's private tables, so the tests have nvcc link to these
//! instead, and keep the PTX as plain text. The two interfaces number their errors alike.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::Mutex;

use super::ordering::*;
use super::persistence::{Window, cuCtxSetLimit, cuStreamSetAttribute};
use super::*;

#[repr(C)]
#[derive(Clone, Copy)]
struct Dim3([u32; 3]);

/// By its address on the host: the PTX that a kernel is in, and its symbol.
static KERNELS: Mutex<BTreeMap<usize, (&str, String)>> = Mutex::new(BTreeMap::new());
static LOADED: Mutex<BTreeMap<usize, Handle>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CONFIGURATIONS: RefCell<Vec<(Dim3, Dim3, usize, Handle)>> = const { RefCell::new(Vec::new()) };
    static LAST_ERROR: Cell<u32> = const { Cell::new(0) };
}

fn noted(error: u32) -> u32 {
    if error != 0 {
        LAST_ERROR.set(error);
    }
    error
}

macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*) = $call:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> u32 {
            noted($call)
        }
    )*};
}

calls! {
    cudaMalloc(address: Out<u64>, bytes: usize) = cuMemAlloc_v2(address, bytes);
    cudaFree(address: u64) = in_context(|device| device.finish_all().and_then(|()| device.heap.free(address)));
    cudaMemsetAsync(at: u64, value: c_int, bytes: usize, stream: Handle) = cuMemsetD8Async(at, value as u8, bytes, stream);
    cudaDeviceSynchronize() = cuCtxSynchronize();
    cudaDeviceGetAttribute(value: Out<u32>, attribute: u32, device: c_int) = cuDeviceGetAttribute(value, attribute, device);
    cudaDeviceSetLimit(limit: u32, value: usize) = cuCtxSetLimit(limit, value);
    cudaStreamCreateWithFlags(stream: Out<Handle>, flags: u32) = cuStreamCreate(stream, flags);
    cudaStreamDestroy(stream: Handle) = cuStreamDestroy_v2(stream);
    cudaStreamSynchronize(stream: Handle) = cuStreamSynchronize(stream);
    cudaStreamWaitEvent(stream: Handle, event: Handle, flags: u32) = cuStreamWaitEvent(stream, event, flags);
    cudaStreamSetAttribute(stream: Handle, attribute: u32, value: Option<&Window>) = cuStreamSetAttribute(stream, attribute, value);
    cudaEventCreateWithFlags(event: Out<Handle>, flags: u32) = cuEventCreate(event, flags);
    cudaEventDestroy(event: Handle) = cuEventDestroy_v2(event);
    cudaEventRecord(event: Handle, stream: Handle) = cuEventRecord(event, stream);
    __cudaGetKernel(handle: Out<usize>, kernel: usize) = code(put(handle, kernel));
    __cudaRegisterFatBinaryEnd() = 0;
    __cudaUnregisterFatBinary() = 0;
    __cudaRegisterVar() = 0;
    __cudaInitModule() = 0;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpyAsync(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    kind: u32,
    stream: Handle,
) -> u32 {
    // SAFETY: the contract is the same.
    noted(unsafe {
        match kind {
            1 => cuMemcpyHtoDAsync_v2(to as u64, from, bytes, stream),
            2 => cuMemcpyDtoHAsync_v2(to, from as u64, bytes, stream),
            _ => cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, stream),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> u32 {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(error: u32) -> *const c_char {
    Status::from_code(error)
        .map_or(c"no error", |status| status.name)
        .as_ptr()
}

/// The wrapper's second word points at a fat binary, whose own second word is its size.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFatBinary(wrapper: &[*const u64; 2]) -> &'static &'static str {
    // SAFETY: nvcc laid these out, in a library that is never unloaded.
    let binary = unsafe {
        slice::from_raw_parts(wrapper[1].add(2).cast::<u8>(), *wrapper[1].add(1) as usize)
    };
    let start = binary.windows(9).position(|it| it == b"\n.version");
    let text = start.and_then(|start| {
        CStr::from_bytes_until_nul(&binary[start..])
            .ok()?
            .to_str()
            .ok()
    });
    Box::leak(Box::new(text.unwrap_or_default()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFunction(
    ptx: &&'static str,
    kernel: usize,
    _: *const c_char,
    symbol: *const c_char,
) {
    // SAFETY: nvcc gives a C string.
    KERNELS.lock().unwrap().insert(
        kernel,
        (
            ptx,
            unsafe { CStr::from_ptr(symbol) }
                .to_string_lossy()
                .into_owned(),
        ),
    );
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: Handle,
) -> u32 {
    CONFIGURATIONS.with_borrow_mut(|all| all.push((grid, block, shared_bytes, stream)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPopCallConfiguration(
    grid: &mut Dim3,
    block: &mut Dim3,
    shared_bytes: &mut usize,
    stream: &mut Handle,
) -> u32 {
    (*grid, *block, *shared_bytes, *stream) = CONFIGURATIONS
        .with_borrow_mut(Vec::pop)
        .expect("a launch pushes one first");
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaLaunchKernel(
    kernel: usize,
    Dim3(grid): Dim3,
    Dim3(block): Dim3,
    arguments: *const *const u8,
    shared_bytes: usize,
    stream: Handle,
) -> u32 {
    let mut loaded = LOADED.lock().unwrap();
    let error = in_context(|device| {
        if let (None, Some((ptx, symbol))) =
            (loaded.get(&kernel), KERNELS.lock().unwrap().get(&kernel))
        {
            let module = device.load(Code::of_ptx(ptx)?);
            loaded.insert(kernel, device.find_function(module, symbol)?);
        }
        Ok(())
    });
    let shape = Shape {
        grid,
        block,
        shared_bytes: shared_bytes as u32,
        cooperative: false,
    };
    // SAFETY: the contract is the same.
    noted(
        loaded
            .get(&kernel)
            .map_or(error.max(Status::NOT_FOUND.code), |&function| unsafe {
                launch(function, shape, stream, arguments)
            }),
    )
}
