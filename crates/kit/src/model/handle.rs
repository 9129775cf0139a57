//! Handles. The C reference count is the `Arc`'s.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ferrule_abi::entries::Opaque;

use crate::Result;

/// The table of the loader in charge.
static DISPATCH: AtomicUsize = AtomicUsize::new(0);

/// Sets the first word of every handle. It fails if another loader has set it.
pub fn attach(dispatch: *const c_void) -> bool {
    let dispatch = dispatch.expose_provenance();
    DISPATCH.compare_exchange(0, dispatch, Relaxed, Relaxed).map_or_else(|set| set == dispatch, |_| true)
}

/// Whether a handle that starts with the word `dispatch` is one of this adapter's.
#[inline(always)]
pub fn is_own(dispatch: usize) -> bool {
    dispatch == DISPATCH.load(Relaxed)
}

/// An object that C refers to by a pointer to `Opaque`.
pub trait Handled: Sized {
    type Opaque: Opaque;
}

/// What a C handle points to. One only ever exists inside a [`Ref`].
#[repr(C)]
pub struct Handle<T> {
    dispatch: usize,
    object: T,
}

/// One counted reference.
pub type Ref<T> = Arc<Handle<T>>;

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

/// Identity is by handle.
impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<T: Handled> Handle<T> {
    pub fn new(object: T) -> Ref<T> {
        let shared = Arc::new(Self { dispatch: DISPATCH.load(Relaxed), object });
        Arc::as_ptr(&shared).expose_provenance();
        shared
    }

    /// A handle that keeps its address until the process ends.
    pub fn immortal(object: T) -> &'static Self {
        // SAFETY: the reference that `into_raw` gives up is never released.
        unsafe { &*Arc::into_raw(Self::new(object)) }
    }

    /// The C handle, without a new reference.
    #[inline]
    pub fn as_raw(&self) -> *mut T::Opaque {
        std::ptr::with_exposed_provenance_mut(std::ptr::from_ref(self).addr())
    }

    /// The C handle, which takes over this reference.
    #[inline]
    pub fn into_raw(self: Arc<Self>) -> *mut T::Opaque {
        Arc::into_raw(self).cast_mut().cast()
    }

    #[inline]
    pub fn share(&self) -> Ref<T> {
        let pointer = self.as_raw().cast::<Self>();
        // SAFETY: every `Handle` is inside an `Arc` whose provenance `new` exposed, and `self` shows
        // that this one is alive.
        unsafe {
            Arc::increment_strong_count(pointer);
            Arc::from_raw(pointer)
        }
    }

    pub fn downgrade(&self) -> Weak<Self> {
        Arc::downgrade(&self.share())
    }

    pub fn reference_count(&self) -> u32 {
        Arc::strong_count(&self.share()) as u32 - 1
    }

    /// Adds a reference that the caller will release.
    #[inline]
    pub fn retain(&self) -> Result {
        std::mem::forget(self.share());
        Ok(())
    }
}

/// The memory of a released handle, ready for the next object of its type.
pub struct Vacant<T>(Arc<MaybeUninit<Handle<T>>>);

impl<T: Handled> Vacant<T> {
    /// Takes the object out of its handle, if this is the last reference. Otherwise just drops that.
    #[inline]
    pub fn vacate(mut handle: Ref<T>) -> Option<(Self, T)> {
        Arc::get_mut(&mut handle)?;
        let pointer = Arc::into_raw(handle);
        // SAFETY: nothing else refers to the handle, and as `MaybeUninit` its object is not dropped again.
        unsafe { Some((Self(Arc::from_raw(pointer.cast())), (&raw const (*pointer).object).read())) }
    }

    #[inline]
    pub fn occupy(self, object: T) -> Ref<T> {
        let pointer = Arc::into_raw(self.0).cast::<Handle<T>>().cast_mut();
        // SAFETY: `self` was the only reference, and `dispatch` is still set from the last object.
        unsafe {
            (&raw mut (*pointer).object).write(object);
            Arc::from_raw(pointer)
        }
    }
}
