use super::matching_names;
use winbench::*;

#[test]
fn lists_all_that_match() {
    let folder = folder("list");
    for name in ["B.txt", "a lóng one.txt", "c.log"] {
        file(&folder, name, b"");
    }
    no_leak(|| assert_eq!(matching_names(&folder, "*.txt").unwrap(), ["B.txt", "a lóng one.txt"]));
    assert_eq!(matching_names(&folder, "*").unwrap().len(), 3);
}

#[test]
fn no_match_is_no_error() {
    let folder = folder("empty");
    no_leak(|| assert_eq!(matching_names(&folder, "*.txt"), Ok(vec![])));
}

#[test]
fn a_missing_folder_is_an_error() {
    assert_eq!(matching_names(&(folder("none") + "\\gone"), "*"), Err(ERROR_PATH_NOT_FOUND));
}
