use super::parent_of;
use winbench::*;

#[test]
fn finds_the_parent() {
    let mut child = waiting_child();
    no_leak(|| assert_eq!(parent_of(child.id()), Ok(std::process::id())));
    child.kill().unwrap();
}

#[test]
fn an_unknown_id_is_not_found() {
    no_leak(|| assert_eq!(parent_of(UNUSED_ID), Err(ERROR_NOT_FOUND)));
}
