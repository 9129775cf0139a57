//! A program made from SPIR-V. Building it only reads and links: a kernel is compiled when first needed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CStr;
use std::sync::Arc;

use ferrule_kit::abi::{
    UR_RESULT_ERROR_INVALID_BINARY, UR_RESULT_ERROR_INVALID_KERNEL_NAME, UR_RESULT_ERROR_INVALID_VALUE,
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, UR_RESULT_ERROR_UNKNOWN,
};
use ferrule_kit::backend::{Backend, Build, Input, SpirvCode, Stage};
use ferrule_kit::{Result, bail, ensure, error};
use ferrule_spirv::{BufferedConstant, FloatOptions, Global, Globals, Module, Options};
use once_cell::sync::OnceCell;
use serde::{Deserialize, Serialize};

use crate::kernel::{Kernel, refusal};

/// Starts a saved program. A change to [`Object`] needs a new last byte.
const MAGIC: &[u8] = b"\x89Ferrule SPIR-V\x01";

/// `K` is the backend's compiled kernel.
pub struct Program<K> {
    objects: Vec<Object>,
    module: Arc<Module>,
    /// Each kernel's place in `objects`, and what the backend has made of it.
    kernels: HashMap<String, (usize, OnceCell<K>)>,
    globals: Globals,
}

/// What one compile step was given. It is the same for every device.
#[derive(Clone, Serialize, Deserialize)]
struct Object {
    /// The first has the kernels, and the others have what it imports.
    modules: Vec<Vec<u8>>,
    constants: BTreeMap<u32, Vec<u8>>,
    /// The id, offset and size of each constant that is read from a buffer.
    constant_buffer: Vec<[u32; 3]>,
    constant_buffer_is_declared: bool,
    options: String,
}

impl Object {
    fn new<B: Backend>(code: &SpirvCode, build: &Build<B>) -> Self {
        Self {
            modules: code.modules.iter().map(|module| module.to_vec()).collect(),
            constants: build.constants.iter().map(|constant| (constant.id, constant.value.clone())).collect(),
            constant_buffer: (code.constant_buffer.iter())
                .map(|place| [place.id, place.offset, place.size])
                .collect(),
            constant_buffer_is_declared: code.constant_buffer_is_declared,
            options: String::new(),
        }
    }
}

/// Whether [`Program::binary`] made this image.
pub fn is_saved_program(image: &[u8]) -> bool {
    image.starts_with(MAGIC)
}

impl<K: Clone> Program<K> {
    /// Gives `None` for a build of native code. `translated` tells which of the backend's modules is ours.
    pub fn build<B: Backend>(
        build: &Build<B>,
        translated: impl Fn(&B::Module) -> Option<&Self>,
    ) -> Result<Option<Self>> {
        let mut objects = match build.input {
            Input::Spirv(code) => vec![Object::new(code, build)],
            Input::Binaries(&[image]) if let Some(saved) = image.strip_prefix(MAGIC) => {
                postcard::from_bytes(saved).map_err(|why| {
                    error!(UR_RESULT_ERROR_INVALID_BINARY, "the saved program is damaged: {why}")
                })?
            }
            Input::Objects(inputs) if inputs.iter().any(|input| translated(input).is_some()) => {
                let programs = inputs.iter().map(|input| translated(input)).collect::<Option<Vec<_>>>();
                let Some(programs) = programs else {
                    bail!(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "SPIR-V cannot be linked with native code")
                };
                programs.iter().flat_map(|program| program.objects.clone()).collect()
            }
            _ => return Ok(None),
        };
        for object in &mut objects {
            object.options.extend([" ", &build.options.to_string_lossy()]);
        }
        let program = Self::link(objects)?;
        // After a plain build, a missing import stops only the kernels that reach it.
        if matches!(build.input, Input::Objects(_)) && build.output == Stage::Executable {
            let missing: Vec<_> = program.module.imports().collect();
            ensure!(missing.is_empty(), UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "nothing defines {missing:?}");
        }
        Ok(Some(program))
    }

    fn link(objects: Vec<Object>) -> Result<Self> {
        let (mut modules, mut kernels, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
        // Objects may bring the same library, or one another. Each module counts once, and as its own object's.
        let owned = objects.iter().enumerate().map(|(index, object)| (index, object.modules.get(..1)));
        let imported = objects.iter().enumerate().map(|(index, object)| (index, object.modules.get(1..)));
        for (index, images) in owned.chain(imported) {
            for image in images.unwrap_or_default().iter().filter(|image| seen.insert(*image)) {
                let module = Module::parse_specialized(image, &objects[index].constants).map_err(refusal)?;
                for kernel in module.kernels() {
                    kernels.entry(kernel.name.clone()).or_insert((index, OnceCell::new()));
                }
                modules.push(module);
            }
        }
        let module = Module::link(modules).map_err(refusal)?;
        Ok(Self { globals: module.globals().map_err(refusal)?, module: Arc::new(module), kernels, objects })
    }

    /// Has `compile` make the kernel the first time. Threads wait for each other only over the same kernel.
    pub fn kernel(&self, name: &CStr, compile: impl FnOnce(Kernel) -> Result<K>) -> Result<K> {
        let known = name.to_str().ok().and_then(|name| self.module.kernel(name).zip(self.kernels.get(name)));
        let Some((description, (index, compiled))) = known else {
            bail!(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel {name:?}")
        };
        let make = || {
            let object = &self.objects[*index];
            let place = |&[id, offset, size]: &[u32; 3]| BufferedConstant { id, offset, size };
            let options = Options {
                float: FloatOptions::from_build_options(&object.options),
                constant_buffer: object.constant_buffer.iter().map(place).collect(),
                ..Options::default()
            };
            compile(Kernel::new(
                self.module.clone(),
                description,
                options,
                object.constant_buffer_is_declared,
            ))
        };
        compiled.get_or_try_init(make).cloned()
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.module.kernels().iter().map(|kernel| kernel.name.clone()).collect()
    }

    /// An image that builds into this program again. It holds SPIR-V, as compiled code is the cache's to keep.
    pub fn binary(&self) -> Result<Vec<u8>> {
        postcard::to_extend(&self.objects, MAGIC.to_vec())
            .map_err(|why| error!(UR_RESULT_ERROR_UNKNOWN, "the program cannot be saved: {why}"))
    }

    /// The block of memory that the program's kernels share. The backend allocates it.
    pub fn globals(&self) -> &Globals {
        &self.globals
    }

    /// The offset and size of a device global in that block.
    pub fn global(&self, name: &CStr) -> Result<(usize, usize)> {
        match self.globals.find(&name.to_string_lossy()) {
            Some(&Global { offset, size, .. }) => Ok((offset as usize, size as usize)),
            None => bail!(UR_RESULT_ERROR_INVALID_VALUE, "the program has no global variable {name:?}"),
        }
    }
}
