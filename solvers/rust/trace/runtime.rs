//! What traced functions call. Each event is written at once, so that not even an abort loses it.
//!
//! Only this crate uses unstable features. It must build with Rust 1.31 and every later one.

#![feature(specialization)]
#![cfg_attr(before_1_38, feature(core_intrinsics))]

use std::cell::Cell;
use std::fmt::{self, Debug, Write as _Format};
use std::fs::OpenOptions;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{process, thread};

const EVENTS: &str = env!("BUGQUARRY_TRACE_EVENTS");
const MAX_CALLS: usize = 10_000;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_VALUE_BYTES: usize = 300;
const MAX_MESSAGE_BYTES: usize = 1000;

static CALLS: AtomicUsize = AtomicUsize::new(0);
static LATE_PANICS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CURRENT: Cell<usize> = Cell::new(0);
    static BUSY: Cell<bool> = Cell::new(false);
}

/// One call. Past `MAX_CALLS`, its entry is held back, and written only if it panics.
pub struct Frame {
    number: usize,
    caller: usize,
    held_back: Option<String>,
    began_in_a_panic: bool,
    /// How it ended, if it is dropped with no result and no panic.
    default_ending: Option<&'static str>,
}

pub struct Arguments(Vec<String>);

impl Arguments {
    pub fn add<T>(&mut self, name: &str, value: &T) {
        self.0.push(format!("{}:{}", quoted(name), debug_json(value)));
    }
}

/// Records the start of a call. `add` formats its arguments.
pub fn enter<F: FnOnce(&mut Arguments)>(function: usize, add: F) -> Frame {
    let caller = CURRENT.with(Cell::get);
    let began_in_a_panic = thread::panicking();
    let mut frame =
        Frame { number: 0, caller, held_back: None, began_in_a_panic, default_ending: None };
    untraced(|| {
        let number = CALLS.fetch_add(1, Ordering::SeqCst) + 1;
        if number == 1 {
            write_event(0, "\"start\":true");
            hook_panics();
        }
        let mut arguments = Arguments(Vec::new());
        add(&mut arguments);
        let thread = thread::current();
        let name = thread.name().map_or_else(|| format!("{:?}", thread.id()), str::to_string);
        let entry = format!(
            "\"function\":{},\"caller\":{},\"thread\":{},\"arguments\":{{{}}}",
            function, caller, quoted(&name), arguments.0.join(",")
        );
        if number <= MAX_CALLS {
            write_event(number, &entry);
        } else {
            frame.held_back = Some(entry);
        }
        if number == MAX_CALLS + 1 {
            write_event(0, "\"full\":true");
        }
        frame.number = number;
        frame.default_ending = Some("returned");
        CURRENT.with(|current| current.set(number));
    });
    frame
}

impl Frame {
    pub fn call<R, F: FnOnce() -> R>(self, body: F) -> R {
        let result = body();
        self.returned(result)
    }

    pub fn returned<R>(mut self, result: R) -> R {
        if self.default_ending.take().is_some() && self.held_back.is_none() {
            let ending = || format!("\"ending\":\"returned\",\"result\":{}", debug_json(&result));
            untraced(|| write_event(self.number, &ending()));
        }
        result
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        if CURRENT.with(Cell::get) == self.number {
            CURRENT.with(|current| current.set(self.caller));
        }
        let panicked = thread::panicking() && !self.began_in_a_panic;
        if let Some(default_ending) = self.default_ending {
            let ending = if panicked { "unwound" } else { default_ending };
            untraced(|| {
                if let Some(entry) = &self.held_back {
                    if !panicked || LATE_PANICS.fetch_add(1, Ordering::SeqCst) >= MAX_CALLS {
                        return;
                    }
                    write_event(self.number, entry);
                }
                write_event(self.number, &format!("\"ending\":\"{}\"", ending));
            });
        }
    }
}

#[cfg(not(before_1_38))]
mod futures {
    use super::{Frame, CURRENT};
    use std::future::Future;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    /// Its frame is the current one only while it is polled, on whichever thread that is.
    pub struct Followed<F> {
        future: F,
        frame: Option<Frame>,
    }

    struct Restore(usize);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.with(|current| current.set(self.0));
        }
    }

    impl Frame {
        pub fn follow<F: Future>(mut self, future: F) -> Followed<Pin<Box<F>>> {
            CURRENT.with(|current| current.set(self.caller));
            self.default_ending = self.default_ending.map(|_| "cancelled");
            Followed { future: Box::pin(future), frame: Some(self) }
        }

        pub fn follow_boxed<F: Future>(self, future: F) -> Pin<Box<Followed<Pin<Box<F>>>>> {
            Box::pin(self.follow(future))
        }
    }

    impl<F: Future + Unpin> Future for Followed<F> {
        type Output = F::Output;

        fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<F::Output> {
            let _restore = Restore(CURRENT.with(|current| current.get()));
            let frame = self.frame.take().expect("a future was polled after its end");
            CURRENT.with(|current| current.set(frame.number));
            match Pin::new(&mut self.future).poll(context) {
                Poll::Ready(result) => Poll::Ready(frame.returned(result)),
                Poll::Pending => {
                    self.frame = Some(frame);
                    Poll::Pending
                }
            }
        }
    }
}

/// Runs our own work with tracing off, as `Debug` may call traced functions, and may even panic.
fn untraced<F: FnOnce()>(work: F) {
    if !BUSY.with(|busy| busy.replace(true)) {
        let _ = panic::catch_unwind(AssertUnwindSafe(work));
        BUSY.with(|busy| busy.set(false));
    }
}

/// Installs a panic hook that records each panic's message on the current call.
fn hook_panics() {
    if thread::panicking() {
        return;
    }
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if BUSY.with(Cell::get) {
            return;
        }
        let number = CURRENT.with(Cell::get);
        if number != 0 && LATE_PANICS.fetch_add(1, Ordering::SeqCst) < MAX_CALLS {
            untraced(|| {
                let payload = info.payload();
                let owned = payload.downcast_ref::<String>().map(String::as_str);
                let text = owned.or(payload.downcast_ref::<&str>().cloned()).unwrap_or("no text");
                let mut message = Bounded(String::new(), MAX_MESSAGE_BYTES);
                let _ = message.write_str(text);
                let place = info.location().map(|at| format!("{}:{}", at.file(), at.line()));
                let located = format!("{} at {}", message.0, place.unwrap_or_default());
                write_event(number, &format!("\"panic\":{}", quoted(&located)));
            });
        }
        previous_hook(info)
    }));
}

fn write_event(number: usize, fields: &str) {
    if let Ok(mut file) = OpenOptions::new().append(true).open(EVENTS) {
        if file.metadata().ok().map_or(false, |metadata| metadata.len() < MAX_FILE_BYTES) {
            let line = format!("{{\"process\":{},\"call\":{},{}}}\n", process::id(), number, fields);
            let _ = file.write_all(line.as_bytes());
        }
    }
}

/// Specialisation sees the type that a generic function was called with, whatever its bounds.
trait Show {
    fn show(&self, out: &mut Bounded) -> fmt::Result;
}

impl<T> Show for T {
    default fn show(&self, out: &mut Bounded) -> fmt::Result {
        #[cfg(before_1_38)]
        let name = unsafe { std::intrinsics::type_name::<T>() };
        #[cfg(not(before_1_38))]
        let name = std::any::type_name::<T>();
        write!(out, "<{}>", name)
    }
}

impl<T: Debug> Show for T {
    fn show(&self, out: &mut Bounded) -> fmt::Result {
        write!(out, "{:?}", self)
    }
}

fn debug_json<T>(value: &T) -> String {
    let mut out = Bounded(String::new(), MAX_VALUE_BYTES);
    let ended = panic::catch_unwind(AssertUnwindSafe(|| Show::show(value, &mut out)));
    if ended.is_err() && !out.0.ends_with('…') {
        out.0.push_str("<Debug panicked>");
    }
    quoted(&out.0)
}

/// A string with a size limit. Its error stops `Debug`, so a huge value costs little.
struct Bounded(String, usize);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars() {
            if self.0.len() >= self.1 {
                if !self.0.ends_with('…') {
                    self.0.push('…');
                }
                return Err(fmt::Error);
            }
            self.0.push(letter);
        }
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    let mut json = String::from("\"");
    for letter in text.chars() {
        if letter < ' ' || letter == '"' || letter == '\\' {
            let _ = write!(json, "\\u{:04x}", letter as u32);
        } else {
            json.push(letter);
        }
    }
    json + "\""
}
