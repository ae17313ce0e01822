use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

/// # Safety
/// The handle must not be closed during the call.
pub unsafe fn resume(thread: HANDLE) -> Result<u32, u32> {
    match ResumeThread(thread) {
        u32::MAX => Err(GetLastError()),
        earlier => Ok(earlier.saturating_sub(1)),
    }
}
