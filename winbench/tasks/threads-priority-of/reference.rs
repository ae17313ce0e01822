use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

/// # Safety
/// The handle must not be closed during the call.
pub unsafe fn priority_of(thread: HANDLE) -> Result<i32, u32> {
    match GetThreadPriority(thread) {
        i32::MAX => Err(GetLastError()),
        priority => Ok(priority),
    }
}
