use super::split_arguments;
use winbench::*;

#[test]
fn splits() {
    no_leak(|| {
        assert_eq!(split_arguments(r#"run "a é" \"b """#).unwrap(), ["run", "a é", "\"b", ""])
    });
}

#[test]
fn odd_lines_are_errors() {
    assert_eq!(split_arguments(""), Err(ERROR_INVALID_PARAMETER));
    assert_eq!(split_arguments("a\0b"), Err(ERROR_INVALID_PARAMETER));
}
