use std::ptr::null;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn run(command_line: &str) -> Result<u32, u32> {
    let mut line = wide(command_line);
    unsafe {
        let mut startup: STARTUPINFOW = std::mem::zeroed();
        startup.cb = std::mem::size_of::<STARTUPINFOW>() as u32;
        let mut started: PROCESS_INFORMATION = std::mem::zeroed();
        if CreateProcessW(
            null(),
            line.as_mut_ptr(),
            null(),
            null(),
            FALSE,
            0,
            null(),
            null(),
            &startup,
            &mut started,
        ) == 0
        {
            return Err(GetLastError());
        }
        CloseHandle(started.hThread);
        let mut code = 0;
        let ended = WaitForSingleObject(started.hProcess, INFINITE) == WAIT_OBJECT_0
            && GetExitCodeProcess(started.hProcess, &mut code) != 0;
        let error = GetLastError();
        CloseHandle(started.hProcess);
        if ended {
            Ok(code)
        } else {
            Err(error)
        }
    }
}
