use super::program_path;
use winbench::*;

#[test]
fn names_the_program() {
    let mut child = waiting_child();
    let path = unsafe { program_path(handle_of(&child)) };
    child.kill().unwrap();
    assert_eq!(path.unwrap().to_lowercase(), "c:\\windows\\system32\\cmd.exe");
}

#[test]
fn a_bad_handle_is_an_error() {
    assert_eq!(unsafe { program_path(BAD_HANDLE) }, Err(ERROR_INVALID_HANDLE));
}
