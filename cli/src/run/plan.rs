//! Decides what Ferrule does to a program: add devices, take over, or stay out.

use anyhow::{Result, ensure};
use ferrule_releases::Release;
use ferrule_support::BackendName;

use super::needs::Needs;
use super::options::Mode;
use crate::oneapi::{self, OneApi};

/// The libsycl whose ABI Ferrule's loader has, that of oneAPI 2025.3.
const OUR_LIBSYCL: u32 = 8;

pub enum Plan {
    /// Intel's loader keeps its adapters, and is offered Ferrule's for these backends.
    Add(Vec<BackendName>),
    /// Ferrule's adapters serve every backend.
    TakeOver(Mode),
    /// The program runs as it does without Ferrule. The text names the runtime that it has.
    StayOut(String),
}

/// What is known of a program before it starts.
pub struct Executable {
    pub needs: Needs,
    /// The runtime that it is linked to, or else the environment's, which a script is likely to use.
    pub oneapi: Option<OneApi>,
}

impl Executable {
    pub fn new(needs: Needs) -> Self {
        let oneapi = needs.libsycl().map(|libsycl| OneApi::of(libsycl.to_owned())).or_else(OneApi::find);
        Self { needs, oneapi }
    }

    /// Whether [`Self::oneapi`] is sure to be the program's. A script can start a program of any release.
    pub fn is_linked_to_sycl(&self) -> bool {
        self.needs.libsycl().is_some()
    }

    /// `is_asked` says that the user wants Ferrule's adapters, and `mode` is the `--as` flag.
    pub fn plan(&self, is_asked: bool, mode: Option<Mode>, can_preload: bool) -> Result<Plan> {
        let links_our_loader = self.needs.links_our_loader();
        if let Some(found) = self.unknown_runtime(links_our_loader) {
            return Ok(Plan::StayOut(found));
        }
        // Under an unknown release a preloaded loader is fatal, and a list of adapters turns off those
        // that are built into libsycl. Adapters that are only offered can step aside.
        let may_be_unknown =
            !self.needs.has_loader() && self.oneapi.as_ref().is_some_and(|oneapi| !oneapi.supported);
        if !links_our_loader && (!is_asked || may_be_unknown) {
            return Ok(Plan::Add(
                BackendName::ALL.into_iter().filter(|&backend| self.may_lack(backend)).collect(),
            ));
        }

        let libsycl = self.needs.libsycl_major();
        let suits_our_loader = match libsycl {
            // Under libsycl there is also Intel's loader to use, if ours cannot be preloaded.
            Some(major) => major == OUR_LIBSYCL && can_preload,
            None => self.needs.has_loader(),
        };
        let mode = mode.unwrap_or(if suits_our_loader { Mode::Loader } else { Mode::Plugin });
        if let (Mode::Loader, Some(major)) = (mode, libsycl) {
            ensure!(
                major == OUR_LIBSYCL,
                "the program needs libsycl.so.{major}, which works only with its own loader; use --as adapters"
            );
        }
        Ok(Plan::TakeOver(mode))
    }

    /// Names the libsycl or the loader that the program is linked to, if Ferrule does not know its release.
    fn unknown_runtime(&self, links_our_loader: bool) -> Option<String> {
        let loader = self.needs.loader().filter(|_| !links_our_loader);
        let mut files = self.needs.libsycl().into_iter().chain(loader.as_deref());
        files.find_map(|file| Release::of_file(file).err())
    }

    /// Whether to offer the adapter of `backend`. One that is offered in vain steps aside by itself.
    fn may_lack(&self, backend: BackendName) -> bool {
        let is_missing = self.oneapi.as_ref().is_some_and(|oneapi| oneapi.adapter(backend).is_none());
        is_missing || !(self.is_linked_to_sycl() || oneapi::always_serves(backend))
    }
}
