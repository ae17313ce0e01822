use super::read_dword;
use winbench::*;

#[test]
fn reads() {
    let key = key_with("read", "größe", REG_DWORD, &70_000u32.to_le_bytes());
    assert_eq!(read_dword(&key, "größe"), Ok(70_000));
    assert_eq!(read_dword(&key, "other"), Err(ERROR_FILE_NOT_FOUND));
}

#[test]
fn another_type_is_an_error() {
    let key = key_with("type", "a", REG_SZ, b"7\0\0\0");
    assert_eq!(read_dword(&key, "a"), Err(ERROR_UNSUPPORTED_TYPE));
}
