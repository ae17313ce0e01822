// Wrong: after one failure it closes no more.
use windows_sys::Win32::Foundation::*;

pub unsafe fn close_all(handles: &[HANDLE]) -> Result<(), (usize, u32)> {
    unsafe {
        let (earlier, mut result) = (GetLastError(), Ok(()));
        for (index, &handle) in handles.iter().enumerate() {
            if result.is_ok() && CloseHandle(handle) == 0 {
                result = Err((index, GetLastError()));
            }
        }
        SetLastError(earlier);
        result
    }
}
