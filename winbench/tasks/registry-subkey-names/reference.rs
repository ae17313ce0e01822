use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Registry::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn subkey_names(key: &str) -> Result<Vec<String>, u32> {
    unsafe {
        let mut opened = null_mut();
        let mut status =
            RegOpenKeyExW(HKEY_CURRENT_USER, wide(key).as_ptr(), 0, KEY_READ, &mut opened);
        if status != ERROR_SUCCESS {
            return Err(status);
        }
        let (mut names, mut name) = (Vec::new(), [0; 256]);
        while status == ERROR_SUCCESS {
            let mut length = name.len() as u32;
            status = RegEnumKeyExW(
                opened,
                names.len() as u32,
                name.as_mut_ptr(),
                &mut length,
                null(),
                null_mut(),
                null_mut(),
                null_mut(),
            );
            if status == ERROR_SUCCESS {
                names.push(String::from_utf16_lossy(&name[..length as usize]));
            }
        }
        RegCloseKey(opened);
        names.sort();
        if status == ERROR_NO_MORE_ITEMS {
            Ok(names)
        } else {
            Err(status)
        }
    }
}
