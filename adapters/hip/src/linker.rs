//! Links relocatable code with ROCm's code object manager, as the runtime loads only finished code.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::LazyLock;

use ferrule_kit::abi::*;
use ferrule_kit::{Result, ensure, error, host_vector};

use crate::binary::TRIPLE;
use crate::rocm::open_library;

const SONAMES: [&CStr; 2] = [c"libamd_comgr.so.3", c"libamd_comgr.so.2"];
/// Kinds of data.
const LOG: u32 = 5;
const RELOCATABLE: u32 = 7;
const EXECUTABLE: u32 = 8;

ferrule_kit::support::driver_table! {
    struct Manager {
        required {
            fn version(major: *mut usize, minor: *mut usize) -> () = "amd_comgr_get_version";
            fn create_data(kind: u32, data: *mut u64) -> i32 = "amd_comgr_create_data";
            fn release_data(data: u64) -> i32 = "amd_comgr_release_data";
            fn set_bytes(data: u64, size: usize, bytes: *const u8) -> i32 = "amd_comgr_set_data";
            fn set_name(data: u64, name: *const c_char) -> i32 = "amd_comgr_set_data_name";
            fn get_bytes(data: u64, size: *mut usize, bytes: *mut u8) -> i32 = "amd_comgr_get_data";
            fn create_set(set: *mut u64) -> i32 = "amd_comgr_create_data_set";
            fn destroy_set(set: u64) -> i32 = "amd_comgr_destroy_data_set";
            fn add(set: u64, data: u64) -> i32 = "amd_comgr_data_set_add";
            fn find(set: u64, kind: u32, index: usize, data: *mut u64) -> i32 = "amd_comgr_action_data_get_data";
            fn create_action(action: *mut u64) -> i32 = "amd_comgr_create_action_info";
            fn destroy_action(action: u64) -> i32 = "amd_comgr_destroy_action_info";
            fn set_target(action: u64, name: *const c_char) -> i32 = "amd_comgr_action_info_set_isa_name";
            fn set_logging(action: u64, logging: bool) -> i32 = "amd_comgr_action_info_set_logging";
            fn act(kind: u32, action: u64, input: u64, output: u64) -> i32 = "amd_comgr_do_action";
        }
        optional {}
    }
}

static MANAGER: LazyLock<std::result::Result<Manager, String>> =
    // SAFETY: the table describes that library.
    LazyLock::new(|| unsafe { Manager::load(open_library(SONAMES)?) });

/// A handle, and the function that releases it.
struct Owned(u64, unsafe extern "C" fn(u64) -> i32);

impl Owned {
    fn new(release: unsafe extern "C" fn(u64) -> i32, create: impl FnOnce(*mut u64) -> i32) -> Result<Self> {
        let mut handle = 0;
        check(create(&raw mut handle)).map(|()| Self(handle, release))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and of the function's kind.
        unsafe { self.1(self.0) };
    }
}

fn check(status: i32) -> Result {
    ensure!(status == 0, UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "ROCm's linker failed with status {status}");
    Ok(())
}

/// One code object for the `device` architecture, from `objects` whose headers stay within them.
pub fn link(objects: &[&[u8]], device: &str, log: &mut String) -> Result<Vec<u8>> {
    let manager = MANAGER.as_ref().map_err(|why| {
        error!(UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, "relocatable code needs ROCm's linker, and {why}")
    })?;
    let text = |text: String| CString::new(text).unwrap_or_default();
    // SAFETY: each handle lives while its `Owned` does, and the library copies the bytes and names that it is given.
    unsafe {
        let new_set = || Owned::new(manager.destroy_set, |set| (manager.create_set)(set));
        let (input, output) = (new_set()?, new_set()?);
        for (index, object) in objects.iter().enumerate() {
            let data = Owned::new(manager.release_data, |data| (manager.create_data)(RELOCATABLE, data))?;
            check((manager.set_bytes)(data.0, object.len(), object.as_ptr()))?;
            check((manager.set_name)(data.0, text(format!("object{index}.o")).as_ptr()))?;
            check((manager.add)(input.0, data.0))?;
        }
        let action = Owned::new(manager.destroy_action, |action| (manager.create_action)(action))?;
        check((manager.set_target)(action.0, text(format!("{TRIPLE}{device}")).as_ptr()))?;
        check((manager.set_logging)(action.0, true))?;

        // Version 3 dropped two actions, and so renumbered "link relocatable to executable".
        let mut major = 0;
        (manager.version)(&mut major, &mut 0);
        let status = (manager.act)(if major < 3 { 9 } else { 7 }, action.0, input.0, output.0);

        let read = |kind| -> Result<Vec<u8>> {
            let data = Owned::new(manager.release_data, |data| (manager.find)(output.0, kind, 0, data))?;
            let mut size = 0;
            check((manager.get_bytes)(data.0, &mut size, null_mut()))?;
            let mut bytes = host_vector(size)?;
            check((manager.get_bytes)(data.0, &mut size, bytes.as_mut_ptr())).map(|()| bytes)
        };
        log.push_str(&String::from_utf8_lossy(&read(LOG).unwrap_or_default()));
        check(status).and_then(|()| read(EXECUTABLE))
    }
}
