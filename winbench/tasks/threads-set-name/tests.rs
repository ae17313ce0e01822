use super::set_name;
use winbench::*;

#[test]
fn names_the_thread() {
    let (thread, mut name) = (suspended_thread(), std::ptr::null_mut());
    unsafe {
        assert_eq!(set_name(thread, "wörker"), Ok(()));
        GetThreadDescription(thread, &mut name);
        assert_eq!(std::slice::from_raw_parts(name, 7), wide("wörker"));
    }
}

#[test]
fn a_bad_handle_is_an_error() {
    assert!(unsafe { set_name(BAD_HANDLE, "a") }.unwrap_err() < 0);
}
