// Wrong: it does not close the events that it opened before the failure.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn signal_all(names: &[&str]) -> Result<(), u32> {
    let (mut events, mut result) = (Vec::new(), Ok(()));
    unsafe {
        for name in names {
            let event = OpenEventW(EVENT_MODIFY_STATE, FALSE, wide(name).as_ptr());
            if event.is_null() {
                return Err(GetLastError());
            }
            events.push(event);
        }
        for event in events {
            if result.is_ok() && SetEvent(event) == 0 {
                result = Err(GetLastError());
            }
            CloseHandle(event);
        }
    }
    result
}
