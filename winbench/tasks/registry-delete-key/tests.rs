use super::delete_key;
use winbench::*;

#[test]
fn deletes_all_below_and_nothing_beside() {
    let inner = key_with("tree\\é\\deep", "a", REG_BINARY, b"1");
    let beside = key_with("tree\\other", "a", REG_BINARY, b"1");
    assert_eq!(delete_key(inner.trim_end_matches("\\deep")), Ok(()));
    assert_eq!(value_of(&inner, "a"), None);
    assert_eq!(delete_key(inner.trim_end_matches("\\deep")), Err(ERROR_FILE_NOT_FOUND));
    assert!(value_of(&beside, "a").is_some());
}

#[test]
fn a_missing_key_is_an_error() {
    unsafe { SetLastError(0) };
    assert_eq!(delete_key("Software\\No such key"), Err(ERROR_FILE_NOT_FOUND));
}
