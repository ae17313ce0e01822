use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Registry::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn increment(key: &str, name: &str) -> Result<u32, u32> {
    unsafe {
        let (mut opened, name) = (null_mut(), wide(name));
        let status = RegCreateKeyExW(
            HKEY_CURRENT_USER,
            wide(key).as_ptr(),
            0,
            null(),
            REG_OPTION_NON_VOLATILE,
            KEY_QUERY_VALUE | KEY_SET_VALUE,
            null(),
            &mut opened,
            null_mut(),
        );
        if status != ERROR_SUCCESS {
            return Err(status);
        }
        let (mut kind, mut bytes, mut size) = (REG_DWORD, [0; 4], 4);
        let read = RegQueryValueExW(
            opened,
            name.as_ptr(),
            null(),
            &mut kind,
            bytes.as_mut_ptr(),
            &mut size,
        );
        let next = u32::from_le_bytes(bytes).wrapping_add(1);
        let status = match read {
            ERROR_SUCCESS | ERROR_MORE_DATA if kind != REG_DWORD => ERROR_INVALID_DATA,
            ERROR_SUCCESS | ERROR_FILE_NOT_FOUND => {
                RegSetValueExW(opened, name.as_ptr(), 0, REG_DWORD, next.to_le_bytes().as_ptr(), 4)
            }
            error => error,
        };
        RegCloseKey(opened);
        if status == ERROR_SUCCESS {
            Ok(next)
        } else {
            Err(status)
        }
    }
}
