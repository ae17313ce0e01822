use super::write_string;
use winbench::*;

#[test]
fn stores_the_whole_text() {
    let key = key_with("write", "a", REG_DWORD, &[0; 4]);
    assert_eq!(write_string(&key, "a", "crab 🦀"), Ok(()));
    let bytes = wide("crab 🦀").iter().flat_map(|unit| unit.to_le_bytes()).collect();
    assert_eq!(value_of(&key, "a"), Some((REG_SZ, bytes)));
}

#[test]
fn an_overlong_name_is_an_error() {
    let key = key_with("long", "a", REG_DWORD, &[0; 4]);
    assert!(write_string(&key, &"n".repeat(20_000), "a").is_err());
}
