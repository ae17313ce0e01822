use super::on_a_thread;
use winbench::*;

#[test]
fn runs_elsewhere() {
    no_handle_leak(|| assert_eq!(on_a_thread(|| 42, 20_000), Ok(42)));
    let id = || unsafe { GetCurrentThreadId() };
    assert_ne!(on_a_thread(id, 20_000).unwrap(), id());
}

#[test]
fn gives_up_in_time() {
    let slow = || {
        unsafe { Sleep(INFINITE) };
        0
    };
    no_handle_leak(|| assert_eq!(on_a_thread(slow, 10), Err(WAIT_TIMEOUT)));
}
