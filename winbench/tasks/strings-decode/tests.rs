use super::decode;
use winbench::*;

#[test]
fn decodes() {
    assert_eq!(decode(1252, b"\x80 a\0b").unwrap(), "€ a\0b");
    assert_eq!(decode(932, b"\x93\xfa\x96\x7b").unwrap(), "日本");
    assert_eq!(decode(1252, b"").unwrap(), "");
}

#[test]
fn invalid_bytes_are_an_error() {
    assert_eq!(decode(65001, b"a\xff"), Err(ERROR_NO_UNICODE_TRANSLATION));
}
