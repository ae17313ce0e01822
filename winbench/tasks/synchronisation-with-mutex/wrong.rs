// Wrong: it takes an abandoned mutex for a failure.
use std::ptr::null;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn with_mutex(name: &str, milliseconds: u32, work: impl FnOnce() -> u32) -> Result<u32, u32> {
    let name = wide(name);
    unsafe {
        let mutex = CreateMutexW(null(), FALSE, name.as_ptr());
        if mutex.is_null() {
            return Err(GetLastError());
        }
        let result = match WaitForSingleObject(mutex, milliseconds) {
            WAIT_OBJECT_0 => {
                let value = work();
                ReleaseMutex(mutex);
                Ok(value)
            }
            WAIT_TIMEOUT => Err(WAIT_TIMEOUT),
            _ => Err(GetLastError()),
        };
        CloseHandle(mutex);
        result
    }
}
