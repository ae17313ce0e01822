// Wrong: it accepts four bytes of any type.
use std::ptr::null_mut;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Registry::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn read_dword(key: &str, name: &str) -> Result<u32, u32> {
    let (mut value, mut size) = (0u32, 4);
    let status = unsafe {
        RegGetValueW(
            HKEY_CURRENT_USER,
            wide(key).as_ptr(),
            wide(name).as_ptr(),
            RRF_RT_ANY,
            null_mut(),
            (&mut value as *mut u32).cast(),
            &mut size,
        )
    };
    if status == ERROR_SUCCESS {
        Ok(value)
    } else {
        Err(status)
    }
}
