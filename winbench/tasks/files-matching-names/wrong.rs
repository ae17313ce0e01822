// Wrong: it drops the entry that came with the first call.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Storage::FileSystem::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn matching_names(folder: &str, pattern: &str) -> Result<Vec<String>, u32> {
    unsafe {
        let mut found: WIN32_FIND_DATAW = std::mem::zeroed();
        let search = FindFirstFileW(wide(&format!("{folder}\\{pattern}")).as_ptr(), &mut found);
        if search == INVALID_HANDLE_VALUE {
            return match GetLastError() {
                ERROR_FILE_NOT_FOUND => Ok(Vec::new()),
                error => Err(error),
            };
        }
        let mut names = Vec::new();
        while FindNextFileW(search, &mut found) != 0 {
            let length = found.cFileName.iter().take_while(|&&unit| unit != 0).count();
            names.push(String::from_utf16_lossy(&found.cFileName[..length]));
        }
        let error = GetLastError();
        FindClose(search);
        names.retain(|name| name != "." && name != "..");
        names.sort();
        if error == ERROR_NO_MORE_FILES {
            Ok(names)
        } else {
            Err(error)
        }
    }
}
