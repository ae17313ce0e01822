use super::add_permits;
use winbench::*;

#[test]
fn adds_up_to_the_limit() {
    unsafe {
        let semaphore = CreateSemaphoreW(std::ptr::null(), 1, 5, std::ptr::null());
        assert_eq!(add_permits(semaphore, 2), Ok(3));
        assert_eq!(add_permits(semaphore, 3), Err(ERROR_TOO_MANY_POSTS));
        assert_eq!(add_permits(semaphore, 2), Ok(5));
    }
}
