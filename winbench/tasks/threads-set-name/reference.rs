use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// # Safety
/// The handle must not be closed during the call.
pub unsafe fn set_name(thread: HANDLE, name: &str) -> Result<(), i32> {
    match SetThreadDescription(thread, wide(name).as_ptr()) {
        result if result >= 0 => Ok(()),
        result => Err(result),
    }
}
