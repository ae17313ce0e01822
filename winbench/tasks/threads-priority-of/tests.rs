use super::priority_of;
use winbench::*;

#[test]
fn reads_each_priority() {
    let thread = suspended_thread();
    for priority in [0, -1, 2] {
        unsafe { SetThreadPriority(thread, priority) };
        assert_eq!(unsafe { priority_of(thread) }, Ok(priority));
    }
}

#[test]
fn a_bad_handle_is_an_error() {
    assert_eq!(unsafe { priority_of(BAD_HANDLE) }, Err(ERROR_INVALID_HANDLE));
}
