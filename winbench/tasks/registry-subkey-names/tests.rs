use super::subkey_names;
use winbench::*;

#[test]
fn lists_short_and_long_names() {
    let long = "z".repeat(200);
    let key = key_with("list", "value", REG_BINARY, b"1");
    for name in ["a\\inner", "Bö", &long] {
        key_with(&format!("list\\{name}"), "a", REG_BINARY, b"1");
    }
    no_leak(|| assert_eq!(subkey_names(&key).unwrap(), ["Bö", "a", &long]));
}

#[test]
fn a_leaf_has_none() {
    let key = key_with("leaf", "a", REG_BINARY, b"1");
    no_leak(|| assert_eq!(subkey_names(&key), Ok(vec![])));
}

#[test]
fn a_missing_key_is_an_error() {
    no_leak(|| assert_eq!(subkey_names("Software\\No such key"), Err(ERROR_FILE_NOT_FOUND)));
}
