//! Where compilers are installed. Nothing is ever taken from a folder that is relative to the current one.

use std::path::{Path, PathBuf};

use ferrule_support::{env, library};

/// The full paths in a variable such as `PATH`.
pub fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list = env::trusted(variable).unwrap_or_default();
    std::env::split_paths(&list).filter(|folder| folder.is_absolute()).collect()
}

/// The folders of `PATH`, and then the system's.
pub fn program_folders() -> impl Iterator<Item = PathBuf> {
    listed_in("PATH").into_iter().chain(["/usr/bin".into()])
}

/// The first program of this name on `PATH`.
pub fn program(name: impl AsRef<Path>) -> Option<PathBuf> {
    program_folders().map(|folder| folder.join(&name)).find(|file| file.is_file())
}

/// The loaded library whose file name starts with `stem`.
pub fn loaded(stem: &str) -> Option<PathBuf> {
    library::loaded_with_stem(stem).find(|file| file.is_absolute())
}

/// The `site-packages` folders that this process may belong to, likeliest first.
pub fn python_packages() -> Vec<PathBuf> {
    // Ferrule's wheel, and the wheel with libsycl, each lie in the environment that they were installed into.
    // An extension module reaches libsycl by a path with many `..` in it.
    let of_libsycl = loaded("libsycl.so").and_then(|file| file.parent()?.canonicalize().ok());
    let mut members: Vec<_> = library::own_directory().into_iter().chain(of_libsycl).collect();
    // An environment that was never activated shows only in the path by which its Python was started.
    let started_as = std::env::args_os().next().filter(|_| !env::is_privileged()).map(PathBuf::from);
    members.extend(started_as.filter(|path| path.is_absolute()));

    // The deepest is an adapter in the wheel's `libexec/ferrule/lib/ferrule-adapters/NAME`.
    let near = members.iter().flat_map(|member| member.ancestors().skip(1).take(5)).map(Path::to_owned);
    let mut folders = listed_in("PYTHONPATH");
    for prefix in near.chain(listed_in("VIRTUAL_ENV")).chain(listed_in("CONDA_PREFIX")) {
        if prefix.ends_with("site-packages") || prefix.ends_with("dist-packages") {
            folders.push(prefix);
        } else {
            folders.extend(packages_of(&prefix));
        }
    }
    folders
}

fn packages_of(prefix: &Path) -> Vec<PathBuf> {
    // A system's own `lib` is large, so its listing is worth avoiding.
    let entries = prefix.join("bin/python3").exists().then(|| prefix.join("lib").read_dir().ok()).flatten();
    let versions =
        entries.into_iter().flatten().flatten().filter(|entry| library::is_named(&entry.path(), "python3"));
    versions
        .flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.path().join(name)))
        .collect()
}

/// The first file with one of `names` in the earliest of `folders` that has any, else where `dlopen` finds one.
pub fn library(folders: &[PathBuf], names: &[String]) -> Option<PathBuf> {
    // Loading a compiler is slow, and needless if its output is cached, so `dlopen` is asked last.
    let folders = [folders, &listed_in("LD_LIBRARY_PATH")].concat();
    let in_folders = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    // SAFETY: these are the names of compilers' libraries, which are meant to be loaded.
    let by_name =
        |name: &String| Some(unsafe { library::Library::open(&[name]) }.ok()?.directory()?.join(name));
    in_folders.chain(names.iter().filter_map(by_name)).find(|file| file.is_file())
}

/// The file that a variable names, if it is set.
pub fn chosen(variable: &str) -> Option<Result<PathBuf, String>> {
    let file = PathBuf::from(env::trusted(variable)?);
    Some(if file.is_absolute() && file.is_file() {
        Ok(file)
    } else {
        Err(format!("{variable} must be the full path of a file, and {file:?} is not"))
    })
}
