use super::first_ready;
use winbench::*;

#[test]
fn finds_the_first() {
    let events = [event(None), event(None), event(None)];
    assert_eq!(first_ready(&events, 10), Ok(None));
    unsafe { SetEvent(events[2]) };
    assert_eq!(first_ready(&events, 10), Ok(Some(2)));
    unsafe { SetEvent(events[0]) };
    assert_eq!(first_ready(&events, 10), Ok(Some(0)));
}

#[test]
fn a_bad_handle_is_an_error() {
    assert_eq!(first_ready(&[event(None), BAD_HANDLE], 10), Err(ERROR_INVALID_HANDLE));
}
