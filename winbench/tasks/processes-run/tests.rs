use super::run;
use winbench::*;

#[test]
fn gives_the_exit_code() {
    no_handle_leak(|| assert_eq!(run("cmd.exe /c exit 42"), Ok(42)));
}

#[test]
fn a_missing_program_is_an_error() {
    no_handle_leak(|| assert_eq!(run("no-such-program.exe"), Err(ERROR_FILE_NOT_FOUND)));
}
