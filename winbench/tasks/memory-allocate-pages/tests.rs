use super::allocate_pages;
use winbench::*;

#[test]
fn the_pages_are_usable() {
    let pages = region(allocate_pages(5000).unwrap());
    assert_eq!((pages.State, pages.Protect, pages.RegionSize), (MEM_COMMIT, PAGE_READWRITE, 8192));
}

#[test]
fn no_size_is_an_error() {
    assert_eq!(allocate_pages(0), Err(ERROR_INVALID_PARAMETER));
}
