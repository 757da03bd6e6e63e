//! `weir top` and `weir demo` on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use weir_tests::wait::{eventually, until};

use crate::rig::Rig;
use crate::top::{top, url};

const RESTORED: &str = "\x1b[?1049l\x1b[?25h";

struct Terminal {
    keyboard: File,
    device: File,
    received: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

impl Terminal {
    fn run(command: &mut Command) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).unwrap();
        unlockpt(&keyboard).unwrap();
        let path = ptsname(&keyboard, []).unwrap().into_string().unwrap();
        let device = File::options().read(true).write(true).open(path).unwrap();
        set_size(&device, 24, 100);
        command.stdin(device.try_clone().unwrap());
        command.stdout(device.try_clone().unwrap());
        let received = Arc::<Mutex<Vec<u8>>>::default();
        let (mut display, sink) = (keyboard.try_clone().unwrap(), received.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut bytes) {
                sink.lock().extend(&bytes[..count]);
            }
        });
        Self {
            child: command.env("TERM", "xterm").spawn().unwrap(),
            keyboard,
            device,
            received,
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.received.lock()).into_owned()
    }

    /// The newest whole frame.
    fn frame(&self) -> String {
        let text = self.text();
        text.rsplit("\x1b[H").nth(1).unwrap_or_default().to_owned()
    }

    fn echoes(&self) -> bool {
        let modes = tcgetattr(&self.device).unwrap().local_modes;
        modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG)
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Both fail only when it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(device: &File, ws_row: u16, ws_col: u16) {
    let size = Winsize {
        ws_row,
        ws_col,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(device, size).unwrap();
}

#[test]
fn a_key_or_a_signal_ends_it_and_the_terminal_is_as_before() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    for (key, code) in [(Some(b'q'), 0), (Some(3), 0), (None, 143)] {
        let mut terminal = Terminal::run(&mut top(&[&url(&weir)]));
        until("a frame", || terminal.text().contains("q quits"));
        assert!(!terminal.echoes());
        match key {
            Some(key) => terminal.keyboard.write_all(&[key]).unwrap(),
            None => terminal.signal(Signal::TERM),
        }
        let exit = eventually("its exit", || terminal.child.try_wait().unwrap());
        assert_eq!(exit.code(), Some(code));
        until("the screen to be given back", || {
            terminal.text().ends_with(RESTORED)
        });
        assert!(terminal.echoes());
    }
}

#[test]
fn it_follows_the_terminals_size_and_has_colour_unless_told_not_to() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    let coloured = Terminal::run(
        top(&[&url(&weir)])
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR"),
    );
    let plain = Terminal::run(top(&[&url(&weir)]).env("NO_COLOR", "1"));
    until("green", || coloured.frame().contains("\x1b[32m"));
    until("the partition", || plain.frame().contains("orders/0"));
    assert!(!plain.text().contains("\x1b[0m"));

    set_size(&plain.device, 4, 30);
    plain.signal(Signal::WINCH);
    until("a small frame", || {
        let frame = console::strip_ansi_codes(&plain.frame()).into_owned();
        let fits =
            frame.lines().count() <= 4 && frame.lines().all(|line| line.chars().count() < 30);
        fits && frame.contains("Keeping up")
    });
}

#[test]
fn the_other_signals_that_end_it_restore_the_terminal_too() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    for (signal, code) in [(Signal::INT, 0), (Signal::HUP, 129), (Signal::QUIT, 131)] {
        let mut terminal = Terminal::run(&mut top(&[&url(&weir)]));
        until("a frame", || terminal.text().contains("q quits"));
        terminal.signal(signal);
        let exit = eventually("its exit", || terminal.child.try_wait().unwrap());
        assert_eq!(exit.code(), Some(code));
        until("the screen", || terminal.text().ends_with(RESTORED));
        assert!(terminal.echoes());
    }
}

#[test]
fn an_error_restores_the_terminal() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    let mut terminal = Terminal::run(
        top(&[&url(&weir)])
            .arg("another-pipeline")
            .stderr(Stdio::null()),
    );
    let exit = eventually("its exit", || terminal.child.try_wait().unwrap());
    assert_eq!(exit.code(), Some(1));
    until("the screen", || terminal.text().ends_with(RESTORED));
    assert!(terminal.echoes());
}

#[test]
fn the_demo_redraws_in_place_and_shows_the_cursor_again() {
    let mut terminal = Terminal::run(Command::new(env!("CARGO_BIN_EXE_weir")).arg("demo"));
    let up_one_frame = "\x1b[12A";
    until("a second frame", || terminal.text().contains(up_one_frame));
    terminal.signal(Signal::INT);
    let exit = eventually("its exit", || terminal.child.try_wait().unwrap());
    assert_eq!(exit.code(), Some(130));
    until("the cursor", || terminal.text().ends_with("\x1b[?25h"));
}
