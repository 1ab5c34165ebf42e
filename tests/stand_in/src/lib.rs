//! A stand-in for libcuda and libamdhip64. It is a test double, never a source of results.
//!
//! It runs the PTX that NVIDIA's compilers make on the PTX machine, and HIP source on the CPU emulator. To learn
//! those, the same library stands in front of the real NVRTC and hiprtc. It also stands in for NVML. [`cuda`], [`hip`],
//! [`nvrtc`], [`hiprtc`] and [`nvml`] are the C interfaces; the other modules hold the device.

mod code;
mod cuda;
mod device;
mod hip;
mod hiprtc;
mod memory;
mod nvml;
mod nvrtc;
mod rtc;
mod status;
mod streams;

use std::env;

/// The device's name, which must never pass for a GPU's.
pub const DEVICE_NAME: &str = "kassay stand-in (not a GPU)";

/// The driver's release according to NVML, which no real one has.
pub const DRIVER_RELEASE: &str = "0.0";

/// Event times are multiples of this.
pub const TICK_NS: u64 = 32;

const PCI_ADDRESS: &str = "0000:5A:00.0";

/// The variable that gives the path of the real NVRTC.
pub const REAL_NVRTC: &str = "KASSAY_STAND_IN_NVRTC";

/// The variable that gives the path of the real hiprtc.
pub const REAL_HIPRTC: &str = "KASSAY_STAND_IN_HIPRTC";

/// A machine other than the default, which is one working sm_90 device under a CUDA 13.0 driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    /// The driver is installed and sees no GPU.
    NoDevice,
    /// The driver supports only CUDA 12.2.
    OldDriver,
    /// Another process holds the GPU in exclusive mode.
    Busy,
    /// NVML does not start.
    NoNvml,
    /// NVML gives no power reading and lists no process, and the L2 has no persisting lines.
    Reticent,
    /// The GPU is at 91 °C, and its clock is held down for heat and for power.
    Throttled,
    /// Two other processes use the GPU.
    Shared,
    /// Its name also has that of a GPU whose peaks the verifier knows.
    Rated,
    /// Another process holds all but 16 MiB of the memory.
    Crowded,
    /// As `Crowded`, but the process comes just after the free memory was read.
    CrowdedLater,
    /// The driver refuses stream waits.
    NoStreamWait,
    /// The GPU is an sm_990, which no NVRTC compiles for.
    NewerThanNvrtc,
}

impl Behaviour {
    const VARIABLE: &str = "KASSAY_STAND_IN";

    /// The variable and the value that select this in a child process.
    pub fn setting(self) -> (&'static str, String) {
        (Self::VARIABLE, format!("{self:?}"))
    }

    fn is_selected(self) -> bool {
        let (variable, value) = self.setting();
        env::var(variable) == Ok(value)
    }
}
