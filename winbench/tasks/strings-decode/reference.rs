use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Globalization::*;

pub fn decode(code_page: u32, bytes: &[u8]) -> Result<String, u32> {
    if bytes.is_empty() {
        return Ok(String::new());
    }
    let (mut units, size) = (vec![0; bytes.len()], bytes.len() as i32);
    match unsafe {
        MultiByteToWideChar(
            code_page,
            MB_ERR_INVALID_CHARS,
            bytes.as_ptr(),
            size,
            units.as_mut_ptr(),
            size,
        )
    } {
        0 => Err(unsafe { GetLastError() }),
        length => Ok(String::from_utf16_lossy(&units[..length as usize])),
    }
}
