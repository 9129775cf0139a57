//! The work that a queue or a graph takes.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use ferrule_abi::ur_usm_advice_flags_t;
use ferrule_support::exception::{Exception, call_catching};
use smallvec::SmallVec;

use super::{Address, Backend};

/// Borrowed parts, such as arguments and patterns, are valid during the call alone.
pub enum Command<'a, B: Backend> {
    Launch(Launch<'a, B>),
    /// Either side may be ordinary host memory, which stays valid until the copy is complete.
    Copy {
        dst: Place<'a, B>,
        src: Place<'a, B>,
        size: usize,
    },
    /// `extent` is bytes, rows and slices. A contiguous box comes as a `Copy` instead.
    CopyRect {
        dst: Pitched<Place<'a, B>>,
        src: Pitched<Place<'a, B>>,
        extent: [usize; 3],
    },
    /// Comes only where [`Device::can_fill`] says so. The kit does the rest with copies.
    Fill {
        dst: Place<'a, B>,
        fill: Fill<'a>,
    },
    /// `extent` is in pixels. An array's layers are the dimension after the image's last.
    CopyImage {
        dst: ImagePlace<'a, B>,
        src: ImagePlace<'a, B>,
        extent: [usize; 3],
    },
    /// A hint about shared memory, though its event is real.
    Prefetch {
        address: Address,
        size: usize,
    },
    /// A hint about shared memory, though its event is real.
    Advise {
        address: Address,
        size: usize,
        advice: ur_usm_advice_flags_t,
    },
    Unmap {
        buffer: &'a B::Buffer,
        address: Address,
    },
    /// Completes after its wait list. A backend may treat it as a marker.
    Nothing,
    /// Completes after its wait list or, with none, after all earlier work of the queue.
    Marker,
    /// Completes after its wait list and all earlier work of the queue. Later work waits for it.
    Barrier,
    /// A marker whose event has timestamps on any queue.
    Timestamp,
    HostTask(HostTask),
    Graph(&'a B::Graph),
}

/// Where a copy or a fill starts.
pub enum Place<'a, B: Backend> {
    Address(Address),
    /// A byte offset into a driver's own buffer.
    Buffer(&'a B::Buffer, usize),
}

impl<B: Backend> Clone for Place<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Place<'_, B> {}

/// Memory in rows and slices. The pitches are never less than the extent needs, and a slice pitch is a
/// multiple of its row pitch.
#[derive(Clone, Copy, Debug)]
pub struct Pitched<T> {
    /// The first byte of the box itself.
    pub start: T,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl<T> Pitched<T> {
    /// The offset from `start` of each row of a box.
    pub fn rows(&self, [_, height, depth]: [usize; 3]) -> impl Iterator<Item = usize> + use<T> {
        let (row_pitch, slice_pitch) = (self.row_pitch, self.slice_pitch);
        (0..depth).flat_map(move |z| (0..height).map(move |y| z * slice_pitch + y * row_pitch))
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Pitched<U> {
        Pitched { start: convert(self.start), row_pitch: self.row_pitch, slice_pitch: self.slice_pitch }
    }
}

/// A pattern repeated over rows. `width` is in bytes, and a multiple of the pattern's length. The
/// pattern is cut to its shortest period, so zeroes come as one byte.
#[derive(Clone, Copy, Debug)]
pub struct Fill<'a> {
    pub pattern: &'a [u8],
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

pub enum ImagePlace<'a, B: Backend> {
    Image {
        image: &'a B::Image,
        origin: [usize; 3],
    },
    /// Host memory or USM. The layers of a one-dimensional array are its rows.
    Linear(Pitched<Address>),
}

/// The caller's host code, to be run once in queue order.
#[derive(Clone, Copy, Debug)]
pub struct HostTask {
    pub(crate) function: unsafe extern "C" fn(*mut c_void),
    pub(crate) data: Address,
}

thread_local! {
    static IS_IN_HOST_TASK: Cell<bool> = const { Cell::new(false) };
}

impl HostTask {
    pub fn run(self) {
        let was_in_one = IS_IN_HOST_TASK.replace(true);
        self.call().unwrap_or_else(|thrown| thrown.report("a host task"));
        IS_IN_HOST_TASK.set(was_in_one);
    }

    /// Calls the function outside any queue's order.
    pub(crate) fn call(self) -> Result<(), Exception> {
        // SAFETY: only the boundary makes a task, from a function that the caller gave with this data.
        unsafe { call_catching(self.function as _, [self.data.as_ptr(), null_mut(), null_mut()]) }
    }

    /// Whether this thread is inside a task. If so, waiting for its queue would never end.
    pub fn is_running() -> bool {
        IS_IN_HOST_TASK.get()
    }
}

pub struct Launch<'a, B: Backend> {
    pub kernel: &'a B::Kernel,
    /// Every one is set. Their number is the kernel's, where [`KernelLimits`] gives that.
    pub arguments: &'a [Argument<B>],
    pub geometry: &'a Geometry,
    /// Scratch memory and the local arguments after it, for each group.
    pub local_bytes: usize,
    /// The groups must run together, and [`Kernel::max_cooperative_groups`] said that they can.
    pub cooperative: bool,
    /// Groups in each cluster, x first.
    pub cluster: Option<[u32; 3]>,
}

/// The index space of a launch, x first and padded to three dimensions. It is within the limits of the
/// device and the kernel, and `offset + global` does not wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: [usize; 3],
    /// `global / local`, with no remainder.
    pub groups: [usize; 3],
    /// Nobody asked for `local`, and the device has [`Features::DRIVER_PICKS_GROUP_SIZE`].
    pub driver_may_pick: bool,
}

pub enum Argument<B: Backend> {
    /// The bytes need not be aligned.
    Value(SmallVec<[u8; 24]>),
    /// USM, a buffer over USM, or null.
    Pointer(Address),
    /// `offset` places it in one block of [`Launch::local_bytes`], aligned and without overlap.
    Local {
        size: usize,
        offset: usize,
    },
    Buffer(Arc<B::Buffer>),
    Image(Arc<B::Image>),
    Sampler(Arc<B::Sampler>),
}

impl<B: Backend> Clone for Argument<B> {
    fn clone(&self) -> Self {
        match self {
            Self::Value(bytes) => Self::Value(bytes.clone()),
            Self::Pointer(address) => Self::Pointer(*address),
            &Self::Local { size, offset } => Self::Local { size, offset },
            Self::Buffer(buffer) => Self::Buffer(buffer.clone()),
            Self::Image(image) => Self::Image(image.clone()),
            Self::Sampler(sampler) => Self::Sampler(sampler.clone()),
        }
    }
}
