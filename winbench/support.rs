//! The crate `winbench`, for the hidden tests. Solutions cannot use it.

use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};

pub use windows_sys::Win32::Foundation::*;
pub use windows_sys::Win32::Storage::FileSystem::*;
pub use windows_sys::Win32::System::{Diagnostics::Debug::*, Memory::*, Registry::*, Threading::*};

pub const BAD_HANDLE: HANDLE = 0xbad0 as HANDLE;
/// Of no process and no thread.
pub const UNUSED_ID: u32 = 0x7fff_fff0;
const ROUNDS: usize = 20;

pub fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// Fails if `work`, repeated, leaves handles open, views mapped or heap blocks allocated.
pub fn no_leak(mut work: impl FnMut()) {
    no_handle_leak(&mut work);
    let before = (heap_blocks(), mapped_views());
    (0..ROUNDS).for_each(|_| work());
    assert!(heap_blocks() < before.0 + ROUNDS, "memory is leaked");
    assert!(mapped_views() < before.1 + ROUNDS, "a view is left mapped");
}

/// For work that is slow, or that starts threads. Its first run may open handles for good.
pub fn no_handle_leak(mut work: impl FnMut()) {
    work();
    let before = open_handles();
    work();
    assert!(open_handles() <= before, "a handle is leaked");
}

/// Wine's GetProcessHandleCount always says 0, so each possible handle is tried.
fn open_handles() -> usize {
    (1..256).filter(|n| unsafe { GetHandleInformation((4 * n) as HANDLE, &mut 0) } != 0).count()
}

fn heap_blocks() -> usize {
    const BUSY: u16 = 4;
    let (mut entry, mut count): (PROCESS_HEAP_ENTRY, _) = (unsafe { std::mem::zeroed() }, 0);
    while unsafe { HeapWalk(GetProcessHeap(), &mut entry) } != 0 {
        count += usize::from(entry.wFlags & BUSY != 0);
    }
    count
}

fn mapped_views() -> usize {
    let regions = std::iter::successors(Some(region(null())), |last| {
        let next = region(last.BaseAddress.cast::<u8>().wrapping_add(last.RegionSize));
        (next.RegionSize > 0).then_some(next)
    });
    regions.filter(|each| each.Type == MEM_MAPPED).count()
}

/// A new folder, whose path is not ASCII.
pub fn folder(name: &str) -> String {
    let path = std::env::temp_dir().join(format!("{name} 日本"));
    std::fs::create_dir(&path).unwrap();
    path.to_str().unwrap().to_string()
}

pub fn file(folder: &str, name: &str, data: &[u8]) -> String {
    let path = format!("{folder}\\{name}");
    std::fs::write(&path, data).unwrap();
    path
}

/// Makes a key with one value, and returns its path under HKEY_CURRENT_USER.
pub fn key_with(key: &str, name: &str, kind: u32, data: &[u8]) -> String {
    let path = format!("Software\\Wïnbench\\{key}");
    let (key, name, size) = (wide(&path), wide(name), data.len() as u32);
    let status = unsafe {
        RegSetKeyValueW(
            HKEY_CURRENT_USER,
            key.as_ptr(),
            name.as_ptr(),
            kind,
            data.as_ptr().cast(),
            size,
        )
    };
    assert_eq!(status, ERROR_SUCCESS);
    path
}

/// Its type and its bytes, as they were stored.
pub fn value_of(key: &str, name: &str) -> Option<(u32, Vec<u8>)> {
    let (mut opened, mut kind, mut data, mut size) = (null_mut(), 0, [0; 1024], 1024);
    unsafe {
        RegOpenKeyExW(HKEY_CURRENT_USER, wide(key).as_ptr(), 0, KEY_READ, &mut opened);
        let status = RegQueryValueExW(
            opened,
            wide(name).as_ptr(),
            null(),
            &mut kind,
            data.as_mut_ptr(),
            &mut size,
        );
        RegCloseKey(opened);
        (status == ERROR_SUCCESS).then(|| (kind, data[..size as usize].to_vec()))
    }
}

pub fn pages(count: usize, how: VIRTUAL_ALLOCATION_TYPE) -> *mut u8 {
    unsafe { VirtualAlloc(null(), count * 4096, MEM_RESERVE | how, PAGE_READWRITE).cast() }
}

pub fn region(address: *const u8) -> MEMORY_BASIC_INFORMATION {
    unsafe {
        let mut found: MEMORY_BASIC_INFORMATION = std::mem::zeroed();
        VirtualQuery(address.cast(), &mut found, std::mem::size_of_val(&found));
        found
    }
}

/// Named shared memory that holds `data`.
pub fn shared(name: &str, data: &[u8]) -> HANDLE {
    unsafe {
        let mapping = CreateFileMappingW(
            INVALID_HANDLE_VALUE,
            null(),
            PAGE_READWRITE,
            0,
            data.len() as u32,
            wide(name).as_ptr(),
        );
        let view = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
        std::ptr::copy(data.as_ptr(), view.Value.cast(), data.len());
        UnmapViewOfFile(view);
        mapping
    }
}

pub fn first_bytes(mapping: HANDLE, count: usize) -> Vec<u8> {
    unsafe {
        let view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
        assert!(!view.Value.is_null(), "it is no open mapping");
        let data = std::slice::from_raw_parts(view.Value.cast(), count).to_vec();
        UnmapViewOfFile(view);
        data
    }
}

/// A cmd.exe that waits for its input.
pub fn waiting_child() -> Child {
    Command::new("cmd.exe").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap()
}

pub fn handle_of(child: &Child) -> HANDLE {
    child.as_raw_handle()
}

/// Once resumed, it ends at once.
pub fn suspended_thread() -> HANDLE {
    unsafe extern "system" fn nothing(_: *mut std::ffi::c_void) -> u32 {
        0
    }
    unsafe { CreateThread(null(), 0, Some(nothing), null(), CREATE_SUSPENDED, null_mut()) }
}

/// Makes or opens one that is reset by hand.
pub fn event(name: Option<&str>) -> HANDLE {
    let name = name.map(wide);
    unsafe { CreateEventW(null(), TRUE, FALSE, name.as_ref().map_or(null(), |name| name.as_ptr())) }
}

pub fn mutex(name: &str) -> HANDLE {
    unsafe { CreateMutexW(null(), FALSE, wide(name).as_ptr()) }
}

/// This takes a mutex that is free.
pub fn is_signalled(object: HANDLE) -> bool {
    unsafe { WaitForSingleObject(object, 0) == WAIT_OBJECT_0 }
}
