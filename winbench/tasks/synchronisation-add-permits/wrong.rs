// Wrong: it returns the count before the call.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

/// # Safety
/// The handle must not be closed during the call.
pub unsafe fn add_permits(semaphore: HANDLE, count: i32) -> Result<i32, u32> {
    let mut earlier = 0;
    match ReleaseSemaphore(semaphore, count, &mut earlier) {
        0 => Err(GetLastError()),
        _ => Ok(earlier),
    }
}
