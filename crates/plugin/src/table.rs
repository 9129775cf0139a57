//! A release's `ur_dditable_t`, filled with an adapter's functions.

use std::ffi::c_void;
use std::mem::offset_of;

use ferrule_abi::*;
use ferrule_releases::{Group, Release, Translation};

use crate::{device_info, session, translate};

pub struct ReleaseTable {
    pub release: &'static Release,
    groups: Vec<Group>,
    /// Never freed: the first word of every handle points here.
    slots: &'static [usize],
}

impl ReleaseTable {
    pub fn new(release: &'static Release, adapter: &ferrule_adapter_table_t) -> Self {
        let groups = release.groups();
        let functions = groups.iter().flat_map(|group| &group.functions);
        let slots = functions.map(|name| function(release, adapter, name).addr()).collect();
        Self { release, groups, slots: Vec::leak(slots) }
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.slots.as_ptr().cast()
    }

    /// The place of a group's first slot, and its slots.
    pub fn group(&self, name: &str) -> Option<(usize, &[usize])> {
        let group = self.groups.iter().find(|group| group.name == name)?;
        Some((group.start, &self.slots[group.start..][..group.functions.len()]))
    }
}

fn function(release: &Release, adapter: &ferrule_adapter_table_t, name: &str) -> *const () {
    let Some(translation) = release.translation(name) else {
        return session::function(name).unwrap_or_else(|| entry(adapter, name));
    };
    match translation {
        Translation::Renamed(name) => entry(adapter, name),
        Translation::Launch => translate::launch as _,
        Translation::LaunchWithArgs => translate::launch_with_args as _,
        Translation::SuggestedSizeWithArgs => translate::suggested_size_with_args as _,
        Translation::HostTask => translate::host_task as _,
        Translation::BuildWithFlags => translate::build as _,
        Translation::CompileWithFlags => translate::compile as _,
        Translation::LinkWithFlags => translate::link as _,
        Translation::ImageCopyWithTypes => translate::image_copy as _,
        Translation::DirectedPrefetch => translate::prefetch as _,
        Translation::AppendDirectedPrefetch => translate::append_prefetch as _,
        Translation::DeviceGetWithCustom => translate::device_get as _,
        Translation::IpcGet => translate::ipc_get as _,
        Translation::IpcPut => translate::ipc_put as _,
        Translation::IpcOpen => translate::ipc_open as _,
        Translation::RegisterWithProperties => translate::register as _,
        Translation::DeviceInfo => device_info::get as _,
    }
}

/// The adapter's entry of that name, which the loader will call with nothing in between.
fn entry(adapter: &ferrule_adapter_table_t, name: &str) -> *const () {
    let index = ferrule_releases::adapter_entries().position(|entry| entry == name);
    let first =
        std::ptr::from_ref(adapter).wrapping_byte_add(offset_of!(ferrule_adapter_table_t, urAdapterGet));
    // SAFETY: from its first entry on, the table is one nullable function pointer for each name.
    let entry = index.map(|index| unsafe { first.cast::<*const ()>().add(index).read() });
    entry.filter(|entry| !entry.is_null()).unwrap_or(unsupported as _)
}

/// Stands for a function with any parameters, since in C's convention the caller removes them.
extern "C" fn unsupported() -> Status {
    UR_RESULT_ERROR_UNSUPPORTED_FEATURE.into()
}
