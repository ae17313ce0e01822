use super::error_for_status;
use winbench::*;

#[test]
fn translates() {
    assert_eq!(error_for_status(STATUS_ACCESS_DENIED), Some(ERROR_ACCESS_DENIED));
    assert_eq!(error_for_status(STATUS_OBJECT_NAME_NOT_FOUND), Some(ERROR_FILE_NOT_FOUND));
    assert_eq!(error_for_status(STATUS_SUCCESS), Some(ERROR_SUCCESS));
}

#[test]
fn an_unknown_status_has_none() {
    assert_eq!(error_for_status(0xc0ff_7001_u32 as i32), None);
}
