//! Bindless images. C knows their memory and their handles as plain numbers, so a context keeps them.

use std::collections::HashMap;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use super::device::DeviceRef;
use super::timeline::{Retiring, Timeline};
use crate::backend::{Backend, Image as _, ImageDesc, ImageHandle};
use crate::{Result, ensure, error};

pub struct BindlessMemory<B: Backend> {
    pub raw: Retiring<B, B::Image>,
    pub desc: ImageDesc,
    /// For a mipmap's level: the mipmap, and which level.
    level_of: Option<(Arc<BindlessMemory<B>>, u32)>,
}

impl<B: Backend> BindlessMemory<B> {
    fn is_level_of(&self, mipmap: &Arc<Self>) -> Option<u32> {
        self.level_of.as_ref().filter(|(parent, _)| Arc::ptr_eq(parent, mipmap)).map(|(_, level)| *level)
    }
}

struct OpenHandle<B: Backend> {
    _raw: Retiring<B, Box<dyn ImageHandle>>,
    _memory: Option<Arc<BindlessMemory<B>>>,
}

/// The device, the value and whether the handle samples: a driver may number those kinds apart.
type HandleKey = (usize, usize, bool);

pub struct Bindless<B: Backend> {
    handles: Mutex<HashMap<HandleKey, OpenHandle<B>>, rank::Bindless>,
    /// By address, which no USM can share.
    memories: Mutex<HashMap<usize, Arc<BindlessMemory<B>>>, rank::Bindless>,
}

impl<B: Backend> Default for Bindless<B> {
    fn default() -> Self {
        Self { handles: Mutex::default(), memories: Mutex::default() }
    }
}

impl<B: Backend> Bindless<B> {
    /// Keeps new image memory, and gives its number.
    pub fn add(&self, raw: Retiring<B, B::Image>, desc: ImageDesc) -> usize {
        self.insert(BindlessMemory { raw, desc, level_of: None })
    }

    fn insert(&self, memory: BindlessMemory<B>) -> usize {
        let memory = Arc::new(memory);
        let key = Arc::as_ptr(&memory).addr();
        self.memories.lock().insert(key, memory);
        key
    }

    /// The image memory with this number. Any other number is an address.
    pub fn find(&self, key: usize) -> Option<Arc<BindlessMemory<B>>> {
        self.memories.lock().get(&key).cloned()
    }

    pub fn get(&self, key: usize) -> Result<Arc<BindlessMemory<B>>> {
        self.find(key).ok_or_else(|| {
            error!(UR_RESULT_ERROR_INVALID_VALUE, "{key:#x} is not image memory of this context")
        })
    }

    /// A level, which lives as long as its mipmap.
    pub fn mip_level(&self, timeline: &Arc<Timeline<B>>, key: usize, level: u32) -> Result<usize> {
        let mipmap = self.get(key)?;
        let levels = mipmap.desc.mip_levels;
        ensure!(level < levels, UR_RESULT_ERROR_INVALID_VALUE, "there is no level {level} among {levels}");
        if let Some((&known, _)) =
            self.memories.lock().iter().find(|(_, memory)| memory.is_level_of(&mipmap) == Some(level))
        {
            return Ok(known);
        }
        let extent = mipmap.desc.extent.map(|length| length.checked_shr(level).unwrap_or(0).max(1));
        let row_pitch = extent[0] * mipmap.desc.format.pixel_bytes();
        let desc =
            ImageDesc { extent, mip_levels: 1, row_pitch, slice_pitch: row_pitch * extent[1], ..mipmap.desc };
        let raw = Retiring::new(mipmap.raw.mip_level(level)?, timeline);
        Ok(self.insert(BindlessMemory { raw, desc, level_of: Some((mipmap, level)) }))
    }

    pub fn free(&self, key: usize) -> Result {
        let freed = self.get(key)?;
        self.memories.lock().retain(|&other, memory| other != key && memory.is_level_of(&freed).is_none());
        Ok(())
    }

    /// Keeps a new image handle and the memory behind it, and gives the handle's value.
    pub fn add_handle(
        &self,
        device: DeviceRef<B>,
        raw: Retiring<B, Box<dyn ImageHandle>>,
        memory: Option<Arc<BindlessMemory<B>>>,
        is_sampled: bool,
    ) -> usize {
        let value = raw.value();
        let open = OpenHandle { _raw: raw, _memory: memory };
        self.handles.lock().insert((device.as_raw().addr(), value, is_sampled), open);
        value
    }

    pub fn destroy_handle(&self, device: DeviceRef<B>, value: usize, is_sampled: bool) -> Result {
        let open = self.handles.lock().remove(&(device.as_raw().addr(), value, is_sampled));
        ensure!(
            open.is_some(),
            UR_RESULT_ERROR_INVALID_VALUE,
            "{value:#x} is not such an image handle on this device"
        );
        Ok(())
    }
}
