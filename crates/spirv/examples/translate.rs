//! Translates each kernel of some SPIR-V files into a folder, and says which were refused.
//!
//!     cargo run -p ferrule-spirv --example translate -- [--lanes N] FOLDER FILE...

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use ferrule_spirv::{Module, Options, Range};

fn main() -> Result<(), Box<dyn Error>> {
    let mut options = Options::default();
    options.variant.range = Range::Narrow;
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (folder, files) = match &arguments[..] {
        [flag, lanes, folder, files @ ..] if flag == "--lanes" => {
            options.sub_group_size = lanes.parse()?;
            (Path::new(folder), files)
        }
        [folder, files @ ..] => (Path::new(folder), files),
        [] => return Err("usage: translate [--lanes N] FOLDER FILE...".into()),
    };
    let (mut count, mut spent) = (0, Duration::ZERO);
    for file in files {
        let (bytes, stem) = (fs::read(file)?, Path::new(file).file_stem().unwrap_or_default().display());
        let start = Instant::now();
        let module = Module::parse(&bytes).map_err(|error| format!("{file}: {error}"))?;
        let translations: Vec<_> =
            module.kernels().iter().map(|kernel| module.translate(&kernel.name, &options)).collect();
        spent += start.elapsed();
        for (index, translation) in translations.into_iter().enumerate() {
            match translation {
                Ok(translation) => fs::write(folder.join(format!("{stem}.{index}.cpp")), translation.source)?,
                Err(error) => println!("{file}: {error}"),
            }
            count += 1;
        }
    }
    println!("{count} kernels in {spent:.1?}");
    Ok(())
}
