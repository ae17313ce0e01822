// Wrong: a taken name also gives a handle, which it does not close.
use std::ptr::null;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Memory::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn publish(name: &str, data: &[u8]) -> Result<HANDLE, u32> {
    let name = wide(name);
    unsafe {
        let mapping = CreateFileMappingW(
            INVALID_HANDLE_VALUE,
            null(),
            PAGE_READWRITE,
            0,
            data.len() as u32,
            name.as_ptr(),
        );
        let mut error = GetLastError();
        if mapping.is_null() {
            return Err(error);
        }
        if error != ERROR_ALREADY_EXISTS {
            let view = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, data.len());
            if !view.Value.is_null() {
                std::ptr::copy_nonoverlapping(data.as_ptr(), view.Value.cast(), data.len());
                UnmapViewOfFile(view);
                return Ok(mapping);
            }
            error = GetLastError();
            CloseHandle(mapping);
        }
        Err(error)
    }
}
