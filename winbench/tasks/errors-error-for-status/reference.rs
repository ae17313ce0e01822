use windows_sys::Win32::Foundation::*;

pub fn error_for_status(status: i32) -> Option<u32> {
    match unsafe { RtlNtStatusToDosError(status) } {
        ERROR_MR_MID_NOT_FOUND => None,
        error => Some(error),
    }
}
