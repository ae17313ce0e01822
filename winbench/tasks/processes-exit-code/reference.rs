use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

/// # Safety
/// The handle must not be closed during the call.
pub unsafe fn exit_code(process: HANDLE) -> Result<Option<u32>, u32> {
    let mut code = 0;
    if GetExitCodeProcess(process, &mut code) == 0 {
        return Err(GetLastError());
    }
    Ok((code != STILL_ACTIVE as u32).then_some(code))
}
