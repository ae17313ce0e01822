// Wrong: it leaves the file open after a failure.
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Storage::FileSystem::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn read_at(path: &str, offset: i64, count: u32) -> Result<Vec<u8>, u32> {
    unsafe {
        let file = CreateFileW(
            wide(path).as_ptr(),
            GENERIC_READ,
            FILE_SHARE_READ,
            null(),
            OPEN_EXISTING,
            FILE_ATTRIBUTE_NORMAL,
            null_mut(),
        );
        if file == INVALID_HANDLE_VALUE {
            return Err(GetLastError());
        }
        let (mut data, mut read) = (vec![0; count as usize], 0);
        let done = SetFilePointerEx(file, offset, null_mut(), FILE_BEGIN) != 0
            && ReadFile(file, data.as_mut_ptr(), count, &mut read, null_mut()) != 0;
        if !done {
            return Err(GetLastError());
        }
        CloseHandle(file);
        data.truncate(read as usize);
        Ok(data)
    }
}
