use std::ptr::null;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Memory::*;

pub fn allocate_pages(size: usize) -> Result<*mut u8, u32> {
    let start = unsafe { VirtualAlloc(null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
    if start.is_null() {
        Err(unsafe { GetLastError() })
    } else {
        Ok(start.cast())
    }
}
