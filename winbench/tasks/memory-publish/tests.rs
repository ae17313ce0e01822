use super::publish;
use winbench::*;

#[test]
fn publishes() {
    no_leak(|| {
        let mapping = publish("new é", b"abc").unwrap();
        assert_eq!(first_bytes(mapping, 3), b"abc");
        unsafe { CloseHandle(mapping) };
    });
}

#[test]
fn a_taken_name_is_left_alone() {
    let mapping = shared("taken", b"old");
    no_leak(|| assert_eq!(publish("taken", b"new"), Err(ERROR_ALREADY_EXISTS)));
    assert_eq!(first_bytes(mapping, 3), b"old");
}

#[test]
fn no_data_is_an_error() {
    no_leak(|| assert_eq!(publish("empty", b""), Err(ERROR_INVALID_PARAMETER)));
}
