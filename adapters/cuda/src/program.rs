//! Loading and linking images, and asking the driver about their entries.

use std::ffi::CStr;

use ferrule_kit::abi::*;
use ferrule_kit::support::checker::is_checked;
use ferrule_kit::{Error, Result, error, host_copy};
use ferrule_stream::api::{DriverResult, RawFunction, RawModule, code, output};

use crate::binary::{self, Form};
use crate::driver::{
    INPUT_CUBIN, INPUT_FATBIN, INPUT_PTX, JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE, JIT_INFO_LOG, JIT_INFO_LOG_SIZE,
    JIT_MAX_REGISTERS,
};
use crate::{Cuda, call, entries};

const LOG_BYTES: usize = 16 << 10;

/// The options of the driver's compiler, and the buffers for its two logs.
struct Jit {
    options: Vec<i32>,
    values: Vec<usize>,
    logs: [Vec<u8>; 2],
}

impl Jit {
    fn new(build_options: &str) -> Result<Self> {
        let mut logs = [vec![0; LOG_BYTES], vec![0; LOG_BYTES]];
        let [errors, notes] = logs.each_mut().map(|log| log.as_mut_ptr().expose_provenance());
        let settings = [
            (JIT_ERROR_LOG, errors),
            (JIT_ERROR_LOG_SIZE, LOG_BYTES),
            (JIT_INFO_LOG, notes),
            (JIT_INFO_LOG_SIZE, LOG_BYTES),
        ];
        let registers = max_registers(build_options)?.map(|count| (JIT_MAX_REGISTERS, count as usize));
        let (options, values) = settings.into_iter().chain(registers).unzip();
        Ok(Self { options, values, logs })
    }

    fn arguments(&mut self) -> (u32, *mut i32, *mut usize) {
        (self.options.len() as u32, self.options.as_mut_ptr(), self.values.as_mut_ptr())
    }

    /// Adds the driver's words to the build log.
    fn report<T>(self, outcome: DriverResult<T>, log: &mut String) -> Result<T> {
        let texts = self.logs.iter().filter_map(|log| CStr::from_bytes_until_nul(log).ok());
        for text in texts.filter(|text| !text.is_empty()) {
            log.extend([text.to_string_lossy().trim_end(), "\n"]);
        }
        Ok(outcome.inspect_err(|failure| log.extend([&failure.to_string(), "\n"]))?)
    }
}

/// The one build option that means something here. The others are for the compiler that made the image.
fn max_registers(options: &str) -> Result<Option<u32>> {
    let Some((_, rest)) = options.rsplit_once("maxrregcount") else { return Ok(None) };
    let value = rest
        .trim_start_matches([' ', '='])
        .split([' ', '\t', '\n', '\r', ',', '"', '\''])
        .next()
        .unwrap_or_default();
    let wrong =
        |_| error!(UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, "maxrregcount takes a number, not {value:?}");
    value.parse().map(Some).map_err(wrong)
}

pub fn load(cuda: &Cuda, image: &[u8], options: &str, log: &mut String) -> Result<RawModule> {
    binary::check(image)?;
    let mut jit = Jit::new(options)?;
    let (count, options, values) = jit.arguments();
    // SAFETY: the image's headers are sound, a NUL follows it, and the logs outlive the call.
    let loaded = output(|module| unsafe {
        cuda.api.module_load(module, image.as_ptr().cast(), count, options, values)
    });
    if loaded.is_err_and(|failure| failure.code == code::NO_BINARY_FOR_GPU) {
        log.push_str(
            "The program has no code for this GPU. Compile it for the GPU's architecture or an older one.\n",
        );
    }
    jit.report(loaded, log)
}

pub fn link(cuda: &Cuda, images: &[&[u8]], options: &str, log: &mut String) -> Result<Vec<u8>> {
    let forms = images.iter().map(|image| binary::check(image)).collect::<Result<Vec<_>>>()?;
    let mut jit = Jit::new(options)?;
    let (count, options, values) = jit.arguments();
    // SAFETY: the options and the logs outlive the link, and the call writes one handle.
    let link = output(|link| unsafe { call!(cuda, cuLinkCreate?(count, options, values, link)) })?;

    let add = |(image, form): (&&[u8], Form)| {
        let (kind, size) = match form {
            Form::Ptx => (INPUT_PTX, image.len() + 1),
            Form::Cubin => (INPUT_CUBIN, image.len()),
            Form::Fatbin => (INPUT_FATBIN, image.len()),
        };
        let (data, name) = (image.as_ptr().cast_mut().cast(), c"object".as_ptr());
        // SAFETY: the image's headers are sound, a NUL follows it, and the driver only reads it.
        unsafe {
            call!(
                cuda,
                cuLinkAddData?(link, kind, data, size, name, 0, std::ptr::null_mut(), std::ptr::null_mut())
            )
        }
    };
    let linked = images.iter().zip(forms).try_for_each(add).and_then(|()| {
        let mut size = 0;
        // SAFETY: the call gives an image of that size, which lives as long as the link.
        unsafe {
            let image = output(|image| call!(cuda, cuLinkComplete?(link, image, &mut size)))?;
            Ok(host_copy(std::slice::from_raw_parts(image.cast::<u8>(), size)))
        }
    });
    // SAFETY: the link is ours, and its image has been copied.
    let _ = unsafe { call!(cuda, cuLinkDestroy?(link)) };
    let blame = |error: Error| {
        if error.is_out_of_memory() { error } else { error.with_code(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE) }
    };
    jit.report(linked, log).map_err(blame)?
}

/// # Safety
/// The module must be loaded.
pub unsafe fn kernel_names(cuda: &Cuda, module: RawModule, image: &[u8]) -> Result<Vec<String>> {
    let functions = cuda.functions;
    let driver_tells = functions
        .cuModuleGetFunctionCount
        .and(functions.cuModuleEnumerateFunctions)
        .and(functions.cuFuncGetName);
    if driver_tells.is_none()
        && let Some(entries) = entries::of(image)
    {
        return Ok(entries.into_iter().map(|entry| entry.name).collect());
    }
    // SAFETY: the caller keeps the module, and the call writes one integer.
    let count = output(|count| unsafe { call!(cuda, cuModuleGetFunctionCount?(count, module)) })?;
    let mut functions = vec![RawFunction::default(); count as usize];
    if count > 0 {
        // SAFETY: there is room for that many handles.
        unsafe { call!(cuda, cuModuleEnumerateFunctions?(functions.as_mut_ptr(), count, module)) }?;
    }
    // SAFETY: they are the module's own.
    functions.into_iter().map(|function| unsafe { name_of(cuda, function) }).collect()
}

/// # Safety
/// The function's module must be loaded.
pub unsafe fn name_of(cuda: &Cuda, function: RawFunction) -> Result<String> {
    // SAFETY: the call gives a string that lives as long as the function's module.
    let name = unsafe { CStr::from_ptr(output(|name| call!(cuda, cuFuncGetName?(name, function)))?) };
    Ok(name.to_string_lossy().into_owned())
}

/// # Safety
/// The function's module must be loaded.
pub unsafe fn parameter_sizes(
    cuda: &Cuda,
    function: RawFunction,
    name: &CStr,
    image: &[u8],
) -> Result<Option<Vec<usize>>> {
    // The driver tells the number of parameters only by failing, which a checker reports as the program's error.
    if cuda.functions.cuFuncGetParamInfo.is_none() || is_checked() {
        let entry =
            entries::of(image).into_iter().flatten().find(|entry| entry.name.as_bytes() == name.to_bytes());
        return Ok(entry.map(|entry| entry.parameter_sizes));
    }
    let (mut sizes, mut offset) = (Vec::new(), 0);
    loop {
        // SAFETY: the caller keeps the function's module, and the call writes two sizes.
        match output(|size| unsafe {
            call!(cuda, cuFuncGetParamInfo?(function, sizes.len(), &mut offset, size))
        }) {
            Err(failure) if failure.code == code::INVALID_VALUE => return Ok(Some(sizes)),
            size => sizes.push(size?),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::ProptestConfig;
    use proptest::test_runner::RngSeed;
    use proptest::{prop_assert_eq, proptest};

    use super::*;

    #[test]
    fn other_options_are_ignored_and_a_bad_count_is_named() {
        assert_eq!(max_registers("--cuda-gpu-arch=sm_90").unwrap(), None);
        assert!(max_registers("--maxrregcount=many").unwrap_err().to_string().contains("\"many\""));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_the_register_count(before in ".*", gap in "=| | = ", count: u32, after in "([ ,\n][-a-l=]*)?") {
            prop_assert_eq!(max_registers(&format!("{before}maxrregcount{gap}{count}{after}")).unwrap(), Some(count));
        }
    }
}
