use super::transcode;
use winbench::*;

#[test]
fn converts() {
    no_leak(|| assert_eq!(transcode(65001, 1252, "5 €?".as_bytes()).unwrap(), b"5 \x80?"));
    assert_eq!(transcode(1252, 932, b"\xa7").unwrap(), b"\x81\x98");
}

#[test]
fn nothing_is_replaced() {
    for bytes in ["日".as_bytes(), "Ā".as_bytes(), b"\xff"] {
        no_leak(|| assert_eq!(transcode(65001, 1252, bytes), Err(ERROR_NO_UNICODE_TRANSLATION)));
    }
}
