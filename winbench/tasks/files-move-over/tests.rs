use super::move_over;
use winbench::*;

#[test]
fn replaces() {
    let folder = folder("move");
    let (from, to) = (file(&folder, "a", b"one"), file(&folder, "b", b"two"));
    assert_eq!(move_over(&from, &to), Ok(()));
    assert_eq!(std::fs::read(to).unwrap(), b"one");
    assert!(std::fs::metadata(from).is_err());
}

#[test]
fn a_missing_source_is_an_error() {
    let folder = folder("missing");
    let to = file(&folder, "b", b"two");
    assert_eq!(move_over(&(folder + "\\a"), &to), Err(ERROR_FILE_NOT_FOUND));
}
