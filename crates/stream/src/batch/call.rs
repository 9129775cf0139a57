//! A driver call that has not been made yet, with all that it needs.

use std::ffi::c_void;
use std::iter::successors;
use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::LateError;
use smallvec::SmallVec;

use crate::api::RawFunction;
use crate::lazy_event::{self, LazyEvent};
use crate::stream::Stream;
use crate::vendor::RawLaunch;

pub struct Call {
    pub stream: Arc<Stream>,
    /// Where a failure goes, since the caller has been told of success.
    pub late_error: LateError,
    pub action: Action,
}

pub enum Action {
    Launch(HeldLaunch),
    /// Makes the stream wait for an event, which is recorded by then.
    Wait(Arc<LazyEvent>),
    /// Records an event. `is_pooled` says that one of its references is the stream's pool.
    Record {
        event: Arc<LazyEvent>,
        is_pooled: bool,
    },
}

impl Call {
    /// Whether it records an event that has been released meanwhile.
    pub fn is_needless(&self) -> bool {
        matches!(&self.action, Action::Record { event, is_pooled }
            if Arc::strong_count(event) == 1 + usize::from(*is_pooled))
    }

    pub fn as_launch(&self) -> Option<&HeldLaunch> {
        if let Action::Launch(launch) = &self.action { Some(launch) } else { None }
    }

    pub fn into_values(self) -> Option<Values> {
        if let Action::Launch(launch) = self.action { Some(launch.values) } else { None }
    }

    /// Makes the call. After a failure it waits for the device if that makes up for it, and otherwise notes it.
    pub fn make(&self) {
        let Err(error) = self.stream.gpu.enter().and_then(|_| self.action.make(&self.stream)) else { return };
        if !self.keep_order_by_waiting() {
            self.late_error.note(error);
        }
    }

    /// Later calls have been accepted already, and count on a wait or a record. A wait on the host serves them too.
    #[cold]
    fn keep_order_by_waiting(&self) -> bool {
        let entered = self.stream.gpu.enter();
        match &self.action {
            Action::Launch(_) => false,
            Action::Wait(event) => entered.and_then(|_| event.wait()).is_ok(),
            Action::Record { event, .. } => {
                let finished = entered.and_then(|_| lazy_event::finish(&self.stream));
                event.forgo();
                finished.is_ok()
            }
        }
    }
}

impl Action {
    /// The stream's device must be current.
    #[inline(always)]
    pub fn make(&self, stream: &Stream) -> Result {
        match self {
            // SAFETY: a held launch has all its parameters.
            Self::Launch(launch) => launch.with_raw(|raw| unsafe { stream.launch(raw) }),
            // SAFETY: the lazy event keeps its driver event.
            Self::Wait(event) => event.get().map_or(Ok(()), |raw| unsafe { stream.wait_for(raw) }),
            Self::Record { event, .. } => event.record(stream),
        }
    }
}

/// What the driver judges when it takes a launch, apart from the limits that the kit has checked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub function: RawFunction,
    local: [u32; 3],
    local_bytes: u32,
}

impl Shape {
    #[inline]
    pub fn of(&RawLaunch { function, local, local_bytes, .. }: &RawLaunch) -> Self {
        Self { function, local, local_bytes }
    }
}

/// The room for a launch's parameters. A batch hands it back for reuse, since memory that one thread allocates and
/// another frees slows all of the first one's allocations, libsycl's too.
pub type Values = Vec<u64>;

/// A plain launch that owns its parameters.
pub struct HeldLaunch {
    pub shape: Shape,
    groups: [u32; 3],
    /// For each parameter, how many words its value takes, and then those words.
    values: Values,
}

impl HeldLaunch {
    /// # Safety
    /// The launch must have one parameter for each of `sizes`, with a value of at least that many bytes.
    #[inline]
    pub unsafe fn copy(
        launch: &RawLaunch,
        sizes: impl Iterator<Item = usize> + Clone,
        mut values: Values,
    ) -> Self {
        let words_for = |size: usize| size.div_ceil(size_of::<u64>());
        values.resize(sizes.clone().map(|size| 1 + words_for(size)).sum(), 0);
        let mut rest = values.as_mut_slice();
        for (index, size) in sizes.enumerate() {
            let own;
            (own, rest) = rest.split_at_mut(1 + words_for(size));
            own[0] = words_for(size) as u64;
            // SAFETY: the caller vouches for the source, and the destination has that many bytes.
            unsafe {
                let value = launch.parameters.add(index).read().cast::<u8>();
                value.copy_to_nonoverlapping(own[1..].as_mut_ptr().cast(), size);
            }
        }
        Self { shape: Shape::of(launch), groups: launch.groups, values }
    }

    pub fn with_raw<T>(&self, issue: impl FnOnce(&RawLaunch) -> T) -> T {
        let (Shape { function, local, local_bytes }, groups, values) =
            (self.shape, self.groups, &self.values);
        let rests =
            successors(Some(values.as_slice()), |rest: &&[u64]| Some(&rest[1 + *rest.first()? as usize..]));
        let mut parameters: SmallVec<[*mut c_void; 64]> =
            rests.filter_map(|rest| Some(rest.get(1..)?.as_ptr().cast_mut().cast::<c_void>())).collect();
        let parameters = parameters.as_mut_ptr();
        issue(&RawLaunch {
            function,
            groups,
            local,
            local_bytes,
            cooperative: false,
            cluster: None,
            parameters,
        })
    }
}
