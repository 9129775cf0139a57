//! Making a call, and judging its status.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use ferrule_abi::*;

use super::codes::UNSUPPORTED_FEATURE;
use super::{Entry, strict, urAdapterGetLastError};
use crate::values;

/// A call or a C struct with the named fields set, through [`Pass`](super::Pass), and the rest zero or
/// taken from `..another`. It does not keep alive what it points to.
macro_rules! call {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $crate::api::call!($name { $($field $(: $value)?,)* ..Default::default() })
    };
    ($name:ident { $($field:ident $(: $value:expr)?,)* ..$rest:expr }) => {
        $name { $($field: $crate::api::Pass::pass($crate::api::call!(@or $field $($value)?)),)* ..$rest }
    };
    (@or $field:ident) => { $field };
    (@or $field:ident $value:expr) => { $value };
}

/// Checks that a good call, with some arguments changed, is refused with this code or one of these.
macro_rules! refuses {
    ($call:expr, $codes:expr, $($field:ident = $value:expr),+ $(,)?) => {{
        let mut call = $call;
        // One statement, so that temporaries among the values last until the call is made.
        let _ = ($(call.$field = $crate::api::Pass::pass($value),)+ call.fails($codes));
    }};
}

pub(crate) use {call, refuses};

/// Each entry point that has been called, with each status that it gave.
static CALLS: Mutex<BTreeSet<(&str, u32)>> = Mutex::new(BTreeSet::new());
static ADAPTER: AtomicPtr<ur_adapter_handle_t_> = AtomicPtr::new(ptr::null_mut());

/// The calls made since this was last asked.
pub fn take_calls() -> impl Iterator<Item = (&'static str, Status)> {
    let calls = mem::take(&mut *CALLS.lock().unwrap());
    calls.into_iter().map(|(name, status)| (name, Status::new(status)))
}

/// Picks the adapter whose words go into failure messages.
pub fn explain_errors_with(adapter: ur_adapter_handle_t) {
    ADAPTER.store(adapter, Relaxed);
}

/// What the adapter says of this thread's last error.
pub fn last_error() -> String {
    let (message, code) = (Cell::new(ptr::null()), Cell::new(0));
    call!(urAdapterGetLastError { hAdapter: ADAPTER.load(Relaxed), ppMessage: &message, pError: &code })
        .status();
    if message.get().is_null() {
        return String::new();
    }
    // SAFETY: the message is a C string that lasts until this thread's next call.
    unsafe { CStr::from_ptr(message.get()) }.to_string_lossy().into_owned()
}

impl dyn Entry {
    pub fn send(&self) -> Status {
        // SAFETY: a case keeps what it passes alive, and is wrong only where the API promises a refusal.
        // An adapter that breaks that promise takes down no more than this worker.
        let status = unsafe { self.invoke() };
        values::note_call(self.name());
        CALLS.lock().unwrap().insert((self.name(), status.0));
        status
    }

    #[track_caller]
    pub fn expect(&mut self, wanted: &[ur_result_t]) {
        let status = self.send();
        if !wanted.iter().any(|wanted| status == *wanted) {
            self.reject(status, &format!("{wanted:?}"));
        }
    }

    #[track_caller]
    fn reject(&mut self, status: Status, wanted: &str) -> ! {
        let words = if status == Status::SUCCESS { String::new() } else { last_error() };
        let arguments: Vec<_> = self.params().iter().map(|p| format!("{}: {:?}", p.name, p.value)).collect();
        let verdict = format!("{} gave {status:?}, not {wanted}", self.name()).replace("UR_RESULT_", "");
        panic!("{}", format!("{verdict}\narguments: {}\n{words}", arguments.join(", ")).trim_end());
    }

    pub fn has(&mut self, name: &str) -> bool {
        self.params().iter().any(|param| param.name == name)
    }

    pub fn field<T: Any>(&mut self, name: &str) -> &mut T {
        let param = self.params().into_iter().find(|param| param.name == name);
        param.and_then(|param| (param.value as &mut dyn Any).downcast_mut()).expect(name)
    }

    /// Asks a query for its size, and then for its bytes.
    fn answer(&mut self) -> Result<Vec<u8>, Status> {
        const GUARD: u8 = 0xa5;
        let mut size = 0_usize;
        *self.field::<*mut usize>("pPropSizeRet") = &raw mut size;
        self.send().into_result()?;
        let mut words = vec![u64::from_ne_bytes([GUARD; 8]); size / 8 + 2];
        if size > 0 {
            if self.has("propSize") {
                *self.field("propSize") = size;
            }
            *self.field::<*mut usize>("pPropSizeRet") = ptr::null_mut();
            *self.field::<*mut c_void>("pPropValue") = words.as_mut_ptr().cast();
            self.send().into_result()?;
        }
        let (answer, guard) = bytemuck::cast_slice::<_, u8>(&words).split_at(size);
        assert!(guard.iter().all(|byte| *byte == GUARD), "{} wrote past its {size} bytes", self.name());
        Ok(answer.to_vec())
    }
}

/// One code, or several where the specification leaves the choice open.
pub trait Codes {
    fn codes(&self) -> &[ur_result_t];
}

impl Codes for ur_result_t {
    fn codes(&self) -> &[ur_result_t] {
        std::slice::from_ref(self)
    }
}

impl<const N: usize> Codes for [ur_result_t; N] {
    fn codes(&self) -> &[ur_result_t] {
        self
    }
}

/// What can be done with the arguments of any entry point.
pub trait Call: Entry + Copy + 'static {
    fn status(self) -> Status {
        <dyn Entry>::send(&self)
    }

    #[track_caller]
    fn ok(self) {
        self.fails(UR_RESULT_SUCCESS);
    }

    #[track_caller]
    fn fails(mut self, codes: impl Codes) {
        <dyn Entry>::expect(&mut self, codes.codes());
    }

    #[track_caller]
    fn unsupported(self) {
        self.fails(UNSUPPORTED_FEATURE);
    }

    /// Checks that the call fails, where the specification names no code, and that the adapter says why.
    #[track_caller]
    fn fails_with_words(mut self) -> String {
        let status = self.status();
        if status == Status::SUCCESS {
            <dyn Entry>::reject(&mut self, status, "an error");
        }
        let words = last_error();
        assert!(!words.is_empty(), "{} gave {status:?} with no message", self.name());
        words
    }

    /// Makes a call that may also answer "unsupported", and says whether it worked.
    #[track_caller]
    fn ok_if_supported(mut self) -> bool {
        let status = self.status();
        if status != Status::SUCCESS && status != UNSUPPORTED_FEATURE {
            <dyn Entry>::reject(&mut self, status, "SUCCESS or UNSUPPORTED_FEATURE");
        }
        status == Status::SUCCESS
    }

    /// Checks that this good call is refused with any one argument spoilt: a null for a handle or
    /// pointer, an unknown enum value or flag, a malformed wait list. It does not make the good call.
    #[track_caller]
    fn strict(mut self) -> Self {
        strict::spoil_each_argument(&mut self);
        self
    }

    /// Sets an argument that several entry points share.
    fn with<T: Any>(mut self, name: &str, value: T) -> Self {
        *<dyn Entry>::field(&mut self, name) = value;
        self
    }

    /// The bytes with which a query is answered.
    fn try_bytes(mut self) -> Result<Vec<u8>, Status> {
        <dyn Entry>::answer(&mut self)
    }

    #[track_caller]
    fn list<T: Copy>(mut self) -> Vec<T> {
        let bytes = match self.try_bytes() {
            Ok(bytes) => bytes,
            Err(status) => <dyn Entry>::reject(&mut self, status, "an answer"),
        };
        assert!(bytes.len().is_multiple_of(size_of::<T>()), "{} gave {} bytes", self.name(), bytes.len());
        // SAFETY: a query's answer is made of numbers and handles, for which any bytes will do.
        bytes
            .chunks(size_of::<T>())
            .map(|item| unsafe { item.as_ptr().cast::<T>().read_unaligned() })
            .collect()
    }

    #[track_caller]
    fn value<T: Copy>(self) -> T {
        let list = self.list::<T>();
        assert_eq!(list.len(), 1, "the size of the answer of {}, in values", self.name());
        list[0]
    }

    #[track_caller]
    fn text(self) -> String {
        let bytes = self.list::<u8>();
        let text = CStr::from_bytes_with_nul(&bytes).expect("a text ends at its only NUL");
        text.to_string_lossy().into_owned()
    }

    /// Checks that a query's answer is `expected`.
    #[track_caller]
    fn is<T: Copy + PartialEq + std::fmt::Debug>(self, expected: T) {
        assert_eq!(self.value::<T>(), expected, "the answer of {}", self.name());
    }

    #[track_caller]
    fn is_member<E: CEnum + PartialEq>(self, expected: E) {
        self.is(Raw::from(expected));
    }
}

impl<E: Entry + Copy + 'static> Call for E {}

/// What a call writes to the place that it is given.
#[track_caller]
pub fn made<T: Default, C: Call>(call: impl FnOnce(&Cell<T>) -> C) -> T {
    let out = Cell::default();
    call(&out).ok();
    out.into_inner()
}
