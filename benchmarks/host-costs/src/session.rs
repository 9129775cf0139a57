//! A queue and a kernel on the one adapter that the loader is told to load.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, anyhow, ensure};
use ferrule_kit::abi::*;
use ferrule_kit::support::library::Library;

pub type Entry = unsafe extern "C" fn(*const *mut c_void, *const [usize; 3]);

macro_rules! load {
    ($(fn $name:ident $parameters:tt via $via:tt;)*) => {
        /// # Safety
        /// `loader` is a Unified Runtime loader.
        unsafe fn exports_of(loader: Library) -> ferrule_adapter_table_t {
            // SAFETY: each export has the type of its slot.
            unsafe { ferrule_adapter_table_t { $($name: loader.function(stringify!($name)),)* ..ferrule_adapter_table_t::EMPTY } }
        }
    };
}
adapter_entries!(load);

pub struct Session {
    ur: ferrule_adapter_table_t,
    device: ur_device_handle_t,
    context: ur_context_handle_t,
    queue: ur_queue_handle_t,
    kernel: ur_kernel_handle_t,
}

/// Makes a call whose arguments are this session's own handles and locals.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),*)) => {{
        // SAFETY: the handles are live and the pointers are to locals.
        let status = unsafe { $table.$name($($argument),*) };
        assert_eq!(status, Status::SUCCESS, stringify!($name));
    }};
}

impl Session {
    /// `entry` becomes a native CPU kernel with one pointer argument, which is `data`.
    ///
    /// # Safety
    /// `loader` must be Ferrule's loader, and `entry` must be safe to run on `data` while the session lives.
    pub unsafe fn open(loader: &str, entry: Entry, data: *mut c_void) -> Result<Self> {
        // SAFETY: this is Ferrule's loader, whose `urLoaderInit` has this type.
        let (ur, started) = unsafe {
            let loader = Library::open(&[loader]).map_err(|reason| anyhow!(reason))?;
            let init: unsafe extern "C" fn(u32, ur_loader_config_handle_t) -> Status =
                loader.function("urLoaderInit").context("no urLoaderInit")?;
            (exports_of(loader), init(0, null_mut()))
        };
        ensure!(started == Status::SUCCESS, "urLoaderInit gave {started:?}");
        let mut session =
            Self { ur, device: null_mut(), context: null_mut(), queue: null_mut(), kernel: null_mut() };
        let Self { device, context, queue, kernel, .. } = &mut session;
        let (mut adapter, mut platform, mut program) = (null_mut(), null_mut(), null_mut());
        call!(ur, urAdapterGet(1, &mut adapter, null_mut()));
        call!(ur, urPlatformGet(adapter, 1, &mut platform, null_mut()));
        call!(ur, urDeviceGet(platform, UR_DEVICE_TYPE_ALL.into(), 1, device, null_mut()));
        call!(ur, urContextCreate(1, device, null(), context));
        call!(ur, urQueueCreate(*context, *device, null(), queue));
        const NAME: &CStr = c"kernel";
        let table: [*const c_void; 4] =
            [NAME.as_ptr().cast(), entry as _, c"__nativecpu_end".as_ptr().cast(), null()];
        let (mut length, mut binary) = (size_of_val(&table), table.as_ptr().cast());
        call!(
            ur,
            urProgramCreateWithBinary(*context, 1, device, &mut length, &mut binary, null(), &mut program)
        );
        call!(ur, urProgramBuild(*context, program, null()));
        call!(ur, urKernelCreate(program, NAME.as_ptr(), kernel));
        call!(ur, urKernelSetArgPointer(*kernel, 0, null(), data));
        Ok(session)
    }

    pub fn retain(&self) {
        call!(self.ur, urQueueRetain(self.queue));
    }

    pub fn launch(&self, items: usize, group: usize, after: &[ur_event_handle_t]) -> ur_event_handle_t {
        let mut event = null_mut();
        call!(
            self.ur,
            urEnqueueKernelLaunch(
                self.queue,
                self.kernel,
                1,
                &0,
                &items,
                &group,
                0,
                null(),
                after.len() as u32,
                after.as_ptr(),
                &mut event
            )
        );
        event
    }

    pub fn release(&self, event: ur_event_handle_t) {
        call!(self.ur, urEventRelease(event));
    }

    pub fn finish(&self) {
        call!(self.ur, urQueueFinish(self.queue));
    }

    pub fn allocate(&self, size: usize) -> *mut c_void {
        let mut memory = null_mut();
        call!(self.ur, urUSMDeviceAlloc(self.context, self.device, null(), null_mut(), size, &mut memory));
        memory
    }

    pub fn free(&self, memory: *mut c_void) {
        call!(self.ur, urUSMFree(self.context, memory));
    }
}
