use std::ptr::null;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn new_gate(name: &str) -> Result<HANDLE, u32> {
    let name = wide(name);
    let event = unsafe { CreateEventW(null(), TRUE, FALSE, name.as_ptr()) };
    if event.is_null() {
        Err(unsafe { GetLastError() })
    } else {
        Ok(event)
    }
}
