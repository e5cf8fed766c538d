//! Tells the kernel which threads can wait, so that a request does not stand behind an upload.

/// Makes the calling thread yield to any other that wakes, and take a third of what that does when
/// both are busy. It only helps, so a kernel that refuses is no reason to stop.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "a call that only libc has")]
pub fn give_way() {
    const NICER: i32 = 5;
    const NICEST: i32 = 19;
    /// From Linux 6.12, a thread that wakes preempts one with a longer slice.
    const SLICE_NANOS: u64 = 10_000_000;

    // The process's own, since a thread inherits that of whichever thread made it.
    let nice = rustix::process::getpriority_process(Some(rustix::process::getpid())).unwrap_or(0);
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: libc::SCHED_BATCH as u32,
        sched_flags: 0,
        sched_nice: NICEST.min(nice + NICER),
        sched_priority: 0,
        sched_runtime: SLICE_NANOS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads `attributes`, which states its own size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}

#[cfg(not(target_os = "linux"))]
pub fn give_way() {}
