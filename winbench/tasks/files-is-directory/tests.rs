use super::is_directory;
use winbench::*;

#[test]
fn tells_folders_from_files() {
    let folder = folder("kinds");
    let file = file(&folder, "a.txt", b"a");
    assert_eq!(is_directory(&folder), Ok(true));
    assert_eq!(is_directory(&file), Ok(false));
}

#[test]
fn a_read_only_folder_is_a_folder() {
    let folder = folder("locked");
    unsafe { SetFileAttributesW(wide(&folder).as_ptr(), FILE_ATTRIBUTE_READONLY) };
    assert_eq!(is_directory(&folder), Ok(true));
}

#[test]
fn a_missing_path_is_an_error() {
    assert_eq!(is_directory(&(folder("none") + "\\gone")), Err(ERROR_FILE_NOT_FOUND));
}
