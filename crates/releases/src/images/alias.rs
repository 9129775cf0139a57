//! Decides which of a library's kernels get an alias, and writes the aliases.

use std::any::Any;
use std::collections::HashSet;
use std::ffi::CStr;

use super::descriptor::{
    DEAD_ARGUMENTS, Descriptor, FORMAT_NATIVE, Head, IMPORTS, Image, Property, PropertySet, Span, Tail,
    VIRTUAL_FUNCTIONS,
};

/// What a library's native images leave for its SPIR-V to do.
pub struct Plan {
    /// The kernels that have a suitable native image for every device, and so get no alias.
    native: HashSet<&'static CStr>,
    /// Native images that an alias must be able to beat. libsycl offers the adapter only the names of the
    /// targets, so these need another name.
    pub demoted: Vec<Image>,
    /// For each device, whether it lacks a suitable image for some kernel of those.
    pub needs_alias: Vec<bool>,
}

impl Plan {
    /// `suits` says, for each of the `devices`, whether it runs an image that is for `target`.
    pub fn new(images: &[Image], target: &CStr, devices: usize, suits: impl Fn(Image) -> Vec<bool>) -> Self {
        let mut natives: Vec<_> = images.iter().copied().filter(|image| image.target() == target).collect();
        let spirv = images.iter().filter(|image| !natives.is_empty() && image.is_spirv());
        let portable: HashSet<_> = spirv.flat_map(|image| image.kernels()).collect();
        natives.retain(|image| image.kernels().any(|kernel| portable.contains(kernel)));

        let mut covered = vec![HashSet::new(); devices];
        for &image in &natives {
            let suited = covered.iter_mut().zip(suits(image)).filter(|(_, suits)| *suits);
            suited.for_each(|(kernels, _)| kernels.extend(image.kernels()));
        }
        let (native, aliased): (HashSet<_>, _) =
            portable.into_iter().partition(|kernel| covered.iter().all(|kernels| kernels.contains(kernel)));
        natives.retain(|image| image.kernels().all(|kernel| aliased.contains(kernel)));
        let contested = || natives.iter().flat_map(|image| image.kernels());
        let needs_alias =
            covered.iter().map(|kernels| contested().any(|name| !kernels.contains(name))).collect();
        Self { native, demoted: natives, needs_alias }
    }

    fn needs(&self, kernel: &CStr) -> bool {
        !self.native.contains(kernel)
    }
}

/// The native images that suit no device, and whose kernels all have another that does.
pub fn for_other_gpus(images: &[Image], target: &CStr, suits: impl Fn(Image) -> Vec<bool>) -> Vec<Image> {
    let natives = || images.iter().copied().filter(|image| image.target() == target);
    let mut seen = HashSet::new();
    if natives().flat_map(Image::kernels).all(|kernel| seen.insert(kernel)) {
        return Vec::new();
    }
    let (suited, mut others): (Vec<_>, Vec<_>) = natives().partition(|&image| suits(image).contains(&true));
    let covered: HashSet<_> = suited.into_iter().flat_map(Image::kernels).collect();
    others.retain(|image| image.kernels().all(|kernel| covered.contains(kernel)));
    others
}

/// The aliases of one library. libsycl keeps pointers into them until they are unregistered.
#[derive(Default)]
pub struct Aliases {
    pub descriptors: Vec<*const Descriptor>,
    storage: Vec<Box<dyn Any>>,
}

// SAFETY: the pointers are to `storage` and to constant data, and nothing changes either.
unsafe impl Send for Aliases {}

impl Aliases {
    /// Adds a descriptor with aliases for those of one descriptor's `images` that need them.
    pub fn add(&mut self, images: &[Image], target: &'static CStr, plan: &Plan) {
        let needed =
            images.iter().filter(|image| image.is_spirv() && image.kernels().any(|name| plan.needs(name)));
        let (mut words, mut count) = (Vec::<usize>::new(), 0);
        for &image in needed {
            let (entries, property_sets) = (self.entries(image, plan), self.property_sets(image));
            let start = words.len();
            words.extend(image.words());
            count += 1;
            let alias = words[start..].as_mut_ptr_range();
            // SAFETY: the words are a copy of an image, which has a head and a tail that do not overlap.
            let (head, tail) =
                unsafe { (&mut *alias.start.cast::<Head>(), &mut *alias.end.cast::<Tail>().sub(1)) };
            (head.target, head.format) = (target.as_ptr(), FORMAT_NATIVE);
            tail.entries = entries.unwrap_or(tail.entries);
            tail.property_sets = property_sets.unwrap_or(tail.property_sets);
        }
        if count > 0 {
            let images = self.keep(words).as_ptr();
            let descriptor = self.keep(vec![Descriptor::new(images.cast(), count)]).as_ptr();
            self.descriptors.push(descriptor);
        }
    }

    fn keep<T: 'static>(&mut self, mut items: Vec<T>) -> &[T] {
        items.shrink_to_fit();
        self.storage.push(Box::new(items));
        self.storage.last().and_then(|items| items.downcast_ref::<Vec<T>>()).map_or(&[], Vec::as_slice)
    }

    /// The entries without the kernels that have native code, if there are any such.
    fn entries(&mut self, image: Image, plan: &Plan) -> Option<Span<usize>> {
        let kept = image.entries().filter(|entry| plan.needs(entry.name)).flat_map(|entry| entry.words);
        let is_changed = !plan.native.is_empty() && image.kernels().any(|kernel| !plan.needs(kernel));
        is_changed.then(|| Span::of(self.keep(kept.copied().collect())))
    }

    /// The alias's properties, if they differ from the image's.
    fn property_sets(&mut self, image: Image) -> Option<Span<PropertySet>> {
        // libsycl cannot link native images, and would link an alias into another backend's virtual functions.
        let is_hidden = |set: &PropertySet| [IMPORTS, VIRTUAL_FUNCTIONS].contains(&set.name());
        if !image.has_constants() && !image.property_sets().iter().any(is_hidden) {
            return None;
        }
        let mut sets: Vec<_> = image.property_sets().iter().filter(|set| !is_hidden(set)).copied().collect();
        for set in sets.iter_mut().filter(|set| set.name() == DEAD_ARGUMENTS && image.has_constants()) {
            let masks =
                image.properties(DEAD_ARGUMENTS).iter().map(|mask| self.with_last_argument(*mask)).collect();
            set.properties = Span::of(self.keep(masks));
        }
        Some(Span::of(self.keep(sets)))
    }

    /// A kernel's last argument is the buffer of specialization constants. SPIR-V has no use for it, so the
    /// compiler marks it dead. But it is the only way in which libsycl gives the constants to a native image.
    fn with_last_argument(&mut self, mut mask: Property) -> Property {
        if let Some((count @ 1.., bits)) = mask.array() {
            let mut bytes = [&count.to_le_bytes(), bits].concat();
            if let Some(byte) = bytes.get_mut(size_of::<usize>() + (count - 1) / 8) {
                *byte &= !(1 << ((count - 1) % 8));
            }
            mask.bytes = self.keep(bytes).as_ptr();
        }
        mask
    }
}
