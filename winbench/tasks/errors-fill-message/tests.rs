use super::fill_message;
use winbench::*;

#[test]
fn fills() {
    no_leak(|| assert_eq!(unsafe { fill_message("%2 für %1", &["a", "🦀"]) }.unwrap(), "🦀 für a"));
    assert_eq!(unsafe { fill_message("%1!s!.", &[&"x".repeat(5000)]) }.unwrap().len(), 5001);
}

#[test]
fn a_broken_template_is_an_error() {
    no_leak(|| assert_eq!(unsafe { fill_message("50%", &["a"]) }, Err(ERROR_INVALID_PARAMETER)));
}
