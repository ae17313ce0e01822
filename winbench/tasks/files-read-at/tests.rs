use super::read_at;
use winbench::*;

#[test]
fn reads_a_part() {
    let file = file(&folder("part"), "a", b"0123456789");
    no_leak(|| assert_eq!(read_at(&file, 2, 3).unwrap(), b"234"));
}

#[test]
fn stops_at_the_end() {
    let file = file(&folder("end"), "a", b"0123456789");
    assert_eq!(read_at(&file, 8, 5).unwrap(), b"89");
    assert_eq!(read_at(&file, 1 << 32, 5).unwrap(), b"");
}

#[test]
fn a_missing_file_is_an_error() {
    assert_eq!(read_at(&(folder("none") + "\\a"), 0, 1), Err(ERROR_FILE_NOT_FOUND));
}

#[test]
fn a_failed_seek_closes_the_file() {
    let file = file(&folder("seek"), "a", b"0123456789");
    no_leak(|| assert_eq!(read_at(&file, -1, 1), Err(ERROR_NEGATIVE_SEEK)));
}
