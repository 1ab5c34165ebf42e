//! The entry points of libcuda that the collector and the tests' arms call. Any other is missing.
//!
//! Each has the signature and the contract that cuda.h gives it; a pointer to a result is an
//! `Option<&mut _>`.
#![allow(unsafe_code)]

pub mod ordering;
mod persistence;
mod profiler;
mod runtime;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, slice};

use crate::code::Code;
use crate::device::{self, Device, Handle, Shape};
use crate::status::{Result, Status};
use crate::streams::Step;
use crate::{Behaviour, DEVICE_NAME, PCI_ADDRESS, memory};

pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub const PRIMARY_CONTEXT: Handle = 1;

static INITIALISED: AtomicBool = AtomicBool::new(false);
/// The primary context, with how many times it has been retained.
static CONTEXT: Mutex<Option<(Device, u32)>> = Mutex::new(None);
thread_local!(static IS_CURRENT: Cell<bool> = const { Cell::new(false) });

pub fn code(result: Result) -> u32 {
    result.map_or_else(|status| status.code, |()| 0)
}

pub fn put<T>(out: Out<T>, value: T) -> Result {
    out.ok_or(Status::INVALID_VALUE)?.write(value);
    Ok(())
}

fn after_init(call: impl FnOnce() -> Result) -> u32 {
    code(if INITIALISED.load(Ordering::Relaxed) {
        call()
    } else {
        Err(Status::NOT_INITIALIZED)
    })
}

pub fn on_device(ordinal: c_int, call: impl FnOnce() -> Result) -> u32 {
    after_init(|| {
        if ordinal == 0 {
            call()
        } else {
            Err(Status::INVALID_DEVICE)
        }
    })
}

pub fn in_context(call: impl FnOnce(&mut Device) -> Result) -> u32 {
    after_init(|| {
        let mut context = CONTEXT.lock().unwrap();
        let (device, _) = context
            .as_mut()
            .filter(|_| IS_CURRENT.get())
            .ok_or(Status::INVALID_CONTEXT)?;
        device.health()?;
        call(device)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> u32 {
    if Behaviour::NoDevice.is_selected() {
        return Status::NO_DEVICE.code;
    }
    if flags != 0 {
        return Status::INVALID_VALUE.code;
    }
    INITIALISED.store(true, Ordering::Relaxed);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> u32 {
    code(put(
        version,
        if Behaviour::OldDriver.is_selected() {
            12_020
        } else {
            13_000
        },
    ))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: u32, name: Out<*const c_char>) -> u32 {
    code(
        Status::from_code(error)
            .ok_or(Status::INVALID_VALUE)
            .and_then(|status| put(name, status.name.as_ptr())),
    )
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(_error: u32, text: Out<*const c_char>) -> u32 {
    code(put(text, c"refused by the stand-in driver".as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) -> u32 {
    on_device(ordinal, || put(device, ordinal))
}

/// # Safety
///
/// `buffer` has room for `size` bytes.
pub unsafe fn put_text(buffer: *mut u8, size: usize, text: &str) {
    if let Some(room) = size.checked_sub(1) {
        let bytes: Vec<u8> = text.bytes().take(room).chain([0]).collect();
        // SAFETY: there are at most `size` bytes.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), buffer, bytes.len()) };
    }
}

/// # Safety
///
/// `buffer` has room for `size` bytes.
pub unsafe fn device_text(buffer: *mut u8, size: c_int, device: c_int, text: &str) -> u32 {
    on_device(device, || {
        // SAFETY: as the caller promises.
        unsafe {
            put_text(
                buffer,
                size.try_into().map_err(|_| Status::INVALID_VALUE)?,
                text,
            )
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, size: c_int, device: c_int) -> u32 {
    let rating = if Behaviour::Rated.is_selected() {
        ", rated as an L4"
    } else {
        ""
    };
    // SAFETY: the contract is the same.
    unsafe { device_text(name, size, device, &format!("{DEVICE_NAME}{rating}")) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetPCIBusId(address: *mut u8, size: c_int, device: c_int) -> u32 {
    // SAFETY: the contract is the same.
    unsafe { device_text(address, size, device, PCI_ADDRESS) }
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) -> u32 {
    on_device(device, || put(bytes, memory::CAPACITY))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: c_int) -> u32 {
    let major = if Behaviour::NewerThanNvrtc.is_selected() {
        99
    } else {
        9
    };
    on_device(device, || match attribute {
        16 => put(value, device::PROCESSORS),   // MULTIPROCESSOR_COUNT
        38 => put(value, 4 << 10),              // L2_CACHE_SIZE
        75 => put(value, major),                // COMPUTE_CAPABILITY_MAJOR
        76 => put(value, 0),                    // COMPUTE_CAPABILITY_MINOR
        97 => put(value, device::BLOCK_SHARED), // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        108 => put(value, 3 << 10),             // MAX_PERSISTING_L2_CACHE_SIZE
        _ => Err(Status::INVALID_VALUE),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> u32 {
    on_device(device, || {
        if Behaviour::Busy.is_selected() {
            return Err(Status::DEVICE_UNAVAILABLE);
        }
        CONTEXT
            .lock()
            .unwrap()
            .get_or_insert_with(|| (Device::new(), 0))
            .1 += 1;
        put(context, PRIMARY_CONTEXT)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> u32 {
    on_device(device, || {
        let mut context = CONTEXT.lock().unwrap();
        context.as_mut().ok_or(Status::INVALID_CONTEXT)?.1 -= 1;
        context.take_if(|(_, holders)| *holders == 0);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> u32 {
    after_init(|| {
        if ![0, PRIMARY_CONTEXT].contains(&context) {
            return Err(Status::INVALID_CONTEXT);
        }
        IS_CURRENT.set(context == PRIMARY_CONTEXT);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> u32 {
    in_context(|device| put(free, device.heap.free_bytes()).and(put(total, memory::CAPACITY)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) -> u32 {
    in_context(|device| put(address, device.heap.allocate(bytes)?))
}

/// The driver does not promise to wait for queued work, so this does not.
#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> u32 {
    in_context(|device| device.heap.free(address))
}

/// Device memory is host memory already.
#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, bytes: usize, _flags: u32) -> u32 {
    cuMemAlloc_v2(address, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> u32 {
    cuMemFree_v2(address)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(on_device: Out<u64>, on_host: u64, _flags: u32) -> u32 {
    in_context(|device| {
        device
            .heap
            .range(on_host, 1)
            .and_then(|_| put(on_device, on_host))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> u32 {
    in_context(|device| device.queue_copy(stream, from, to, bytes))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const u8,
    bytes: usize,
    stream: Handle,
) -> u32 {
    // SAFETY: the caller gives that many bytes. Like the driver, we stage pageable memory before we
    // return.
    let staged = unsafe { slice::from_raw_parts(from, bytes) }.to_vec();
    in_context(|device| {
        device.queue_on_range(stream, to, bytes, move |range| {
            range.copy_from_slice(&staged)
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut u8,
    from: u64,
    bytes: usize,
    stream: Handle,
) -> u32 {
    let to = to.expose_provenance();
    // SAFETY: the caller keeps room for that many bytes until it has waited for the stream.
    let copy = move |range: &mut [u8]| unsafe {
        ptr::copy_nonoverlapping(range.as_ptr(), ptr::with_exposed_provenance_mut(to), bytes);
    };
    in_context(|device| device.queue_on_range(stream, from, bytes, copy))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(at: u64, value: u8, bytes: usize, stream: Handle) -> u32 {
    in_context(|device| device.queue_on_range(stream, at, bytes, move |range| range.fill(value)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(at: u64, value: u32, words: usize, stream: Handle) -> u32 {
    let fill = move |range: &mut [u8]| range.as_chunks_mut().0.fill(value.to_le_bytes());
    in_context(|device| device.queue_on_range(stream, at, words.saturating_mul(4), fill))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const u8,
    count: u32,
    options: *const u32,
    values: *const *mut u8,
) -> u32 {
    const ERROR_LOG_BUFFER: u32 = 5;
    const ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
    // SAFETY: an image has no length, so this is read only up to the first difference; an ELF
    // header fixes its file's size.
    let byte_at = |index| unsafe { *image.add(index) };
    let starts_with = |known: &[u8]| (0..known.len()).all(|index| byte_at(index) == known[index]);
    // SAFETY: the caller gives `count` options and as many values.
    let option = |wanted| unsafe {
        (0..count as usize)
            .find(|i| *options.add(*i) == wanted)
            .map(|i| *values.add(i))
    };
    in_context(|device| {
        if starts_with(b"\x7fELF") {
            // SAFETY: a cubin ends with its program headers or its section headers, which its own header places.
            let whole = || unsafe { slice::from_raw_parts(image, elf_bytes(&*image.cast())) };
            return put(
                module,
                device.load(Code::recall(starts_with).unwrap_or_else(|| Code::of_cubin(whole()))?),
            );
        }
        // SAFETY: PTX is a C string.
        let error = match Code::of_ptx(&unsafe { CStr::from_ptr(image.cast()) }.to_string_lossy()) {
            Ok(code) => return put(module, device.load(code)),
            Err(error) => error,
        };
        if let (Some(log), Some(size)) = (
            option(ERROR_LOG_BUFFER),
            option(ERROR_LOG_BUFFER_SIZE_BYTES),
        ) {
            // SAFETY: the caller gives a buffer of that size.
            unsafe { put_text(log, size.addr(), &error.message) };
        }
        Err(Status::INVALID_PTX)
    })
}

fn elf_bytes(header: &[u8; 64]) -> usize {
    let field = |at: usize, size: usize| {
        header[at..at + size]
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | usize::from(byte))
    };
    (field(32, 8) + field(54, 2) * field(56, 2)).max(field(40, 8) + field(58, 2) * field(60, 2))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    symbol: *const c_char,
) -> u32 {
    // SAFETY: the caller gives a C string.
    let symbol = unsafe { CStr::from_ptr(symbol) }.to_string_lossy();
    in_context(|device| put(function, device.find_function(module, &symbol)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> u32 {
    in_context(|device| {
        let sizes = device
            .function(function)?
            .kernel
            .parameter_sizes
            .get(..=index)
            .ok_or(Status::INVALID_VALUE)?;
        // Right for scalars and pointers, which are aligned to their size.
        let end = sizes
            .iter()
            .fold(0_u32, |end, size| end.next_multiple_of(*size) + size);
        put(offset, (end - sizes[index]) as usize)?;
        size.map_or(Ok(()), |size| put(Some(size), sizes[index] as usize))
    })
}

const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) -> u32 {
    in_context(|device| {
        let function = device.function(function)?;
        match attribute {
            0 => put(value, function.kernel.most_threads), // MAX_THREADS_PER_BLOCK
            1 => put(value, function.kernel.static_shared), // SHARED_SIZE_BYTES
            MAX_DYNAMIC_SHARED_SIZE_BYTES => put(value, function.dynamic_shared),
            _ => Err(Status::INVALID_VALUE),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) -> u32 {
    in_context(|device| match attribute {
        MAX_DYNAMIC_SHARED_SIZE_BYTES => device.function(function)?.allow_dynamic_shared(value),
        _ => Err(Status::INVALID_VALUE),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: Handle,
    threads: u32,
    shared_bytes: usize,
) -> u32 {
    let shared_bytes = shared_bytes.try_into().unwrap_or(u32::MAX);
    in_context(|device| {
        put(
            blocks,
            device
                .function(function)?
                .resident_blocks(threads, shared_bytes),
        )
    })
}

/// # Safety
///
/// `arguments` has a pointer for each of the function's parameters, to a value of that parameter's
/// size.
pub(super) unsafe fn launch(
    function: Handle,
    shape: Shape,
    stream: Handle,
    arguments: *const *const u8,
) -> u32 {
    persistence::note_launch(stream);
    in_context(|device| {
        let function = device.function(function)?;
        // SAFETY: as the caller promises.
        let read = |(index, size): (usize, &u32)| unsafe {
            slice::from_raw_parts(*arguments.add(index), *size as usize)
        };
        let arguments = function
            .kernel
            .parameter_sizes
            .iter()
            .enumerate()
            .map(read)
            .map(<[u8]>::to_vec)
            .collect();
        let work = function.launch(shape, arguments)?;
        profiler::note_launch(&function.kernel.name);
        device.queue(stream, Step::Run(work))
    })
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
pub unsafe extern "C" fn cuLaunchKernel(
    function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared_bytes: u32, stream: Handle,
    arguments: *const *const u8, extra: *const *const u8,
) -> u32 {
    if !extra.is_null() {
        return Status::NOT_SUPPORTED.code;
    }
    let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, cooperative: false };
    // SAFETY: the contract is the same.
    unsafe { launch(function, shape, stream, arguments) }
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
pub unsafe extern "C" fn cuLaunchCooperativeKernel(
    function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared_bytes: u32, stream: Handle,
    arguments: *const *const u8,
) -> u32 {
    let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, cooperative: true };
    // SAFETY: the contract is the same.
    unsafe { launch(function, shape, stream, arguments) }
}

#[cfg(test)]
mod tests {
    use super::ordering::cuCtxSynchronize;
    use super::*;

    #[test]
    fn calls_need_a_context_that_is_current_on_their_thread() {
        assert_eq!(cuCtxSynchronize(), Status::NOT_INITIALIZED.code);
        assert_eq!(
            [
                cuInit(0),
                cuDevicePrimaryCtxRetain(Some(&mut MaybeUninit::uninit()), 0)
            ],
            [0, 0]
        );
        assert_eq!(cuCtxSynchronize(), Status::INVALID_CONTEXT.code);
        assert_eq!(
            [cuCtxSetCurrent(PRIMARY_CONTEXT), cuCtxSynchronize()],
            [0, 0]
        );
        assert_eq!(
            std::thread::spawn(|| cuCtxSynchronize()).join().unwrap(),
            Status::INVALID_CONTEXT.code
        );
    }
}
