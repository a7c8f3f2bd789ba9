//! Writes exactly one answer to standard output and exits with 0, even if the process crashes or hangs.
//!
//! A signal handler writes an answer that was prepared beforehand. A supervising process could do the same
//! without `unsafe`, but starting it would double the time of a hook call. `signal-hook` does not help: its
//! handlers do not run on the alternate stack, so they cannot survive a stack overflow.

#![expect(unsafe_code, reason = "no safe interface handles a fatal signal")]

use std::{
    mem, ptr,
    sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, Ordering::SeqCst},
    time::Duration,
};

use libc::c_int;

use super::stdio;

/// The signals of a crash, of an exhausted limit, of the alarm, and of a request to end.
const FATAL_SIGNALS: [c_int; 13] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGXCPU,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
];

const UNANSWERED: u8 = 0;
const WRITING: u8 = 1;
const ANSWERED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNANSWERED);
static PREPARED: AtomicPtr<Vec<u8>> = AtomicPtr::new(ptr::null_mut());
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Installs the signal handlers. Call it before the first Wasm engine exists: wasmtime then handles the
/// guests' traps itself, and passes every other fault on to these handlers.
pub fn install(answer: Vec<u8>) {
    prepare(answer);
    // The first write allocates, which a handler must not.
    stdio::write_output(&[]);
    OWNER.store(std::process::id(), SeqCst);
    for signal in FATAL_SIGNALS {
        handle(signal, on_fatal_signal);
    }
    // A write past `ulimit -f` then fails like one to a full disk. Children would inherit `SIG_IGN`.
    handle(libc::SIGXFSZ, on_harmless_signal);
    mask(libc::SIG_UNBLOCK);
}

/// Replaces the answer that a signal makes the process give.
pub fn prepare(answer: Vec<u8>) {
    // No answer is ever freed, because a handler on another thread may be reading it.
    PREPARED.store(Box::into_raw(Box::new(answer)), SeqCst);
}

/// Makes the process give the prepared answer and exit after `time`. This replaces any earlier alarm.
pub fn set_alarm(time: Duration) {
    // A time of zero would turn the alarm off.
    let time = time.clamp(Duration::from_millis(1), Duration::from_secs(24 * 3600));
    let timer = libc::itimerval {
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
        it_value: libc::timeval { tv_sec: time.as_secs() as _, tv_usec: time.subsec_micros() as _ },
    };
    // SAFETY: the first pointer is to a valid timer, and the second may be null.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()) };
}

/// Writes the real answer, unless a handler has begun to write the prepared one. Later signals only end the
/// process.
pub fn answer(bytes: &[u8]) {
    // A handler on this thread could neither finish a half-written answer nor wait for it.
    mask(libc::SIG_BLOCK);
    write_once(bytes);
    mask(libc::SIG_UNBLOCK);
}

/// Gives the prepared answer, unless there has been an answer, and exits. It is async-signal-safe.
pub fn answer_and_exit() -> ! {
    mask(libc::SIG_BLOCK);
    // SAFETY: the pointer is null or comes from `prepare`, which neither frees nor changes an answer.
    let prepared = unsafe { PREPARED.load(SeqCst).as_ref() };
    write_once(prepared.map_or(&[], Vec::as_slice));
    // SAFETY: `_exit` has no preconditions. Unlike `exit`, it runs no code that may need a lock.
    unsafe { libc::_exit(0) }
}

fn write_once(bytes: &[u8]) {
    if STATE.compare_exchange(UNANSWERED, WRITING, SeqCst, SeqCst).is_ok() {
        stdio::write_output(bytes);
        STATE.store(ANSWERED, SeqCst);
    }
    while STATE.load(SeqCst) != ANSWERED {
        std::thread::sleep(Duration::from_millis(1));
    }
}

extern "C" fn on_fatal_signal(signal: c_int) {
    // A child has these handlers between `fork` and `exec`, and must not answer for its parent.
    if std::process::id() != OWNER.load(SeqCst) {
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(128 + signal) }
    }
    answer_and_exit()
}

extern "C" fn on_harmless_signal(_signal: c_int) {}

fn fatal_signals() -> libc::sigset_t {
    // SAFETY: a zeroed set is valid memory for these functions, which initialize it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in FATAL_SIGNALS {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn mask(how: c_int) {
    // SAFETY: the first pointer is to a valid set, and the second may be null.
    unsafe { libc::pthread_sigmask(how, &fatal_signals(), ptr::null_mut()) };
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: a zeroed action is valid, and both handlers are async-signal-safe. Rust gives each thread the
    // alternate stack on which they run.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}
