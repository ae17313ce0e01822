use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

/// # Safety
/// The handle must not be closed during the call.
pub unsafe fn program_path(process: HANDLE) -> Result<String, u32> {
    let mut units = vec![0; 32_768];
    let mut length = units.len() as u32;
    if QueryFullProcessImageNameW(process, PROCESS_NAME_WIN32, units.as_mut_ptr(), &mut length) == 0
    {
        return Err(GetLastError());
    }
    Ok(String::from_utf16_lossy(&units[..length as usize]))
}
