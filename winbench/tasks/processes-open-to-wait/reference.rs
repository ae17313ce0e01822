use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

pub fn open_to_wait(id: u32) -> Result<HANDLE, u32> {
    let process = unsafe { OpenProcess(PROCESS_SYNCHRONIZE, FALSE, id) };
    if process.is_null() {
        Err(unsafe { GetLastError() })
    } else {
        Ok(process)
    }
}
