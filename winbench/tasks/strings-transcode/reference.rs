use std::ptr::null;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Globalization::*;

pub fn transcode(from: u32, to: u32, bytes: &[u8]) -> Result<Vec<u8>, u32> {
    unsafe {
        let (mut units, size) = (vec![0; bytes.len()], bytes.len() as i32);
        let length = MultiByteToWideChar(
            from,
            MB_ERR_INVALID_CHARS,
            bytes.as_ptr(),
            size,
            units.as_mut_ptr(),
            size,
        );
        if length == 0 {
            return Err(GetLastError());
        }
        let (mut result, mut replaced) = (vec![0; 4 * length as usize], FALSE);
        let written = WideCharToMultiByte(
            to,
            WC_NO_BEST_FIT_CHARS,
            units.as_ptr(),
            length,
            result.as_mut_ptr(),
            4 * length,
            null(),
            &mut replaced,
        );
        if written == 0 {
            return Err(GetLastError());
        }
        result.truncate(written as usize);
        if replaced == FALSE {
            Ok(result)
        } else {
            Err(ERROR_NO_UNICODE_TRANSLATION)
        }
    }
}
