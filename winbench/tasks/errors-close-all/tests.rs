use super::close_all;
use winbench::*;

#[test]
fn closes() {
    no_leak(|| assert_eq!(unsafe { close_all(&[event(None), event(None)]) }, Ok(())));
}

#[test]
fn goes_on_after_a_failure() {
    no_leak(|| {
        let handles = [event(None), BAD_HANDLE, event(None), BAD_HANDLE];
        unsafe { SetLastError(1234) };
        let result = unsafe { close_all(&handles) };
        assert_eq!(unsafe { GetLastError() }, 1234);
        assert_eq!(result, Err((1, ERROR_INVALID_HANDLE)));
    });
}
