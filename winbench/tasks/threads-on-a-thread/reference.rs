use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

unsafe extern "system" fn start(work: *mut std::ffi::c_void) -> u32 {
    std::mem::transmute::<_, fn() -> u32>(work)()
}

pub fn on_a_thread(work: fn() -> u32, milliseconds: u32) -> Result<u32, u32> {
    unsafe {
        let thread = CreateThread(null(), 0, Some(start), work as *const _, 0, null_mut());
        if thread.is_null() {
            return Err(GetLastError());
        }
        let mut code = 0;
        let result = match WaitForSingleObject(thread, milliseconds) {
            WAIT_OBJECT_0 if GetExitCodeThread(thread, &mut code) != 0 => Ok(code),
            WAIT_TIMEOUT => Err(WAIT_TIMEOUT),
            _ => Err(GetLastError()),
        };
        CloseHandle(thread);
        result
    }
}
