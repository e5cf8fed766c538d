//! The `tierlog` binary.

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIM_INTERVAL: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    // Without the thread, the process is only larger.
    thread::Builder::new().name("trim".into()).spawn(trim).ok();
    tierlog::cli::main()
}

/// Left alone, the allocator gives freed memory back only in passing, and none while it is idle.
/// Giving it back at once would cost every large request its page faults.
fn trim() {
    loop {
        thread::sleep(TRIM_INTERVAL);
        mimalloc::collect(true);
    }
}
