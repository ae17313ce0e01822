use super::expand;
use winbench::*;

#[test]
fn expands() {
    std::env::set_var("WHO", "wörld");
    assert_eq!(expand("hi %WHO% %NOBODY%").unwrap(), "hi wörld %NOBODY%");
    assert_eq!(expand("").unwrap(), "");
}

#[test]
fn a_long_result_is_whole() {
    std::env::set_var("LONG", "x".repeat(3000));
    assert_eq!(expand("%LONG%%LONG%").unwrap(), "x".repeat(6000));
}
