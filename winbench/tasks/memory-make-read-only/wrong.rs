// Wrong: it also makes the pages executable.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Memory::*;

pub unsafe fn make_read_only(address: usize, size: usize) -> Result<u32, u32> {
    let mut old = 0;
    match unsafe { VirtualProtect(address as *const _, size, PAGE_EXECUTE_READ, &mut old) } {
        0 => Err(unsafe { GetLastError() }),
        _ => Ok(old),
    }
}
