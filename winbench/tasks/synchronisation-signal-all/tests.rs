use super::signal_all;
use winbench::*;

#[test]
fn sets_them_all() {
    let events = [event(Some("a")), event(Some("é"))];
    no_leak(|| assert_eq!(signal_all(&["a", "é"]), Ok(())));
    assert!(events.into_iter().all(is_signalled));
}

#[test]
fn sets_none_if_one_is_missing() {
    let first = event(Some("first"));
    no_leak(|| assert_eq!(signal_all(&["first", "missing"]), Err(ERROR_FILE_NOT_FOUND)));
    assert!(!is_signalled(first));
}
