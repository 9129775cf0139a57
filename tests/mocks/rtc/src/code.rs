//! The mock compiler's output, and running it. It is a magic string, a bound on the group, a length, and a shared library.

use std::env;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use ferrule_jit::cache::{Cache, Key};
use ferrule_jit::compiler::{Compiler, Cxx};
use ferrule_jit::{host, with_memory_file};
use mock_core::Knobs;
use mock_core::gpu::ffi::In;
use mock_core::gpu::launch::Geometry;
use mock_core::gpu::module::{Entry, HostCode, Image};
use mock_core::gpu::{Error, Result};
use object::{Object, ObjectSymbol};

const MAGIC: &CStr = c"mock code";

/// HIP's fill kernel is not a translated one. It gets no library, as the mocks have a fill of their own.
const FILL: (&CStr, [u32; 7]) = (c"ferrule_fill", [8, 8, 8, 8, 4, 4, 512]);

pub fn compile(source: &str) -> std::result::Result<Vec<u8>, String> {
    let library = if source.contains(" ferrule_fill(") { Vec::new() } else { library_of(source)? };
    let bound =
        source.rsplit_once("\nBOUNDED_ENTRY(").and_then(|(_, rest)| rest.split_once(')')?.0.parse().ok());
    Ok([
        MAGIC.to_bytes_with_nul(),
        &bound.unwrap_or(0usize).to_ne_bytes(),
        &library.len().to_ne_bytes(),
        &library,
    ]
    .concat())
}

/// Tests that start with an empty kernel cache need not each wait for the host's compiler.
fn library_of(source: &str) -> std::result::Result<Vec<u8>, String> {
    let compiler = Cxx::find()?;
    let cache = env::var_os("MOCK_RTC_CACHE").map(|folder| Cache::new(folder.into(), 1 << 30));
    let key = Key::of([compiler.identity(), source]);
    if let Some(library) = cache.as_ref().and_then(|cache| cache.load(key)) {
        return Ok(library);
    }
    compiler.compile(source).inspect(|library| _ = cache.map(|cache| cache.store(key, library)))
}

/// Gives `None` for an image that the mock compiler did not make.
pub fn read(image: In<u8>, knobs: Knobs) -> Result<Option<Image>> {
    if image.c_str()? != MAGIC {
        return Ok(None);
    }
    let start = MAGIC.to_bytes_with_nul().len();
    let header = start + 2 * size_of::<usize>();
    let [bound, length] = [0, 1].map(|index| {
        image.slice(header).map_or(0, |bytes| usize::from_ne_bytes(bytes[start..].as_chunks().0[index]))
    });
    let entry = match &image.slice(header + length)?[header..] {
        [] => entry(FILL.0.into(), &FILL.1),
        library => load(library).ok_or(Error::INVALID_IMAGE)?,
    };
    // As if the registers that an unbounded kernel takes allowed no more.
    let max_threads = if bound > 0 { Some(bound as u32) } else { knobs.get("RTC_MAX_THREADS") };
    Ok(Some(Image { entries: vec![Entry { max_threads, ..entry }], globals: Vec::new() }))
}

fn entry(name: CString, sizes: &[u32]) -> Entry {
    let place = |end: &mut usize, &size: &u32| {
        let start = end.next_multiple_of(1 << size.trailing_zeros().min(3));
        *end = start + size as usize;
        Some(start..*end)
    };
    Entry { name, parameters: sizes.iter().scan(0, place).collect(), ..Entry::default() }
}

fn load(library: &[u8]) -> Option<Entry> {
    let file = object::File::parse(library).ok()?;
    let name =
        file.dynamic_symbols().find(|symbol| symbol.is_definition() && !symbol.is_weak())?.name().ok()?;
    // SAFETY: the library is a translated kernel, and the one symbol that it exports is its entry.
    let kernel = with_memory_file(library, |path| unsafe { host::Kernel::load(path, name) }).ok()?.ok()?;
    let entry = entry(CString::new(name).ok()?, kernel.parameter_sizes());
    Some(Entry {
        static_shared: kernel.local_bytes() as u32,
        code: Some(Arc::new(Translated(kernel))),
        ..entry
    })
}

struct Translated(host::Kernel);

impl HostCode for Translated {
    fn run(
        &self,
        Geometry { grid, block, shared, cooperative, .. }: Geometry,
        arguments: &[Vec<u8>],
    ) -> Result {
        Error::LAUNCH_FAILED.unless(cooperative || grid == [1; 3] || !self.0.uses_root_barrier())?;
        let parameters: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr().cast()).collect();
        // SAFETY: the mock has copied as many arguments, of as many bytes, as the kernel asks for.
        let launch = unsafe { self.0.launch(grid, block, shared as usize, &parameters) }.map_err(fault)?;
        if cooperative { launch.run_together() } else { launch.run() }.map_err(fault)
    }
}

fn fault(error: host::Error) -> Error {
    if let host::Error::Assert(_) = error { Error::ASSERT } else { Error::LAUNCH_FAILED }
}
