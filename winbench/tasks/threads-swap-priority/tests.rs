use super::swap_priority;
use winbench::*;

#[test]
fn swaps() {
    let thread = suspended_thread();
    let id = unsafe { GetThreadId(thread) };
    no_leak(|| {
        assert_eq!(swap_priority(id, -1), Ok(0));
        assert_eq!(unsafe { GetThreadPriority(thread) }, -1);
        assert_eq!(swap_priority(id, 0), Ok(-1));
    });
}

#[test]
fn an_unknown_id_is_an_error() {
    assert_eq!(swap_priority(UNUSED_ID, 0), Err(ERROR_INVALID_PARAMETER));
}

#[test]
fn a_refused_priority_is_an_error() {
    let id = unsafe { GetThreadId(suspended_thread()) };
    no_leak(|| assert_eq!(swap_priority(id, 99), Err(ERROR_INVALID_PARAMETER)));
}
