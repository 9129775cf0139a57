//! What libsycl does for SPIR-V and not for an alias: it finds the images that define what one imports.

use std::borrow::Cow;
use std::ffi::CStr;

use ferrule_spirv::BufferedConstant;

use super::descriptor::{DEAD_ARGUMENTS, IMPORTS, Image};

/// The code behind an alias.
pub struct Aliased {
    /// The first has the kernels, and the others have what it imports.
    pub modules: Vec<Cow<'static, [u8]>>,
    pub constant_buffer: Vec<BufferedConstant>,
    /// The compiler removed no dead argument, so the buffer is still each kernel's own last parameter.
    pub constant_buffer_is_declared: bool,
}

/// `image` and all that it needs. An import that nothing exports is left for the translator to name.
pub fn with_imports(image: Image, mut exporter: impl FnMut(&CStr) -> Option<Image>) -> Vec<Image> {
    let (mut images, mut done) = (vec![image], 0);
    while let Some(importer) = images.get(done) {
        for found in importer.properties(IMPORTS).iter().filter_map(|import| exporter(import.name())) {
            if !images.contains(&found) {
                images.push(found);
            }
        }
        done += 1;
    }
    images
}

impl Aliased {
    /// `images` is a result of [`with_imports`].
    pub(super) fn new(images: &[Image]) -> Result<Self, String> {
        Ok(Self {
            modules: images.iter().map(|image| image.bytes()).collect::<Result<_, _>>()?,
            constant_buffer: images[0].constant_buffer(),
            constant_buffer_is_declared: images[0].has_constants()
                && images[0].properties(DEAD_ARGUMENTS).is_empty(),
        })
    }
}
