//! Keeps a fault of the hook from reaching its client.

use std::sync::OnceLock;
use std::time::Duration;

static LAST_WORDS: OnceLock<String> = OnceLock::new();

/// From now on a panic, a crash or the end of `deadline` prints `last_words` and exits with 0.
pub fn never_fail(deadline: Duration, last_words: String) {
    let _ = LAST_WORDS.set(last_words);
    std::panic::set_hook(Box::new(|_| leave(0)));
    // SAFETY: all zeroes is a valid `sigaction`, and `leave` calls only async-signal-safe
    // functions. The standard library has set up the alternate stack that a stack overflow needs.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = leave as extern "C" fn(libc::c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGALRM, libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        libc::alarm(deadline.as_secs() as libc::c_uint);
    }
}

extern "C" fn leave(_signal: libc::c_int) {
    let text = LAST_WORDS.get().map_or("", String::as_str);
    // SAFETY: the buffer is static, and both functions are async-signal-safe.
    unsafe {
        libc::write(libc::STDOUT_FILENO, text.as_ptr().cast(), text.len());
        libc::_exit(0)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Runs itself again as a child that fails in the way that a variable names.
    #[test]
    fn a_panic_a_crash_and_a_hang_all_exit_with_zero() {
        #[allow(unconditional_recursion)]
        fn overflow(depth: usize) -> usize {
            std::hint::black_box(overflow(std::hint::black_box(depth) + 1)) + 1
        }
        if let Ok(failure) = std::env::var("FAIL_BY") {
            never_fail(Duration::from_secs(1), "last words".to_owned());
            match failure.as_str() {
                "panic" => panic!("on purpose"),
                "abort" => std::process::abort(),
                "overflow" => drop(overflow(0)),
                _ => std::thread::sleep(Duration::from_secs(60)),
            }
        }
        for failure in ["panic", "abort", "overflow", "hang"] {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child.arg("a_panic_a_crash_and_a_hang").env("FAIL_BY", failure).output().unwrap();
            assert_eq!(output.status.code(), Some(0), "{failure}");
            assert!(output.stdout.ends_with(b"last words"), "{failure}");
        }
    }
}
