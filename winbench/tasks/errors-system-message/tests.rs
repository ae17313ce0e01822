use super::system_message;
use winbench::*;

#[test]
fn gives_the_text() {
    let text = system_message(ERROR_ACCESS_DENIED).unwrap();
    assert!(text.starts_with("Access") && text.ends_with("denied."), "{text:?}");
}

#[test]
fn keeps_inserts() {
    assert!(system_message(ERROR_BAD_EXE_FORMAT).unwrap().contains("%1"));
}

#[test]
fn an_unknown_code_has_none() {
    assert_eq!(system_message(0x2fff_0001), None);
}
