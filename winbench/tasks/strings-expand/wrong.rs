// Wrong: the count includes the terminator.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Environment::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn expand(text: &str) -> Result<String, u32> {
    let mut units = Vec::new();
    loop {
        let needed = unsafe {
            ExpandEnvironmentStringsW(wide(text).as_ptr(), units.as_mut_ptr(), units.len() as u32)
        } as usize;
        if needed == 0 {
            return Err(unsafe { GetLastError() });
        }
        if needed <= units.len() {
            return Ok(String::from_utf16_lossy(&units[..needed]));
        }
        units.resize(needed, 0);
    }
}
