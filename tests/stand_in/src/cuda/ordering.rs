//! The entry points that put work in order: streams, events, and what the host adds to a stream.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Out, in_context, put};
use crate::Behaviour;
use crate::device::{Device, Handle};
use crate::status::Status;
use crate::streams::Step;

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> u32 {
    in_context(Device::finish_all)
}

/// Every stream is non-blocking: none waits for the default stream.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<Handle>, _flags: u32) -> u32 {
    in_context(|device| put(stream, device.create_stream()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> u32 {
    in_context(|device| {
        if stream == 0 {
            Err(Status::INVALID_HANDLE)
        } else {
            device.destroy_stream(stream)
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> u32 {
    in_context(|device| device.finish(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<Handle>, _flags: u32) -> u32 {
    in_context(|device| put(event, device.create_event()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> u32 {
    in_context(|device| device.destroy_event(event))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> u32 {
    in_context(|device| device.record(event, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> u32 {
    in_context(|device| {
        device
            .stamp(event)?
            .map_or(Ok(()), |stamp| device.reach(&stamp))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) -> u32 {
    in_context(|device| {
        device
            .stamp(event)?
            .map_or(Ok(()), |stamp| device.queue(stream, Step::Await(stamp)))
    })
}

/// There is no `cuEventElapsedTime_v2`, as in drivers before CUDA 12.8.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> u32 {
    in_context(|device| {
        let time_ns = |event| {
            let stamp = device.stamp(event)?.ok_or(Status::INVALID_HANDLE)?;
            stamp.get().map(|&ns| ns as f64).ok_or(Status::NOT_READY)
        };
        put(
            milliseconds,
            ((time_ns(end)? - time_ns(start)?) / 1e6) as f32,
        )
    })
}

/// Only the default condition: a cyclic "at least".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuStreamWaitValue32_v2(
    stream: Handle,
    address: u64,
    value: u32,
    flags: u32,
) -> u32 {
    in_context(|device| {
        if Behaviour::NoStreamWait.is_selected() {
            return Err(Status::NOT_SUPPORTED);
        }
        if flags != 0 || !address.is_multiple_of(4) {
            return Err(Status::INVALID_VALUE);
        }
        device.heap.range(address, 4)?;
        // SAFETY: the word is live and aligned, and the caller keeps it until the stream has passed
        // it.
        let word =
            unsafe { AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(address as usize)) };
        let is_released = move || {
            word.load(Ordering::Acquire)
                .wrapping_sub(value)
                .cast_signed()
                >= 0
        };
        device.queue(stream, Step::Hold(Box::new(is_released)))
    })
}

/// As with a driver, the function may not call CUDA. Unlike with one, it can use device pointers.
#[unsafe(no_mangle)]
extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: Option<extern "C" fn(*mut c_void)>,
    data: *mut c_void,
) -> u32 {
    let data = data.expose_provenance();
    in_context(|device| {
        let function = function.ok_or(Status::INVALID_VALUE)?;
        let call = move |_: &mut _| {
            function(ptr::with_exposed_provenance_mut(data));
            Ok(())
        };
        device.queue(stream, Step::Run(Box::new(call)))
    })
}
