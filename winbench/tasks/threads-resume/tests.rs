use super::resume;
use winbench::*;

#[test]
fn counts_down() {
    let thread = suspended_thread();
    unsafe {
        SuspendThread(thread);
        assert_eq!(resume(thread), Ok(1));
        assert_eq!(resume(thread), Ok(0));
        assert_eq!(WaitForSingleObject(thread, 20_000), WAIT_OBJECT_0);
        assert_eq!(resume(GetCurrentThread()), Ok(0));
    }
}

#[test]
fn a_bad_handle_is_an_error() {
    assert_eq!(unsafe { resume(BAD_HANDLE) }, Err(ERROR_INVALID_HANDLE));
}
