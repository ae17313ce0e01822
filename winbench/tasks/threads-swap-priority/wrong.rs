// Wrong: it asks for no right to read the priority.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

pub fn swap_priority(id: u32, priority: i32) -> Result<i32, u32> {
    unsafe {
        let thread = OpenThread(THREAD_SET_INFORMATION, FALSE, id);
        if thread.is_null() {
            return Err(GetLastError());
        }
        let old = GetThreadPriority(thread);
        let done = old != i32::MAX && SetThreadPriority(thread, priority) != 0;
        let error = GetLastError();
        CloseHandle(thread);
        if done {
            Ok(old)
        } else {
            Err(error)
        }
    }
}
