// Wrong: the addresses stay reserved.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Memory::*;

pub unsafe fn free_pages(address: usize) -> Result<(), u32> {
    match unsafe { VirtualFree(address as *mut _, 0, MEM_DECOMMIT) } {
        0 => Err(unsafe { GetLastError() }),
        _ => Ok(()),
    }
}
