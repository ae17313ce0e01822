// Wrong: it reads the result like that of strcmp.
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Globalization::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

pub fn compare_names(left: &str, right: &str) -> std::cmp::Ordering {
    let (left, right) = (wide(left), wide(right));
    let order = unsafe { CompareStringOrdinal(left.as_ptr(), -1, right.as_ptr(), -1, TRUE) };
    order.cmp(&0)
}
