//! Whether a device can run the kernels that the process has loaded. `check` says why it cannot run an image.

use std::collections::HashSet;

use super::descriptor::Image;
use super::object::Object;

/// The images that have kernels, for each library. SPIR-V comes first, as what keeps it from running is the
/// most useful thing to tell.
fn libraries() -> impl Iterator<Item = Vec<Image>> {
    Object::clients().into_iter().map(|object| {
        let mut images = object.images().concat();
        images.retain(|image| image.kernels().next().is_some());
        images.sort_by_key(|image| !image.is_spirv());
        images
    })
}

/// Fails if the device can run none of the kernels. Gives `None` if there are no kernels.
pub fn any_kernel_runs(check: impl Fn(Image) -> Result<(), String>) -> Option<Result<(), String>> {
    let mut first_refusal = None;
    for image in libraries().flatten() {
        match check(image) {
            Ok(()) => return Some(Ok(())),
            refusal => first_refusal = first_refusal.or(Some(refusal)),
        }
    }
    first_refusal
}

/// Fails if some kernel has no image that the device can run.
pub fn every_kernel_runs(check: impl Fn(Image) -> Result<(), String>) -> Result<(), String> {
    libraries().try_for_each(|images| {
        let checked: Vec<_> = images.into_iter().map(|image| (image, check(image))).collect();
        let (good, bad): (Vec<_>, Vec<_>) = checked.into_iter().partition(|(_, outcome)| outcome.is_ok());
        let runnable: HashSet<_> = good.iter().flat_map(|(image, _)| image.kernels()).collect();
        let mut missing =
            bad.into_iter().filter(|(image, _)| image.kernels().any(|name| !runnable.contains(name)));
        missing.next().map_or(Ok(()), |(_, refusal)| refusal)
    })
}
