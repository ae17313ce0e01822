use super::copy_new;
use winbench::*;

#[test]
fn copies() {
    let folder = folder("copy");
    let (from, to) = (file(&folder, "a", b"one"), folder + "\\b");
    assert_eq!(copy_new(&from, &to), Ok(()));
    assert_eq!(std::fs::read(to).unwrap(), b"one");
    assert_eq!(std::fs::read(from).unwrap(), b"one");
}

#[test]
fn keeps_an_existing_file() {
    let folder = folder("keep");
    let (from, to) = (file(&folder, "a", b"one"), file(&folder, "b", b"two"));
    assert_eq!(copy_new(&from, &to), Err(ERROR_FILE_EXISTS));
    assert_eq!(std::fs::read(to).unwrap(), b"two");
}
