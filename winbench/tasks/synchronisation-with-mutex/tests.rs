use super::with_mutex;
use winbench::*;

#[test]
fn holds_and_releases() {
    let held = mutex("é") as usize;
    let is_free = move || {
        std::thread::spawn(move || {
            is_signalled(held as HANDLE) && unsafe { ReleaseMutex(held as HANDLE) } != 0
        })
        .join()
        .unwrap()
    };
    no_handle_leak(|| assert_eq!(with_mutex("é", 100, || is_free() as u32), Ok(0)));
    assert!(is_free());
}

#[test]
fn gives_up_in_time() {
    assert!(is_signalled(mutex("busy")));
    let other = std::thread::spawn(|| {
        no_handle_leak(|| assert_eq!(with_mutex("busy", 10, || 1), Err(WAIT_TIMEOUT)))
    });
    other.join().unwrap();
}

#[test]
fn takes_an_abandoned_mutex() {
    std::thread::spawn(|| assert!(is_signalled(mutex("left")))).join().unwrap();
    assert_eq!(with_mutex("left", 20_000, || 7), Ok(7));
    assert_eq!(unsafe { ReleaseMutex(mutex("left")) }, FALSE, "it is still held");
}

#[test]
fn the_name_of_an_event_is_an_error() {
    event(Some("event"));
    assert_eq!(with_mutex("event", 10, || 1), Err(ERROR_INVALID_HANDLE));
}
