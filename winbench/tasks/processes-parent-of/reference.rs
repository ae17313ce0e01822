use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;

pub fn parent_of(id: u32) -> Result<u32, u32> {
    unsafe {
        let snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
        if snapshot == INVALID_HANDLE_VALUE {
            return Err(GetLastError());
        }
        let mut entry: PROCESSENTRY32W = std::mem::zeroed();
        entry.dwSize = std::mem::size_of::<PROCESSENTRY32W>() as u32;
        let mut found = Process32FirstW(snapshot, &mut entry) != 0;
        while found && entry.th32ProcessID != id {
            found = Process32NextW(snapshot, &mut entry) != 0;
        }
        let error = GetLastError();
        CloseHandle(snapshot);
        match error {
            _ if found => Ok(entry.th32ParentProcessID),
            ERROR_NO_MORE_FILES => Err(ERROR_NOT_FOUND),
            _ => Err(error),
        }
    }
}
