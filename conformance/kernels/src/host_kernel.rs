//! What a host kernel is, and how it is called.

use std::ffi::{CStr, c_void};

/// A kernel in the native CPU convention. The slot of a pointer or of local memory is the pointer
/// itself; the slot of a value points to its bytes, which need not be aligned.
pub type Entry = unsafe extern "C" fn(args: *const *mut c_void, state: *const State);

/// Where a work-item is in its launch. Index 0 is x, and unused dimensions have size 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    /// Includes the offset.
    pub global_id: [usize; 3],
    pub global_size: [usize; 3],
    pub group_size: [usize; 3],
    pub group_id: [usize; 3],
    pub local_id: [usize; 3],
    pub group_count: [usize; 3],
    pub global_offset: [usize; 3],
    pub sub_group_count: u32,
    pub sub_group_id: u32,
    pub id_in_sub_group: u32,
    pub sub_group_size: u32,
}

const _: () = assert!(size_of::<State>() == 184);

impl State {
    /// The item's place in the whole launch, not counting the offset.
    pub(crate) fn linear_id(&self) -> usize {
        let [x, y, z] = [0, 1, 2].map(|axis| self.global_id[axis] - self.global_offset[axis]);
        (z * self.global_size[1] + y) * self.global_size[0] + x
    }
}

/// One parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// USM or a buffer.
    Pointer,
    /// That many bytes.
    Value(usize),
    /// Local memory. In PTX and AMDGCN it is a 32-bit offset into the group's dynamic memory.
    Local,
    /// An image. The host kernel takes it as a value: the 64-bit handle that PTX has.
    Image,
    /// A sampler. The host kernel takes it as a value: the 32 bits that PTX has.
    Sampler,
}

/// How often a host kernel is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    /// Once for each work-item.
    Item,
    /// Once for each work-group, with the state of its first item. It loops over the items itself.
    Group,
    /// As `Group`, but each group waits, for a bounded time, until all the others have started.
    MeetingGroups,
}

/// A test kernel and the host code that does the same.
#[derive(Debug)]
pub struct HostKernel {
    /// The entry's name in every image. PTX and AMDGCN may also have it with `_with_offset`.
    pub name: &'static CStr,
    pub params: &'static [Param],
    pub granularity: Granularity,
    pub entry: Entry,
}

impl HostKernel {
    pub fn is_per_group(&self) -> bool {
        self.granularity != Granularity::Item
    }
}

/// A parameter's type, as the body of a host kernel sees it.
pub(crate) trait Argument {
    const PARAM: Param;

    /// # Safety
    /// `slot` must be the slot of a parameter of the kind `PARAM`.
    unsafe fn from_slot(slot: *mut c_void) -> Self;
}

/// Global or local memory. Whoever launches a host kernel promises that all it touches is in bounds.
#[derive(Clone, Copy)]
pub(crate) struct Memory<T, const LOCAL: bool>(pub *mut T);
pub(crate) type Global<T> = Memory<T, false>;
pub(crate) type Local<T> = Memory<T, true>;

impl<T: Copy, const LOCAL: bool> Memory<T, LOCAL> {
    pub fn get(self, index: usize) -> T {
        // SAFETY: the launch covers this element, as it must for the real kernel.
        unsafe { self.0.add(index).read_volatile() }
    }

    pub fn set(self, index: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.0.add(index).write_volatile(value) }
    }
}

impl<T, const LOCAL: bool> Argument for Memory<T, LOCAL> {
    const PARAM: Param = if LOCAL { Param::Local } else { Param::Pointer };

    unsafe fn from_slot(slot: *mut c_void) -> Self {
        Self(slot.cast())
    }
}

#[repr(transparent)]
pub(crate) struct Image(pub u64);
#[repr(transparent)]
pub(crate) struct Sampler(pub u32);

macro_rules! by_value {
    ($($type:ty $(as $param:expr)?),+) => {$(
        impl Argument for $type {
            const PARAM: Param = [$($param,)? Param::Value(size_of::<Self>())][0];

            unsafe fn from_slot(slot: *mut c_void) -> Self {
                // SAFETY: the slot of a value points to its bytes.
                unsafe { slot.cast::<Self>().read_unaligned() }
            }
        }
    )+};
}

by_value!(u8, u16, u32, u64, f32, [u32; 5], [usize; 2], Image as Param::Image, Sampler as Param::Sampler);

/// Declares host kernels. The parameter list gives both the description and the decoding of the slots.
/// `rest` names the slots after those.
macro_rules! host_kernels {
    ($(
        $(#[$doc:meta])*
        $host_kernel:ident = $name:literal, $granularity:ident,
        |$state:tt $(, $arg:ident: $type:ty)* $(; $rest:ident)?| $body:expr;
    )+) => {$(
        $(#[$doc])*
        pub static $host_kernel: $crate::HostKernel = {
            unsafe extern "C" fn entry(args: *const *mut std::ffi::c_void, state: *const $crate::State) {
                let _next = args;
                $(
                    // SAFETY: the caller passes one slot of the right kind for each parameter.
                    let $arg = unsafe { <$type as $crate::host_kernel::Argument>::from_slot(*_next) };
                    let _next = _next.wrapping_add(1);
                )*
                $(let $rest = _next;)?
                // SAFETY: the caller passes the item's state.
                let $state = unsafe { &*state };
                $body
            }
            $crate::HostKernel {
                name: $name,
                params: &[$(<$type as $crate::host_kernel::Argument>::PARAM),*],
                granularity: $crate::Granularity::$granularity,
                entry,
            }
        };
    )+};
}

pub(crate) use host_kernels;
