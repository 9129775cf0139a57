//! Keeps libsycl supplied with aliases while libraries come and go.
//!
//! Each library calls `__sycl_register_lib` when it is loaded, and `__sycl_unregister_lib` when it is unloaded.
//! Both are redirected to this module, which passes every call on. Several adapters can do so, one after another.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem};

use ferrule_abi::{UR_DEVICE_BINARY_TARGET_AMDGCN, UR_DEVICE_BINARY_TARGET_NVPTX64};
use ferrule_support::sync::Mutex;

use super::alias::{Aliases, Plan, for_other_gpus};
use super::descriptor::{Descriptor, EXPORTS, Image};
use super::linking::{Aliased, with_imports};
use super::object::Object;

const REGISTER: &CStr = c"__sycl_register_lib";
const UNREGISTER: &CStr = c"__sycl_unregister_lib";

type Registrar = unsafe extern "C-unwind" fn(*const Descriptor);

/// The devices that the aliases are for.
pub struct Devices {
    /// What libsycl calls their native code.
    pub target: &'static CStr,
    pub count: usize,
    /// Whether each of them runs an image that is for `target`.
    pub suits: Box<dyn Fn(Image) -> Vec<bool> + Send + Sync>,
}

struct Registry {
    devices: Devices,
    register: Registrar,
    unregister: Registrar,
    has_demoted: AtomicBool,
    needs_alias: Vec<AtomicBool>,
    /// Never held during a call to libsycl, which calls the adapter under locks of its own.
    libraries: Mutex<Vec<Library>>,
    /// libsycl ignores an unregistration while the process exits. So these are freed only at the next load.
    retired: Mutex<Vec<Aliases>>,
}

struct Library {
    object: Object,
    spirv: Vec<Image>,
    exports: OnceCell<HashMap<&'static CStr, Image>>,
    aliases: Aliases,
}

static REGISTRY: OnceLock<Registry> = OnceLock::new();

/// Gives aliases to the libraries that are loaded, and to those that will be. Only the first call counts.
pub fn register_aliases(devices: Devices) -> io::Result<()> {
    let libsycl = Object::libsycl().ok_or(io::ErrorKind::NotFound)?;
    let (register_export, unregister_export) =
        libsycl.export(REGISTER).zip(libsycl.export(UNREGISTER)).ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: libsycl's two functions have this type.
    let [register, unregister] = [&register_export, &unregister_export]
        .map(|old| unsafe { mem::transmute::<usize, Registrar>(old.address) });
    let registry = REGISTRY.get_or_init(|| Registry {
        needs_alias: (0..devices.count).map(|_| AtomicBool::new(false)).collect(),
        devices,
        register,
        unregister,
        has_demoted: AtomicBool::new(false),
        libraries: Mutex::default(),
        retired: Mutex::default(),
    });
    let new_unregister = on_unregister as Registrar as usize;
    // A library that is loaded later binds to libsycl before any that Ferrule could add, and runs its constructors
    // at once, so nothing but libsycl's own symbol table reaches it.
    // SAFETY: each replacement calls the function that it replaces, and an adapter is never unloaded.
    unsafe {
        unregister_export.redirect(new_unregister)?;
        register_export.redirect(on_register as Registrar as usize)?;
        for object in Object::clients() {
            object.redirect_import(unregister_export.address, new_unregister)?;
            registry.adopt(object);
        }
    }
    Ok(())
}

/// The code that `bytes` stand for, if they are those of an alias.
pub fn aliased(bytes: &[u8]) -> Option<Result<Aliased, String>> {
    let libraries = REGISTRY.get()?.libraries.lock();
    let own = libraries.iter().find(|library| library.object.holds(bytes.as_ptr().addr(), bytes.len()))?;
    let image = *own.spirv.iter().find(|image| std::ptr::eq(image.stored(), bytes))?;
    let exporter =
        |name: &CStr| [own].into_iter().chain(&*libraries).find_map(|library| library.exporter(name));
    let images = with_imports(image, exporter);
    drop(libraries);
    Some(Aliased::new(&images))
}

/// Whether this device, counted as in [`Devices`], should take a demoted native image before an alias.
/// libsycl offers such an image under the target `<unknown>`.
pub fn takes_demoted(device: usize) -> bool {
    REGISTRY.get().is_some_and(|registry| {
        registry.has_demoted.load(Relaxed)
            && registry.needs_alias.get(device).is_some_and(|needs| !needs.load(Relaxed))
    })
}

/// The other name that libsycl accepts for a backend's images.
fn demoted_target(target: &CStr) -> Option<&'static CStr> {
    let names = [
        (UR_DEVICE_BINARY_TARGET_NVPTX64, c"llvm_nvptx64"),
        (UR_DEVICE_BINARY_TARGET_AMDGCN, c"llvm_amdgcn"),
    ];
    names.into_iter().find(|(usual, _)| *usual == target).map(|(_, other)| other)
}

/// Changes an image's target. If that fails, libsycl may pick the image, and its build will say why it does not suit.
fn rename(object: &Object, image: Image, target: &'static CStr) {
    // SAFETY: the field is a pointer to a name, and an adapter's constants are never unloaded.
    _ = unsafe { object.write(image.target_field(), target.as_ptr().expose_provenance()) };
}

impl Library {
    fn exporter(&self, name: &CStr) -> Option<Image> {
        let exports = self.exports.get_or_init(|| {
            // Of two definitions, the earlier is inserted last and stays.
            let images = self.spirv.iter().rev();
            images
                .flat_map(|&image| image.properties(EXPORTS).iter().map(move |name| (name.name(), image)))
                .collect()
        });
        exports.get(name).copied()
    }
}

impl Registry {
    /// Takes all of an object's descriptors at once, since its native images and its SPIR-V are in different ones.
    fn adopt(&self, object: Object) {
        let Devices { target, count, suits } = &self.devices;
        let lists = object.images();
        let mut images = lists.concat();
        // Such an object would never say that it is being unloaded.
        if images.is_empty() {
            return;
        }
        // For a kernel bundle, libsycl would build the image of every architecture. It skips an unknown target.
        for_other_gpus(&images, target, suits)
            .into_iter()
            .for_each(|image| rename(&object, image, c"another GPU"));
        let plan = Plan::new(&images, target, *count, suits);
        let mut aliases = Aliases::default();
        lists.iter().for_each(|images| aliases.add(images, target, &plan));
        self.demote(&object, &plan);

        let descriptors = aliases.descriptors.clone();
        images.retain(|image| image.is_spirv());
        {
            let mut libraries = self.libraries.lock();
            if libraries.iter().any(|library| library.object == object) {
                return;
            }
            libraries.push(Library { object, spirv: images, exports: OnceCell::new(), aliases });
        }
        // SAFETY: each is a whole descriptor, and stays until it is unregistered.
        descriptors.into_iter().for_each(|descriptor| unsafe { (self.register)(descriptor) });
    }

    fn demote(&self, object: &Object, plan: &Plan) {
        let Some(name) = demoted_target(self.devices.target).filter(|_| !plan.demoted.is_empty()) else {
            return;
        };
        for (flag, &needs) in self.needs_alias.iter().zip(&plan.needs_alias) {
            flag.fetch_or(needs, Relaxed);
        }
        self.has_demoted.store(true, Relaxed);
        plan.demoted.iter().for_each(|&image| rename(object, image, name));
    }

    fn position(libraries: &[Library], descriptor: *const Descriptor) -> Option<usize> {
        libraries.iter().position(|library| library.object.holds(descriptor.addr(), 1))
    }
}

/// # Safety
/// The argument must be as `__sycl_register_lib` requires.
unsafe extern "C-unwind" fn on_register(descriptor: *const Descriptor) {
    let Some(registry) = REGISTRY.get() else { return };
    let is_known = Registry::position(&registry.libraries.lock(), descriptor).is_some();
    if let Some(object) = (!is_known).then(|| Object::containing(descriptor.addr())).flatten() {
        registry.retired.lock().clear();
        registry.adopt(object);
    }
    // SAFETY: the caller's argument, unchanged.
    unsafe { (registry.register)(descriptor) }
}

/// # Safety
/// The argument must be as `__sycl_unregister_lib` requires.
unsafe extern "C-unwind" fn on_unregister(descriptor: *const Descriptor) {
    let Some(registry) = REGISTRY.get() else { return };
    let mut libraries = registry.libraries.lock();
    let leaving = Registry::position(&libraries, descriptor).map(|index| libraries.remove(index).aliases);
    drop(libraries);
    if let Some(aliases) = leaving {
        // SAFETY: each was registered, and its library is still there.
        aliases.descriptors.iter().for_each(|&alias| unsafe { (registry.unregister)(alias) });
        registry.retired.lock().push(aliases);
    }
    // SAFETY: the caller's argument, unchanged.
    unsafe { (registry.unregister)(descriptor) }
}
