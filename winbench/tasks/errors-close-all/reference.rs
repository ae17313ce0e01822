use windows_sys::Win32::Foundation::*;

/// # Safety
/// The caller must own the handles, and use none afterwards.
pub unsafe fn close_all(handles: &[HANDLE]) -> Result<(), (usize, u32)> {
    unsafe {
        let (earlier, mut result) = (GetLastError(), Ok(()));
        for (index, &handle) in handles.iter().enumerate() {
            if CloseHandle(handle) == 0 && result.is_ok() {
                result = Err((index, GetLastError()));
            }
        }
        SetLastError(earlier);
        result
    }
}
