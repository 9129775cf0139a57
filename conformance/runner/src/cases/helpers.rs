//! Helpers for writing cases.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use crate::values;

macro_rules! cases {
    ($($case:ident $(.$method:ident($($argument:expr)?))*),+ $(,)?) => {
        &[$($crate::cases::case::Case::new(concat!(module_path!(), "::", stringify!($case)), $case) $(.$method($($argument)?))*),+]
    };
}
pub(crate) use cases;

/// Bytes with no pattern to them, the same for the same length.
pub fn noise(len: usize) -> Vec<u8> {
    // Repeating an odd length is quick, and still shows any misplaced power of two.
    let mut block = vec![0; len.min(65_521)];
    fastrand::Rng::with_seed(len as u64).fill(&mut block);
    let mut bytes = block.repeat(len.div_ceil(block.len()));
    bytes.truncate(len);
    bytes
}

/// Like `assert_eq!`, but it shows only where two long lists first differ.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(got: &[T], wanted: &[T], what: impl Debug) {
    assert_eq!(got.len(), wanted.len(), "the length of {what:?}");
    if got != wanted && values::are_checked() {
        let at = got.iter().zip(wanted).take_while(|(got, wanted)| got == wanted).count();
        let end = got.len().min(at + 4);
        panic!(
            "{what:?}: from item {at} of {}, {:?} should be {:?}",
            got.len(),
            &got[at..end],
            &wanted[at..end]
        );
    }
}

/// Waits for something that another thread is to do. The limit is for failures only.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        std::assert!(start.elapsed() < Duration::from_secs(20), "{what} has not happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs `work(0..count)` on as many threads, which are all released at once.
pub fn at_once(count: usize, work: impl Fn(usize) + Sync) {
    let (start, work) = (&std::sync::Barrier::new(count), &work);
    std::thread::scope(|scope| {
        for index in 0..count {
            scope.spawn(move || {
                start.wait();
                work(index);
            });
        }
    });
}
