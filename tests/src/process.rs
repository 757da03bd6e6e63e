//! Child processes that end with the test that started them.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::NamedTempFile;

use crate::wait::eventually;

/// The path of one of the workspace's binaries, in the profile that the caller was built with.
///
/// # Panics
/// If it has not been built.
pub fn binary(name: &str) -> PathBuf {
    let this = std::env::current_exe().expect("the test's own path");
    this.ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not built: use `make test`, which builds it first"))
}

/// Runs a program to its end. Returns its standard output and error, or on failure the latter.
pub fn output_of(command: &mut Command, input: &[u8]) -> Result<(String, String), String> {
    let mut stdin = tempfile::tempfile().expect("a temporary file");
    let written = stdin.write_all(input).and_then(|()| stdin.rewind());
    written.expect("room for its input");
    let output = command.stdin(stdin).output();
    let output = output.expect("the program on the PATH: run this test with `make test`");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    if output.status.success() {
        Ok((stdout, stderr))
    } else {
        Err(stderr)
    }
}

/// The processor time that all threads of a process have used.
pub fn cpu_time_of(id: u32) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat"));
    let stat = stat.expect("the process to be running, on Linux");
    let (_, fields) = stat.rsplit_once(')').expect("a name in brackets");
    let user_and_system = fields.split_whitespace().skip(11).take(2);
    TICK * user_and_system
        .filter_map(|ticks| ticks.parse::<u32>().ok())
        .sum::<u32>()
}

/// A running program. Dropping it kills it, and shows its log if the test is failing.
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts `command` with its output going to a log.
    pub fn spawn(command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let log = NamedTempFile::new().expect("a log file");
        let output = || log.as_file().try_clone().expect("a handle to the log");
        let child = command
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, log }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id()));
        let status = status.expect("the process to be running, on Linux");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = line.and_then(|line| line.trim().trim_end_matches(" kB").parse::<u64>().ok());
        kib.expect("a peak in kB") << 10
    }

    /// The processor time that all of its threads have used.
    pub fn cpu_time(&self) -> Duration {
        cpu_time_of(self.id())
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process to exist");
    }

    /// How it exited, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the process's state")
    }

    /// Waits for it to exit.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), || self.exit_status())
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        let bytes = std::fs::read(self.log.path()).expect("the log");
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when the process has been waited for already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("--- the end of the log of {}:\n{tail}", self.name);
        }
    }
}
