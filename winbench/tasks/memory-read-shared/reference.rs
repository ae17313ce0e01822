use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Memory::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn read_shared(name: &str, offset: u32, count: usize) -> Result<Vec<u8>, u32> {
    unsafe {
        let mapping = OpenFileMappingW(FILE_MAP_READ, FALSE, wide(name).as_ptr());
        if mapping.is_null() {
            return Err(GetLastError());
        }
        let view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, offset as usize + count);
        let error = GetLastError();
        CloseHandle(mapping);
        if view.Value.is_null() {
            return Err(error);
        }
        let data = std::slice::from_raw_parts(view.Value.cast::<u8>().add(offset as usize), count)
            .to_vec();
        UnmapViewOfFile(view);
        Ok(data)
    }
}
