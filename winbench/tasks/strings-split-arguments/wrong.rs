// Wrong: it frees the list only when that is empty.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::UI::Shell::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn split_arguments(line: &str) -> Result<Vec<String>, u32> {
    if line.is_empty() || line.contains('\0') {
        return Err(ERROR_INVALID_PARAMETER);
    }
    unsafe {
        let mut count = 0;
        let list = CommandLineToArgvW(wide(line).as_ptr(), &mut count);
        if list.is_null() {
            return Err(GetLastError());
        }
        let arguments = std::slice::from_raw_parts(list, count as usize)
            .iter()
            .map(|&start| {
                let length = (0..).take_while(|&at| *start.add(at) != 0).count();
                String::from_utf16_lossy(std::slice::from_raw_parts(start, length))
            })
            .collect();
        if count == 0 {
            LocalFree(list.cast());
        }
        Ok(arguments)
    }
}
