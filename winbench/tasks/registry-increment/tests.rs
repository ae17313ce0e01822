use super::increment;
use winbench::*;

#[test]
fn counts_from_nothing() {
    let key = key_with("count", "a", REG_BINARY, b"1") + "\\new";
    let mut count = 0;
    no_leak(|| {
        count += 1;
        assert_eq!(increment(&key, "runs"), Ok(count));
    });
    assert_eq!(value_of(&key, "runs"), Some((REG_DWORD, count.to_le_bytes().to_vec())));
}

#[test]
fn wraps() {
    assert_eq!(increment(&key_with("wrap", "a", REG_DWORD, &[255; 4]), "a"), Ok(0));
}

#[test]
fn another_type_is_left_alone() {
    for data in [&b"1234"[..], b"much longer"] {
        let key = key_with("type", "a", REG_BINARY, data);
        no_leak(|| assert_eq!(increment(&key, "a"), Err(ERROR_INVALID_DATA)));
        assert_eq!(value_of(&key, "a"), Some((REG_BINARY, data.to_vec())));
    }
}
