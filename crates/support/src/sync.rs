//! Ferrule's locks, and the one order in which a thread may take them.
//!
//! Every [`Mutex`] has a rank from the list in [`rank`]. A thread may wait for a lock only while all the
//! locks that it holds come earlier in that list, so no two threads can wait for each other. Debug builds
//! check this and panic. In release builds these are `parking_lot`'s locks and nothing more.

use std::cell::Cell;
use std::marker::PhantomData;

use parking_lot::lock_api::{self, GuardNoSend, RawMutex};

pub type Mutex<T, R = rank::Leaf> = lock_api::Mutex<RankedLock<R>, T>;
pub type MutexGuard<'a, T, R = rank::Leaf> = lock_api::MutexGuard<'a, RankedLock<R>, T>;
pub type ReentrantMutex<T, R> = lock_api::ReentrantMutex<RankedLock<R>, parking_lot::RawThreadId, T>;
pub type ReentrantMutexGuard<'a, T, R> =
    lock_api::ReentrantMutexGuard<'a, RankedLock<R>, parking_lot::RawThreadId, T>;

/// A place in the lock order.
pub trait Rank {
    const POSITION: usize;
}

macro_rules! ranks {
    ($($(#[$doc:meta])+ $name:ident,)+) => {
        enum Position { $($name),+ }
        const NAMES: &[&str] = &[$(stringify!($name)),+];

        /// The lock order, outermost first.
        pub mod rank {
            $(
                $(#[$doc])+
                pub enum $name {}

                impl super::Rank for $name {
                    const POSITION: usize = super::Position::$name as usize;
                }
            )+
        }
    };
}

ranks! {
    /// Held while the loader is initialized or torn down.
    LoaderSession,
    /// Held while the loader makes a device's shared context.
    SharedContext,
    /// Held while event callbacks run. They may call any entry point.
    CallbackDelivery,
    /// Held while retired objects are destroyed. Nobody ever waits for it.
    Collection,
    /// A command buffer's commands.
    Recording,
    /// The graph behind a command buffer's native handle.
    ForeignGraph,
    /// The arguments of a kernel. They stay locked for the whole launch.
    Arguments,
    /// A buffer's mappings.
    Mappings,
    /// Held from when a command claims a buffer that has sub-buffers until the command is submitted.
    SubBufferTurn,
    /// Which devices have the current contents of a buffer or an image.
    Residency,
    /// A context's default pools.
    DevicePools,
    /// A context's bindless images.
    Bindless,
    /// What has been built of a program.
    Builds,
    /// Event callbacks that are not due yet.
    PendingCallbacks,
    /// A device's sub-devices.
    SubDevices,
    /// Driver objects that are made on first use, one for each device.
    PerDevice,
    /// Held while a context's surplus memory goes back to the driver.
    Release,
    /// A context's USM allocations.
    Heap,
    /// Objects that wait for earlier work before they are destroyed.
    Retired,
    /// The marker that tells how far a queue has come.
    QueueProbe,
    /// A context's list of the queues that may have work.
    Queues,
    /// The driver's events behind an event of several commands.
    EventRange,
    /// A backend's queue.
    BackendQueue,
    /// A backend's graph.
    BackendGraph,
    /// One stream or command list of a backend's queue.
    Stream,
    /// Held while the calls of a batch are made. A flush tries it again and again, which no rank check sees.
    BatchIssuer,
    /// A backend's kernel, while its arguments are set and it is launched.
    BackendKernel,
    /// Driver objects that a backend keeps for reuse.
    BackendCache,
    /// The relation between a device's clock and the host's.
    DeviceClock,
    /// A backend's event.
    BackendEvent,
    /// What the tracing layer knows of a queue.
    QueueTrack,
    /// Any lock under which no other is taken. This is the default.
    Leaf,
}

thread_local! {
    /// How many locks of each rank this thread holds.
    static HELD: [Cell<u8>; NAMES.len()] = const { [const { Cell::new(0) }; NAMES.len()] };
}

/// The lock inside a [`Mutex`].
pub struct RankedLock<R>(parking_lot::RawMutex, PhantomData<fn() -> R>);

impl<R: Rank> RankedLock<R> {
    #[inline(always)]
    fn check_order() {
        if cfg!(debug_assertions) && !std::thread::panicking() {
            let held = HELD.with(|held| held.iter().rposition(|count| count.get() > 0));
            if let Some(held) = held.filter(|&held| held >= R::POSITION) {
                panic!("a {} lock was taken under a {} lock", NAMES[R::POSITION], NAMES[held]);
            }
        }
    }

    #[inline(always)]
    fn count(change: i8) {
        if cfg!(debug_assertions) {
            HELD.with(|held| held[R::POSITION].update(|count| count.wrapping_add_signed(change)));
        }
    }
}

// SAFETY: all locking is done by the lock inside.
unsafe impl<R: Rank> RawMutex for RankedLock<R> {
    const INIT: Self = Self(parking_lot::RawMutex::INIT, PhantomData);

    type GuardMarker = GuardNoSend;

    #[inline]
    fn lock(&self) {
        Self::check_order();
        self.0.lock();
        Self::count(1);
    }

    /// This never waits, so it is allowed in any order.
    #[inline]
    fn try_lock(&self) -> bool {
        let is_taken = self.0.try_lock();
        Self::count(is_taken.into());
        is_taken
    }

    #[inline]
    unsafe fn unlock(&self) {
        Self::count(-1);
        // SAFETY: the caller holds the lock.
        unsafe { self.0.unlock() }
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    static HEAP: Mutex<(), rank::Heap> = Mutex::new(());

    #[test]
    #[should_panic = "a Heap lock was taken under a Leaf lock"]
    fn a_lock_out_of_order_is_caught() {
        let leaf = Mutex::<()>::new(());
        drop((HEAP.lock(), leaf.lock()));
        let _leaf = leaf.lock();
        drop(HEAP.try_lock());
        drop(HEAP.lock());
    }
}
