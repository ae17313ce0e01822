use super::read_shared;
use winbench::*;

#[test]
fn reads_at_any_offset() {
    shared("read é", b"0123456789");
    no_leak(|| assert_eq!(read_shared("read é", 3, 4).unwrap(), b"3456"));
}

#[test]
fn a_missing_name_is_an_error() {
    assert_eq!(read_shared("none", 0, 1), Err(ERROR_FILE_NOT_FOUND));
}

#[test]
fn a_range_past_the_end_is_an_error() {
    shared("short", b"01");
    no_leak(|| assert!(read_shared("short", 0, 1 << 20).is_err()));
}
