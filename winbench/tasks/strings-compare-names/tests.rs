use super::compare_names;
use winbench::*;

#[test]
fn orders() {
    assert!(compare_names("apple", "Banana").is_lt());
    assert!(compare_names("_", "z").is_gt());
    assert!(compare_names("", "a").is_lt());
}

#[test]
fn ignores_case() {
    assert!(compare_names("Ärger.TXT", "ärger.txt").is_eq());
}
