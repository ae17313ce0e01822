use super::swap_error_mode;
use winbench::*;

#[test]
fn swaps() {
    swap_error_mode(SEM_NOOPENFILEERRORBOX).unwrap();
    assert_eq!(unsafe { GetThreadErrorMode() }, SEM_NOOPENFILEERRORBOX);
    assert_eq!(swap_error_mode(0), Ok(SEM_NOOPENFILEERRORBOX));
}

#[test]
fn an_unknown_mode_is_an_error() {
    assert_eq!(swap_error_mode(0x100), Err(ERROR_INVALID_PARAMETER));
}
