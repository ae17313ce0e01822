// Wrong: registry functions return their error, and do not set the last one.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Registry::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn delete_key(key: &str) -> Result<(), u32> {
    match unsafe { RegDeleteTreeW(HKEY_CURRENT_USER, wide(key).as_ptr()) } {
        ERROR_SUCCESS => Ok(()),
        _ => Err(unsafe { GetLastError() }),
    }
}
