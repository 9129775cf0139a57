//! One adapter library, and the loader's side of the adapter contract.

use std::ffi::CStr;
use std::fs::File;
use std::mem::offset_of;
use std::path::Path;
use std::ptr;

use ferrule_abi::*;
use ferrule_support::library::Library;
use ferrule_support::sync::Mutex;
use ferrule_support::{BackendName, query};
use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSection, ReadCache};

use crate::table::{Table, table_of};

/// An adapter, with one reference to its handle.
pub struct Adapter {
    table: &'static Table,
    handle: ur_adapter_handle_t,
    pub backend: Raw<ur_backend_t>,
    /// Empty until the driver is started.
    pub platforms: Vec<ur_platform_handle_t>,
}

// SAFETY: the API lets any thread use any handle.
unsafe impl Send for Adapter {}
// SAFETY: as above.
unsafe impl Sync for Adapter {}

impl Adapter {
    /// Loads the library and asks it what it is, which starts no driver.
    pub fn open(file: &Path) -> Result<Self, String> {
        let name = FERRULE_GET_ADAPTER.to_string_lossy();
        let not_ours = || format!("{} is not a Ferrule adapter: it lacks {name}", file.display());
        if lacks_getter(file) {
            return Err(not_ours());
        }
        // SAFETY: the file is installed or named as an adapter, and the contract gives its getter's type.
        let getter = unsafe { Library::open_file(file)?.function::<ferrule_get_adapter_t>(&name) };
        let getter = getter.flatten().ok_or_else(not_ours)?;
        // SAFETY: it is an adapter's `ferruleGetAdapter`.
        let adapter = unsafe { attach(getter) }.and_then(Self::identify);
        adapter.map_err(|problem| format!("{}: {problem}", file.display()))
    }

    fn identify(table: &'static Table) -> Result<Self, String> {
        let mut handle = ptr::null_mut();
        // SAFETY: there is room for the one handle asked for.
        unsafe { table.urAdapterGet(1, &mut handle, ptr::null_mut()) }
            .into_result()
            .map_err(failed("urAdapterGet"))?;
        // SAFETY: the adapter has just made the handle.
        unsafe { check_handle(table, handle, "adapter") }?;
        let mut adapter = Self { table, handle, backend: Raw::default(), platforms: Vec::new() };
        // SAFETY: the handle is live, and `query` supplies the outputs.
        let backend = query::value(|size, out, size_out| unsafe {
            table.urAdapterGetInfo(handle, UR_ADAPTER_INFO_BACKEND.into(), size, out, size_out)
        });
        adapter.backend = backend.map_err(failed("urAdapterGetInfo"))?;
        Ok(adapter)
    }

    pub fn name(&self) -> Option<BackendName> {
        BackendName::from_abi(self.backend)
    }

    pub fn is_same_library(&self, other: &Self) -> bool {
        ptr::eq(self.table, other.table)
    }

    /// Starts the driver, and notes its platforms.
    pub fn start(&mut self) -> Result<(), String> {
        // SAFETY: the handle is live, and `query` supplies the outputs.
        let platforms =
            query::list(|n, out, count| unsafe { self.table.urPlatformGet(self.handle, n, out, count) });
        let platforms = platforms.map_err(|status| {
            let words = self.last_error().map(|words| format!(": {words}"));
            failed("urPlatformGet")(status) + &words.unwrap_or_default()
        })?;
        for &platform in &platforms {
            // SAFETY: the adapter has just made the handle.
            unsafe { check_handle(self.table, platform, "platform") }?;
        }
        self.platforms = platforms;
        Ok(())
    }

    /// What the adapter has to say about this thread's last call.
    pub fn last_error(&self) -> Option<String> {
        let (mut message, mut code) = (ptr::null(), 0);
        // SAFETY: the handle is live, and a message is a C string that lasts until the next call.
        let message = unsafe {
            self.table.urAdapterGetLastError(self.handle, &mut message, &mut code);
            (!message.is_null()).then(|| CStr::from_ptr(message))
        };
        message.filter(|message| !message.is_empty()).map(|message| message.to_string_lossy().into_owned())
    }

    /// The handle, with a new reference for the caller.
    pub fn retained(&self) -> ur_adapter_handle_t {
        // SAFETY: the handle is live. An adapter that keeps no count may leave the entry out.
        unsafe { self.table.urAdapterRetain(self.handle) };
        self.handle
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `urAdapterGet` gave.
        unsafe { self.table.urAdapterRelease(self.handle) };
    }
}

type Getter = unsafe extern "C" fn(u32, *const std::ffi::c_void, *mut *const Table) -> Status;

/// Gives the adapter its dispatch pointer, once for the process, since its handles outlive a tear-down.
///
/// # Safety
/// `getter` must keep the contract of `ferruleGetAdapter`.
unsafe fn attach(getter: Getter) -> Result<&'static Table, String> {
    const ENTRIES: usize = offset_of!(Table, urAdapterGet);
    static ATTACHED: Mutex<Vec<(Getter, &'static Table)>> = Mutex::new(Vec::new());

    let mut attached = ATTACHED.lock();
    if let Some(&(_, table)) = attached.iter().find(|(known, _)| ptr::fn_addr_eq(*known, getter)) {
        return Ok(table);
    }
    let (ours, mut theirs) = (Box::into_raw(Box::new(Table::EMPTY)), ptr::null());
    // SAFETY: the arguments are as the contract says.
    let status = unsafe { getter(FERRULE_ADAPTER_VERSION, ours.cast(), &mut theirs) };
    status.into_result().map_err(failed("ferruleGetAdapter"))?;
    if theirs.is_null() {
        return Err("ferruleGetAdapter gave no table".into());
    }
    // SAFETY: a table of any version starts with its version and size.
    let size = unsafe { (&raw const (*theirs).size).read() } as usize;
    if size < ENTRIES || !size.is_multiple_of(align_of::<Table>()) {
        return Err(format!("its table gives its size as {size} bytes, which no table has"));
    }
    // SAFETY: both tables have the entries that are copied. Those that an older adapter lacks stay null,
    // and those of a newer one are left behind. Ours is never freed, nor written again.
    let table = unsafe {
        let length = size.min(size_of::<Table>()) - ENTRIES;
        ours.cast::<u8>().add(ENTRIES).copy_from_nonoverlapping(theirs.cast::<u8>().add(ENTRIES), length);
        &*ours
    };
    attached.push((getter, table));
    Ok(table)
}

/// Whether the file's symbols show that it is not one of Ferrule's adapters. It must not be loaded to find
/// out: Intel's adapters have our file names and SONAMEs, so libsycl would mistake a loaded one for ours.
pub fn lacks_getter(file: &Path) -> bool {
    let wanted = FERRULE_GET_ADAPTER.to_bytes_with_nul();
    let has_getter = || {
        let file = ReadCache::new(File::open(file).ok()?);
        let library = ElfFile64::<NativeEndian, _>::parse(&file).ok()?;
        let names = library.section_by_name(".dynstr")?.data().ok()?;
        Some(names.windows(wanted.len()).any(|name| name == wanted))
    };
    file.is_file() && has_getter() == Some(false)
}

/// Refuses a handle that would cause a crash when the loader first dispatched through it.
///
/// # Safety
/// `handle` must be null, or point to at least one word.
unsafe fn check_handle<T>(table: &Table, handle: *mut T, kind: &str) -> Result<(), String> {
    // SAFETY: the caller's promise.
    if handle.is_null() || !ptr::eq(unsafe { table_of(handle) }, table) {
        return Err(format!("its {kind} handle does not start with the loader's dispatch pointer"));
    }
    Ok(())
}

fn failed(call: &str) -> impl Fn(Status) -> String {
    move |status| format!("{call} failed with {status:?}")
}
