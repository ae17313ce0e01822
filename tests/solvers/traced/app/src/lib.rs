use std::fmt;
use std::future::Future;
use std::num::ParseIntError;
use std::pin::Pin;
use std::task::{Context, Poll};

#[derive(Debug)]
pub struct Stack<T> {
    pub items: Vec<T>,
}

pub struct Opaque;
pub struct Rude(pub u8);

impl<T> Stack<T> {
    pub fn top(&mut self) -> Option<&mut T> {
        self.items.last_mut()
    }
}

impl<T> Iterator for Stack<T> {
    type Item = T;

    fn next(&mut self) -> Option<Self::Item> {
        self.items.pop()
    }
}

impl fmt::Debug for Rude {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Rude({})", divide(10, self.0))
    }
}

pub fn same<T>(value: T) -> T {
    #![allow(clippy::all)]
    value
}

pub fn sum((left, right): (&str, &str), _: u8) -> Result<u32, ParseIntError> {
    Ok(parse(left)? + parse(right)?)
}

fn parse(text: &str) -> Result<u32, ParseIntError> {
    text.trim().parse()
}

pub fn evens(text: &str) -> Result<impl Iterator<Item = u32> + Send, Box<dyn std::error::Error>> {
    Ok((0..parse(text)?).step_by(2))
}

pub fn trimmer() -> impl Fn(&str) -> &str {
    |text| text.trim()
}

#[track_caller]
pub fn line() -> u32 {
    std::panic::Location::caller().line()
}

pub fn divide(a: u8, b: u8) -> u8 {
    a / b
}

pub fn count_down(from: u32) -> u8 {
    (0..=from).rev().map(|n| divide(1, n.min(1) as u8)).max().unwrap()
}

macro_rules! items { ($($item:item)*) => { $($item)* } }

items! {
    pub fn wrapped(flag: bool) -> Box<dyn fmt::Debug> {
        if flag { return Box::new("yes"); }
        Box::new(0)
    }
}

pub async fn slowly(text: &str) -> Result<u32, Box<dyn std::error::Error>> {
    Once(false).await;
    Ok(parse(text)?)
}

struct Once(bool);

impl Future for Once {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::task::{RawWaker, RawWakerVTable, Waker};

    fn raw(_: *const ()) -> RawWaker {
        static TABLE: RawWakerVTable = RawWakerVTable::new(raw, drop, drop, drop);
        RawWaker::new(&(), &TABLE)
    }

    #[test]
    fn values() {
        let mut stack = Stack { items: vec!["a\n"] };
        *stack.top().unwrap() = "é\"";
        stack.next();
        same(Some(1.5));
        same(Opaque);
        same(Rude(0));
        same(Rude(5));
        same(vec![7; 1_000_000]);
        assert!(sum(("1", "x"), 0).is_err());
        assert_eq!(evens("5").unwrap().count(), 3);
        assert_eq!(trimmer()(" a"), "a");
        assert_eq!(line(), line!());
        wrapped(true);
        assert_eq!(sums::fact(2), sums::half(4));
    }

    #[test]
    fn futures() {
        let waker = unsafe { Waker::from_raw(raw(&())) };
        let mut futures = vec![Box::pin(slowly("1")), Box::pin(slowly("2")), Box::pin(slowly("3"))];
        for &index in &[0, 1, 2, 1, 0] {
            let _ = futures[index].as_mut().poll(&mut Context::from_waker(&waker));
        }
    }

    #[test]
    fn threads() {
        let worker = std::thread::Builder::new().name("worker".into());
        worker.spawn(|| divide(8, 2)).unwrap().join().unwrap();
    }

    #[test]
    #[ignore]
    fn panics_late() {
        count_down(30_000);
    }

    #[test]
    #[ignore]
    fn hangs() {
        wait();
    }

    fn wait() {
        std::fs::write("made-by-a-test", "").unwrap();
        println!("waiting");
        std::thread::sleep(std::time::Duration::from_secs(20));
    }
}
