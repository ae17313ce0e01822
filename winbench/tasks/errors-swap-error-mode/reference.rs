use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Diagnostics::Debug::*;

pub fn swap_error_mode(mode: u32) -> Result<u32, u32> {
    let mut old = 0;
    match unsafe { SetThreadErrorMode(mode, &mut old) } {
        0 => Err(unsafe { GetLastError() }),
        _ => Ok(old),
    }
}
