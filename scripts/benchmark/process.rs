//! Times one whole process, from before it is started until it has exited.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

pub struct Run {
    pub seconds: f64,
    pub peak_megabytes: f64,
    pub output: String,
}

pub fn run(mut command: Command, input: &str) -> Result<Run> {
    let started = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // A baseline exits without reading.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let mut output = String::new();
    child.stdout.take().map(|mut stdout| stdout.read_to_string(&mut output)).transpose()?;
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers outlive the call.
    #[allow(unsafe_code)]
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    let seconds = started.elapsed().as_secs_f64();
    ensure!(status == 0, "{command:?} failed");
    Ok(Run { seconds, peak_megabytes: usage.ru_maxrss as f64 / 1024.0, output })
}

/// Of a process that is still running.
pub fn peak_megabytes(id: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status"))?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kilobytes.unwrap_or_default().trim().parse::<f64>()? / 1024.0)
}
