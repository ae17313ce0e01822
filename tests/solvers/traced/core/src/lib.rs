//! In the 2015 edition, without std, and with strict lints.
#![no_std]
#![deny(warnings)]
#![forbid(unsafe_code)]

/// ```
/// assert_eq!(sums::fact(2), 2);
/// ```
pub fn fact(n: u32) -> u32 {
    if n == 0 {
        return 1;
    }
    n * fact(n - 1)
}

pub const fn half(n: u32) -> u32 {
    n / 2
}
