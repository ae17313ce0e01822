// Wrong: it takes 0 for the sign of failure.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Storage::FileSystem::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn is_directory(path: &str) -> Result<bool, u32> {
    match unsafe { GetFileAttributesW(wide(path).as_ptr()) } {
        0 => Err(unsafe { GetLastError() }),
        attributes => Ok(attributes & FILE_ATTRIBUTE_DIRECTORY != 0),
    }
}
