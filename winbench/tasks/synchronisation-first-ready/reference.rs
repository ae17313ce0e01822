use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

pub fn first_ready(events: &[HANDLE], milliseconds: u32) -> Result<Option<usize>, u32> {
    match unsafe {
        WaitForMultipleObjects(events.len() as u32, events.as_ptr(), FALSE, milliseconds)
    } {
        WAIT_FAILED => Err(unsafe { GetLastError() }),
        WAIT_TIMEOUT => Ok(None),
        index => Ok(Some(index as usize)),
    }
}
