use super::make_read_only;
use winbench::*;

#[test]
fn protects_just_those_pages() {
    let start = pages(3, MEM_COMMIT);
    assert_eq!(unsafe { make_read_only(start as usize + 4000, 200) }, Ok(PAGE_READWRITE));
    assert_eq!((region(start).Protect, region(start).RegionSize), (PAGE_READONLY, 8192));
    assert_eq!(unsafe { make_read_only(start as usize, 1) }, Ok(PAGE_READONLY));
}

#[test]
fn uncommitted_pages_are_an_error() {
    let reserved = pages(1, MEM_RESERVE) as usize;
    assert_eq!(unsafe { make_read_only(reserved, 1) }, Err(ERROR_INVALID_ADDRESS));
}
