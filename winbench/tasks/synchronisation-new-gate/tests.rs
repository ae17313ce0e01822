use super::new_gate;
use winbench::*;

#[test]
fn stays_open() {
    let gate = new_gate("gäte").unwrap();
    assert!(!is_signalled(gate));
    unsafe { SetEvent(event(Some("gäte"))) };
    assert!(is_signalled(gate) && is_signalled(gate));
}

#[test]
fn the_name_of_a_mutex_is_an_error() {
    mutex("taken");
    assert_eq!(new_gate("taken"), Err(ERROR_INVALID_HANDLE));
}
