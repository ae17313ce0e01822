// Wrong: it fails on a message that has inserts.
use std::ptr::null;
use windows_sys::Win32::System::Diagnostics::Debug::*;

pub fn system_message(code: u32) -> Option<String> {
    let mut units = [0; 2048];
    let length = unsafe {
        FormatMessageW(
            FORMAT_MESSAGE_FROM_SYSTEM,
            null(),
            code,
            0,
            units.as_mut_ptr(),
            units.len() as u32,
            null(),
        )
    };
    let text = String::from_utf16_lossy(&units[..length as usize]);
    (length > 0).then(|| text.trim_end().to_string())
}
