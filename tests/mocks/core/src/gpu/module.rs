//! Loaded images and their functions. Each vendor's mock reads its own image format.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

use super::memory::Kind;
use super::{Call, Error, Handle, Result, Shape, Vendor};

/// As many bytes as an allocator overwrites in a block that is freed.
pub const IMAGE_START: usize = 16;

/// What the real image says about itself.
#[derive(Default)]
pub struct Image {
    pub entries: Vec<Entry>,
    /// Each variable's symbol and size.
    pub globals: Vec<(String, usize)>,
}

#[derive(Default)]
pub struct Entry {
    pub name: CString,
    /// Where each parameter that the caller sets lies among the arguments.
    pub parameters: Vec<Range<usize>>,
    pub static_shared: u32,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    /// Without code of its own, a kernel runs as the host kernel of the same name.
    pub code: Option<Arc<dyn HostCode>>,
}

/// A kernel that the mock compiler has built for the host.
pub trait HostCode: Send + Sync {
    fn run(&self, geometry: Geometry, arguments: &[Vec<u8>]) -> Result;
}

#[derive(Clone, Copy, Default)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub cooperative: bool,
    pub cluster: Option<[u32; 3]>,
}

pub(super) type Globals = Arc<BTreeMap<String, (usize, usize)>>;

pub(super) struct Module {
    functions: Vec<Handle>,
    pub globals: Globals,
    /// The address of a borrowed image, and the bytes that it started with.
    borrowed: Option<(usize, [u8; IMAGE_START])>,
}

pub struct Function {
    pub entry: Arc<Entry>,
    pub module: Handle,
    pub device: usize,
    pub max_dynamic_shared: u32,
    pub any_cluster_size: bool,
}

impl Entry {
    pub fn max_threads(&self, shape: &Shape) -> u32 {
        let most = (Shape::REGISTERS_PER_BLOCK / shape.registers / shape.warp * shape.warp)
            .min(Shape::THREADS_PER_BLOCK);
        let declared = self.required_block.map(|block| block.iter().product()).or(self.max_threads);
        declared.map_or(most, |threads: u32| threads.min(most))
    }
}

impl Call {
    /// NVIDIA's driver first waits for the device.
    pub fn load_module(&mut self, image: Image) -> Result<Handle> {
        let device = self.current()?;
        if self.shape.vendor == Vendor::Nvidia {
            self.drain(device);
        }
        let mut globals = BTreeMap::new();
        for (name, size) in image.globals {
            let address = self.allocate(Kind::Internal, size).inspect_err(|_| self.free_globals(&globals))?;
            // SAFETY: allocating has opened device memory, and this range is new.
            unsafe { std::ptr::write_bytes(address as *mut u8, 0, size) };
            globals.insert(name, (address, size));
        }
        let module =
            self.modules.insert(Module { functions: Vec::new(), globals: Arc::new(globals), borrowed: None });
        for entry in image.entries {
            let max_dynamic_shared = self.shape.shared_per_block.saturating_sub(entry.static_shared);
            let function = Function {
                entry: Arc::new(entry),
                module,
                device,
                max_dynamic_shared,
                any_cluster_size: false,
            };
            let function = self.functions.insert(function);
            self.modules.get_mut(module)?.functions.push(function);
        }
        Ok(module)
    }

    /// ROCm does not copy an image, so the caller must keep it for as long as the module.
    pub fn borrow_image(&mut self, module: Handle, image: &[u8]) -> Result {
        let borrowed = image.first_chunk().map(|&start| (image.as_ptr().expose_provenance(), start));
        self.modules.get_mut(module).map(|module| module.borrowed = borrowed)
    }

    fn free_globals(&mut self, globals: &BTreeMap<String, (usize, usize)>) {
        globals.values().for_each(|&(address, _)| _ = self.free(address, &[Kind::Internal]));
    }

    /// Like the real drivers, this waits for the module's kernels.
    pub fn unload_module(&mut self, module: Handle) -> Result {
        let context = self.context()?;
        let mut device = self.context_device(context)?;
        if let Some(&function) = self.modules.get(module)?.functions.first() {
            device = self.functions.get(function)?.device;
        }
        self.drain(device);
        let Module { functions, globals, borrowed } = self.modules.remove(module)?;
        // SAFETY: the caller must have kept the image. If not, the real runtime may read freed memory too.
        if borrowed.is_some_and(|(address, start)| unsafe { *(address as *const [u8; IMAGE_START]) } != start)
        {
            self.violation(Error::INVALID_IMAGE, "the image was freed before its module");
        }
        functions.into_iter().try_for_each(|function| self.functions.remove(function).map(drop))?;
        self.free_globals(&globals);
        self.healthy(device)
    }

    pub fn functions_of(&self, module: Handle) -> Result<&[Handle]> {
        Ok(&self.modules.get(module)?.functions)
    }

    pub fn find_function(&self, module: Handle, name: &CStr) -> Result<Handle> {
        let named =
            |function: &Handle| self.function(*function).is_ok_and(|function| *function.entry.name == *name);
        self.functions_of(module)?.iter().copied().find(named).ok_or(Error::NOT_FOUND)
    }

    /// Its address and size.
    pub fn find_global(&self, module: Handle, name: &CStr) -> Result<(usize, usize)> {
        self.modules.get(module)?.globals.get(&*name.to_string_lossy()).copied().ok_or(Error::NOT_FOUND)
    }

    pub fn function(&self, function: Handle) -> Result<&Function> {
        self.functions.get(function)
    }

    pub fn check_current_for(&mut self, function: Handle) -> Result {
        if self.current()? == self.function(function)?.device {
            return Ok(());
        }
        Err(self.violation(Error::INVALID_HANDLE, "the function is not of the current device"))
    }

    /// Both vendors number a function's attributes alike.
    pub fn function_attribute(&self, function: Handle, attribute: i32) -> Result<u32> {
        let Function { entry, max_dynamic_shared, .. } = self.function(function)?;
        match attribute {
            0 => Ok(entry.max_threads(self.shape)),
            1 => Ok(entry.static_shared),
            2 | 3 | 7 | 9 => Ok(0),
            4 => Ok(self.shape.registers),
            5 | 6 => Ok(90),
            8 => Ok(*max_dynamic_shared),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    pub fn set_function_attribute(&mut self, function: Handle, attribute: i32, value: i32) -> Result {
        let most = self.shape.shared_opt_in;
        let function = self.functions.get_mut(function)?;
        match (attribute, value) {
            (8, 0..) if value as u32 + function.entry.static_shared <= most => {
                function.max_dynamic_shared = value as u32
            }
            (9, -1..=100) => {}
            (14, _) => function.any_cluster_size = value != 0,
            _ => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }

    /// How many blocks one multiprocessor holds at once.
    pub fn occupancy(&self, function: Handle, threads: u32, dynamic_shared: usize) -> Result<u32> {
        let (function, shape) = (self.function(function)?, self.shape);
        Error::INVALID_VALUE.unless(threads > 0)?;
        if threads > Shape::THREADS_PER_BLOCK || dynamic_shared > function.max_dynamic_shared as usize {
            return Ok(0);
        }
        let shared = function.entry.static_shared + dynamic_shared as u32 + shape.shared_reserved;
        let by_memory = shape.shared_per_unit / shared.next_multiple_of(128).max(1);
        let by_threads = Shape::THREADS_PER_UNIT / threads.next_multiple_of(shape.warp);
        Ok(shape.blocks_per_unit.min(by_memory).min(by_threads))
    }
}
