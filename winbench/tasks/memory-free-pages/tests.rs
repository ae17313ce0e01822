use super::free_pages;
use winbench::*;

#[test]
fn frees_the_addresses() {
    let start = pages(2, MEM_COMMIT);
    assert_eq!(free_pages(start as usize), Ok(()));
    assert_eq!(region(start).State, MEM_FREE);
}

#[test]
fn the_middle_of_an_allocation_is_an_error() {
    assert_eq!(free_pages(pages(2, MEM_COMMIT) as usize + 4096), Err(ERROR_INVALID_ADDRESS));
}
