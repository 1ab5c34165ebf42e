//! The L2's persisting lines. There is no cache: the stand-in only knows whether a GPU would now
//! have such lines.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use super::{Out, in_context, put};
use crate::Behaviour;
use crate::device::Handle;
use crate::status::{Result, Status};

const ACCESS_POLICY_WINDOW: u32 = 1;
const PERSISTING_L2_CACHE_SIZE: u32 = 6;
/// No document promises that a context starts with nothing set aside.
const FIRST_LIMIT: usize = 1024;

/// The base, the length in bytes, and what becomes of hits and misses.
pub type Window = [u64; 4];

static WINDOWS: Mutex<BTreeMap<Handle, Window>> = Mutex::new(BTreeMap::new());
static HAS_LINES: AtomicBool = AtomicBool::new(false);
static LIMIT: AtomicUsize = AtomicUsize::new(FIRST_LIMIT);
static LAUNCHES_WITH_NOTHING_SET_ASIDE: AtomicU64 = AtomicU64::new(0);

fn if_supported(call: impl FnOnce() -> Result) -> u32 {
    in_context(|_| {
        if Behaviour::Reticent.is_selected() {
            Err(Status::NOT_SUPPORTED)
        } else {
            call()
        }
    })
}

fn window(stream: Handle) -> Window {
    WINDOWS
        .lock()
        .unwrap()
        .get(&stream)
        .copied()
        .unwrap_or_default()
}

/// Any kernel that is launched under a window is taken to touch it.
pub fn note_launch(stream: Handle) {
    HAS_LINES.fetch_or(window(stream)[1] > 0, Ordering::Relaxed);
    LAUNCHES_WITH_NOTHING_SET_ASIDE.fetch_add(
        (LIMIT.load(Ordering::Relaxed) == 0).into(),
        Ordering::Relaxed,
    );
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<usize>, limit: u32) -> u32 {
    if_supported(|| {
        put(
            value.filter(|_| limit == PERSISTING_L2_CACHE_SIZE),
            LIMIT.load(Ordering::Relaxed),
        )
    })
}

/// A driver may wait for the device here, so this does.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetLimit(limit: u32, value: usize) -> u32 {
    in_context(|device| {
        if Behaviour::Reticent.is_selected() || limit != PERSISTING_L2_CACHE_SIZE {
            return Err(Status::NOT_SUPPORTED);
        }
        device
            .finish_all()
            .map(|()| LIMIT.store(value, Ordering::Relaxed))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxResetPersistingL2Cache() -> u32 {
    HAS_LINES.store(false, Ordering::Relaxed);
    if_supported(|| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetAttribute(stream: Handle, attribute: u32, value: Out<Window>) -> u32 {
    if_supported(|| {
        if attribute == ACCESS_POLICY_WINDOW {
            put(value, window(stream))
        } else {
            Err(Status::INVALID_VALUE)
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSetAttribute(
    stream: Handle,
    attribute: u32,
    value: Option<&Window>,
) -> u32 {
    if_supported(|| {
        let value = value
            .filter(|_| attribute == ACCESS_POLICY_WINDOW)
            .ok_or(Status::INVALID_VALUE)?;
        WINDOWS.lock().unwrap().insert(stream, *value);
        Ok(())
    })
}

/// No driver has this call or the next. They stand for the speed that an arm would find.
#[unsafe(no_mangle)]
extern "C" fn stand_in_has_persisting_lines() -> bool {
    HAS_LINES.load(Ordering::Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_launches_with_nothing_set_aside() -> u64 {
    LAUNCHES_WITH_NOTHING_SET_ASIDE.load(Ordering::Relaxed)
}
