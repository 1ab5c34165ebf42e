//! A worker's or a profiler's process: it never outlives the collector, and takes its own children
//! with it.
#![allow(unsafe_code)]

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::watchdog::Watchdog;

/// The hidden subcommand that starts a worker.
pub const SUBCOMMAND: &str = "__worker";

const POLL: Duration = Duration::from_millis(10);

pub struct Process {
    child: Child,
    /// Leads the process group, and ends it if the collector is killed.
    watchdog: Watchdog,
    ended: Option<ExitStatus>,
}

/// The exit code with which the dynamic loader ends a process.
const UNRESOLVED_SYMBOL: i32 = 127;

impl Process {
    /// The worker gets `channel` as its standard input, since kernels print to standard output.
    pub fn spawn(channel: UnixStream, temporary: &Path) -> io::Result<Self> {
        let (program, script) = crate::own_command::parts()?;
        let mut command = Command::new(program);
        command
            .args(script)
            .arg(SUBCOMMAND)
            .env("TMPDIR", temporary);
        Self::start(command.stdin(OwnedFd::from(channel)).stdout(io::stderr()))
    }

    pub fn start(command: &mut Command) -> io::Result<Self> {
        let watchdog = Watchdog::of_a_group()?;
        command.process_group(watchdog.group());
        // SAFETY: both calls are async-signal-safe, and neither keeps the pointer that it is given.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::setrlimit(
                    libc::RLIMIT_CORE,
                    &libc::rlimit {
                        rlim_cur: 0,
                        rlim_max: 0,
                    },
                );
                Ok(())
            });
        }
        Ok(Self {
            child: command.spawn()?,
            watchdog,
            ended: None,
        })
    }

    /// Gives the process `limit` to end by itself, and then ends whatever is left of it. `None` if
    /// it did not.
    pub fn wait(mut self, limit: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) {
            if start.elapsed() >= limit {
                return None;
            }
            thread::sleep(POLL);
        }
        self.end();
        self.ended
    }

    /// Ends the process and any compiler that it started, and says how it ended.
    pub fn end(&mut self) -> String {
        if self.ended.is_none() {
            // SAFETY: the watchdog has not been waited for, so its id, which is also the group's,
            // is still ours.
            unsafe { libc::killpg(self.watchdog.group(), libc::SIGKILL) };
            // An arm may have taken the child out of the group.
            self.ended = self.child.kill().and_then(|()| self.child.wait()).ok();
        }
        match self.ended.map(|status| (status, status.signal())) {
            Some((_, Some(libc::SIGSEGV | libc::SIGBUS))) => {
                "a bad memory access (out of bounds, or a null pointer)".into()
            }
            Some((_, Some(libc::SIGFPE))) => "an integer division by zero".into(),
            Some((_, Some(libc::SIGKILL))) => "killed, perhaps for want of memory".into(),
            Some((status, _)) if status.code() == Some(UNRESOLVED_SYMBOL) => {
 "a call of a function that nothing defines. Link its library, or give a source that #includes every file that is needed".into() }
Some((status, _)) => status.to_string(),
            None => "an unknown cause".into(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
