// Wrong: it frees the buffer after a failure, and not after a success.
use std::ptr::null_mut;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Diagnostics::Debug::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub unsafe fn fill_message(template: &str, inserts: &[&str]) -> Result<String, u32> {
    let texts: Vec<_> = inserts.iter().map(|text| wide(text)).collect();
    let pointers: Vec<_> = texts.iter().map(|text| text.as_ptr()).collect();
    let flags =
        FORMAT_MESSAGE_FROM_STRING | FORMAT_MESSAGE_ARGUMENT_ARRAY | FORMAT_MESSAGE_ALLOCATE_BUFFER;
    let mut buffer: *mut u16 = null_mut();
    unsafe {
        let length = FormatMessageW(
            flags,
            wide(template).as_ptr().cast(),
            0,
            0,
            (&mut buffer as *mut *mut u16).cast(),
            0,
            pointers.as_ptr().cast(),
        );
        if length == 0 {
            LocalFree(buffer.cast());
            return Err(GetLastError());
        }
        let text = String::from_utf16_lossy(std::slice::from_raw_parts(buffer, length as usize));
        Ok(text)
    }
}
