// Wrong: it takes 0, which is ERROR_SUCCESS, for "no match".
use windows_sys::Win32::Foundation::*;

pub fn error_for_status(status: i32) -> Option<u32> {
    match unsafe { RtlNtStatusToDosError(status) } {
        0 => None,
        error => Some(error),
    }
}
