use super::exit_code;
use winbench::*;

#[test]
fn follows_a_process() {
    let mut child = waiting_child();
    let process = handle_of(&child);
    assert_eq!(unsafe { exit_code(process) }, Ok(None));
    unsafe { TerminateProcess(process, 7) };
    child.wait().unwrap();
    assert_eq!(unsafe { exit_code(process) }, Ok(Some(7)));
}

#[test]
fn a_bad_handle_is_an_error() {
    assert_eq!(unsafe { exit_code(BAD_HANDLE) }, Err(ERROR_INVALID_HANDLE));
}
