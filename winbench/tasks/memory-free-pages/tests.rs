use super::free_pages;
use winbench::*;

#[test]
fn frees_the_addresses() {
    let start = pages(2, MEM_COMMIT);
    assert_eq!(unsafe { free_pages(start as usize) }, Ok(()));
    assert_eq!(region(start).State, MEM_FREE);
}

#[test]
fn the_middle_of_an_allocation_is_an_error() {
    let middle = pages(2, MEM_COMMIT) as usize + 4096;
    assert_eq!(unsafe { free_pages(middle) }, Err(ERROR_INVALID_ADDRESS));
}
