//! `kassay doctor`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use kassay_base::Digest;
use kassay_bundle::{BackendName, to_json};
use kassay_device::backend::{self, Fault};
use kassay_device::worker::Worker;
use serde::Serialize;
use serde_json::json;

use super::{Format, print};
use crate::engine;

#[derive(Args)]
pub struct Doctor {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Serialize)]
struct Part {
    name: &'static str,
    found: bool,
    /// What was found, or what is missing and how to get it.
    detail: String,
}

impl Part {
    fn new(name: &'static str, probe: Result<String, impl ToString>) -> Self {
        Self {
            name,
            found: probe.is_ok(),
            detail: probe.unwrap_or_else(|lack| lack.to_string()),
        }
    }
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let parts = [
            Part::new("cuda device", device(BackendName::Cuda)),
            Part::new("cuda compiler", backend::cuda::compiler()),
            Part::new(
                "nvcc",
                backend::cuda::nvcc().map(|file| file.display().to_string()),
            ),
            Part::new("hip device", device(BackendName::Hip)),
            Part::new("hip compiler", backend::hip::compiler()),
            Part::new(
                "hipcc",
                backend::hip::hipcc().map(|file| file.display().to_string()),
            ),
            Part::new("ptx backend", ptx()),
            Part::new("cpu compiler", backend::cpu::compiler()),
            Part::new(
                "verifier module",
                engine::module().map(|module| Digest::of(module).to_string()),
            ),
        ];
        let line = |part: &Part| {
            format!(
                "{:8} {:16} {}\n",
                if part.found { "ok" } else { "missing" },
                part.name,
                part.detail
            )
        };
        print(&match self.format {
            Format::Json => {
                to_json(&json!({ "version": env!("CARGO_PKG_VERSION"), "parts": parts }))
            }
            Format::Text => parts.iter().map(line).collect(),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn ptx() -> Result<String, String> {
    match backend::cuda::has_compiler() {
        true => Ok("runs CUDA with no GPU, as sm_80 or sm_90".into()),
        false => Err(format!(
            "it needs NVIDIA's compiler. {}",
            backend::ptx::HOW_TO_GET_IT
        )),
    }
}

/// Asked of a worker, since a broken driver can crash or hang whoever loads it.
fn device(backend: BackendName) -> Result<String, Fault> {
    let (_, device) = Worker::start(backend, &std::env::temp_dir(), Duration::ZERO)?;
    Ok(format!(
        "{} ({}, {} GiB), driver {}",
        device.name,
        device.architecture,
        device.memory_bytes >> 30,
        device.driver
    ))
}
