//! The release that a library of Intel's belongs to.

use std::fmt;
use std::path::Path;

use crate::elf::Elf;

/// A release's name, such as 2026.1. Its patch releases share their ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub year: u32,
    pub update: u32,
}

impl Version {
    /// The release of a libsycl or a loader. Each is built by its own release's compiler, which
    /// signs the file. The error says why there is no such signature.
    pub fn of_file(path: &Path) -> Result<Self, String> {
        Self::of_comment(Elf::open(path)?.section(".comment")?)
            .ok_or_else(|| "it does not say which oneAPI release built it".to_owned())
    }

    /// The latest of the oneAPI compilers that a `.comment` section names.
    fn of_comment(comment: &[u8]) -> Option<Self> {
        let signatures = comment.split(|&byte| byte == 0).filter_map(|line| str::from_utf8(line).ok());
        let versions = signatures.filter_map(|signature| {
            let mut numbers = signature.strip_prefix("Intel(R) oneAPI DPC++/C++ Compiler ")?.split('.');
            Some(Self { year: numbers.next()?.parse().ok()?, update: numbers.next()?.parse().ok()? })
        });
        versions.max()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.year, self.update)
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};
    use proptest::{prop_assert_eq, proptest};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_signature_is_found_among_any_bytes(before: Vec<u8>, after: Vec<u8>, year: u32, update: u32) {
            let signature = format!("\0Intel(R) oneAPI DPC++/C++ Compiler {year}.{update}.2 (2025.3.2.1)\0");
            prop_assert_eq!(Version::of_comment(&before), None);
            let comment = [&before, signature.as_bytes(), &after].concat();
            prop_assert_eq!(Version::of_comment(&comment), Some(Version { year, update }));
        }
    }

    #[test]
    fn other_files_have_no_release() {
        let this_test = std::env::current_exe().unwrap();
        assert!(Version::of_file(&this_test).unwrap_err().contains("does not say"));
        assert!(Version::of_file(Path::new("Cargo.toml")).unwrap_err().contains("ELF"));
    }
}
