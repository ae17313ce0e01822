// Wrong: its flag does not allow replacing.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Storage::FileSystem::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn move_over(from: &str, to: &str) -> Result<(), u32> {
    match unsafe { MoveFileExW(wide(from).as_ptr(), wide(to).as_ptr(), MOVEFILE_COPY_ALLOWED) } {
        0 => Err(unsafe { GetLastError() }),
        _ => Ok(()),
    }
}
