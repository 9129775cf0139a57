//! One call in progress, and the only code that follows its pointers.

use std::ffi::{CStr, c_char};
use std::fmt;

use ferrule_abi::*;

use crate::entry::{ENTRIES, EntryPoint, MAX_PARAMS, Param, Role};
use crate::next::{self, Table};

/// The most items of a list, and bytes of a string, that are shown.
const SHOWN_ITEMS: usize = 16;
const SHOWN_BYTES: usize = 4096;

/// A call's arguments as words. Each pointer among them is null or valid for its parameter, but a
/// handle may be anything.
#[derive(Clone, Copy)]
pub struct Call {
    pub entry: &'static EntryPoint,
    words: [usize; MAX_PARAMS],
    forward: unsafe fn(&Table, *const usize) -> Status,
}

/// An argument as it is shown.
pub enum Value {
    Number(u64),
    Text(String),
    /// A name, an address or a list, which needs no quotes.
    Symbol(String),
}

impl Call {
    /// # Safety
    /// `arguments` must be those of the entry at `index`, which `forward` calls, and the result must
    /// not outlive that call.
    pub unsafe fn new(
        index: usize,
        arguments: &[usize],
        forward: unsafe fn(&Table, *const usize) -> Status,
    ) -> Self {
        let mut words = [0; MAX_PARAMS];
        words[..arguments.len()].copy_from_slice(arguments);
        Self { entry: &ENTRIES[index], words, forward }
    }

    /// Makes the call on the table under the layers.
    ///
    /// # Safety
    /// Its handles must be live.
    pub unsafe fn forward(&self) -> Status {
        // SAFETY: the caller's promise, and that of `new`.
        unsafe { (self.forward)(next::table(), self.words.as_ptr()) }
    }

    /// Gives the pointer parameter at `index` another value.
    ///
    /// # Safety
    /// `pointer` must be valid for that parameter for as long as this `Call` is used.
    pub unsafe fn replace<T>(&mut self, index: usize, pointer: *mut T) {
        self.words[index] = pointer.expose_provenance();
    }

    pub fn params(&self) -> impl Iterator<Item = (usize, &'static Param)> + use<> {
        self.entry.params.iter().enumerate()
    }

    pub fn word(&self, index: usize) -> usize {
        self.words[index]
    }

    /// The first of `names` that is a parameter.
    pub fn named(&self, names: &[&str]) -> Option<usize> {
        self.entry.find(names).map(|index| self.words[index])
    }

    pub fn pointer<T>(&self, index: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.words[index])
    }

    /// What the parameter at `index` points to: nothing if it is null, or too long for any adapter.
    ///
    /// # Safety
    /// It must be a parameter that points to `count` initialised values of `T`.
    pub unsafe fn items<T>(&self, index: usize, count: usize) -> &[T] {
        let first = self.pointer::<T>(index);
        if first.is_null() || !first.is_aligned() || count > ferrule_support::LIST_LENGTH {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(first, count) }
    }

    /// The rectangle's corner or size that is the first of `names`.
    pub fn triple(&self, names: &[&str]) -> Option<[u64; 3]> {
        let index =
            self.entry.find(names).filter(|&index| matches!(self.entry.params[index].role, Role::Triple))?;
        // SAFETY: the parameter's role.
        unsafe { self.items(index, 1) }.first().copied()
    }

    /// The handles that the parameter at `index` brings to the call.
    pub fn handles_in(&self, index: usize) -> &[usize] {
        match self.entry.params[index].role {
            Role::Handle(_) => &self.words[index..=index],
            // SAFETY: the parameter's role.
            Role::Handles(_) => unsafe { self.items(index, self.words[index - 1]) },
            _ => &[],
        }
    }

    /// The handles or the address that a successful call has put at `index`.
    pub fn outputs(&self, index: usize) -> &[usize] {
        // SAFETY: the parameter's role.
        unsafe {
            match self.entry.params[index].role {
                Role::HandleOut(_) | Role::PointerOut => self.items(index, 1),
                Role::HandlesOut(_) => {
                    let found = self.items::<u32>(index + 1, 1).first().map_or(0, |&found| found as usize);
                    self.items(index, found.min(self.words[index - 1]))
                }
                _ => &[],
            }
        }
    }

    /// Each argument, with what the call has put in its outputs if `status` is success.
    pub fn arguments(&self, status: Status) -> impl Iterator<Item = (&'static str, Value)> {
        self.params().map(move |(index, param)| (param.name, self.value(index, status == Status::SUCCESS)))
    }

    fn value(&self, index: usize, succeeded: bool) -> Value {
        let word = self.words[index];
        let address = |word: &usize| format!("{word:#x}");
        let symbol = match self.entry.params[index].role {
            Role::Number => return Value::Number(word as u64),
            Role::Bool => (word != 0).to_string(),
            Role::Enum(known) => (known.describe)(word as u32),
            Role::Flags(_) | Role::Native => address(&word),
            _ if word == 0 => "nullptr".to_owned(),
            // SAFETY: the parameter's role.
            Role::Triple => list(unsafe { self.items(index, 3) }, u64::to_string),
            Role::Text => {
                // SAFETY: the parameter's role.
                let text = unsafe { CStr::from_ptr(self.pointer::<c_char>(index)) }.to_bytes();
                return Value::Text(
                    String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]).into_owned(),
                );
            }
            Role::Range => match self.named(&["workDim", "numWorkDim"]) {
                // SAFETY: the parameter's role. One of these is an output.
                Some(dims @ 1..=3) if succeeded => list(unsafe { self.items(index, dims) }, usize::to_string),
                _ => address(&word),
            },
            Role::Handles(_) => list(self.handles_in(index), address),
            // SAFETY: the parameter's role.
            Role::NumberOut(4) if succeeded => list(unsafe { self.items(index, 1) }, u32::to_string),
            // SAFETY: the parameter's role.
            Role::NumberOut(_) if succeeded => list(unsafe { self.items(index, 1) }, u64::to_string),
            Role::HandleOut(_) | Role::PointerOut if succeeded => list(self.outputs(index), address),
            Role::HandlesOut(_) if succeeded && self.words[index + 1] != 0 => {
                list(self.outputs(index), address)
            }
            _ => address(&word),
        };
        Value::Symbol(symbol)
    }

    /// The call as one line of text.
    pub fn describe(&self, status: Status) -> String {
        let arguments: Vec<_> =
            self.arguments(status).map(|(name, value)| format!(".{name} = {value}")).collect();
        format!("{}({}) -> {status:?}", self.entry.name, arguments.join(", "))
    }
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    let shown: Vec<_> = items.iter().take(SHOWN_ITEMS).map(show).collect();
    format!("{{{}{}}}", shown.join(", "), if items.len() > SHOWN_ITEMS { ", ..." } else { "" })
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Symbol(symbol) => f.write_str(symbol),
        }
    }
}
