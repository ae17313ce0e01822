use super::open_to_wait;
use winbench::*;

#[test]
fn can_wait_and_no_more() {
    let mut child = waiting_child();
    let (process, mut flags) = (open_to_wait(child.id()).unwrap(), 1);
    unsafe {
        GetHandleInformation(process, &mut flags);
        assert_eq!((flags, TerminateProcess(process, 1)), (0, FALSE));
        child.kill().unwrap();
        assert_eq!(WaitForSingleObject(process, 20_000), WAIT_OBJECT_0);
    }
}

#[test]
fn an_unknown_id_is_an_error() {
    assert_eq!(open_to_wait(UNUSED_ID), Err(ERROR_INVALID_PARAMETER));
}
