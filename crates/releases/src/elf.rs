//! The sections in which Intel's compiler describes what it has built.

use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader, SectionTable};
use object::{Endianness, ReadCache};

type Header = object::elf::FileHeader64<Endianness>;

/// A program with no kernels still has an image, which is an empty module of at most this size.
const EMPTY_IMAGE_BYTES: u64 = 128;

/// A program or library, of which only the parts asked for are read.
pub struct Elf(ReadCache<File>);

impl Elf {
    pub fn open(path: &Path) -> Result<Self, String> {
        File::open(path).map(|file| Self(ReadCache::new(file))).map_err(|error| error.to_string())
    }

    fn sections(&self) -> object::Result<(Endianness, SectionTable<'_, Header, &ReadCache<File>>)> {
        let header = Header::parse(&self.0)?;
        let endian = header.endian()?;
        Ok((endian, header.sections(endian, &self.0)?))
    }

    /// The bytes of the section `name`, which are none if there is no such section.
    pub fn section(&self, name: &str) -> Result<&[u8], String> {
        let read = self.sections().and_then(|(endian, sections)| {
            let section = sections.section_by_name(endian, name.as_bytes());
            section.map_or(Ok(&[][..]), |(_, section)| section.data(endian, &self.0))
        });
        read.map_err(|error| error.to_string())
    }

    /// The targets of the file's SYCL images, such as `spir64`.
    pub fn image_targets(&self) -> Vec<String> {
        let Ok((endian, sections)) = self.sections() else { return Vec::new() };
        let large = sections.iter().filter(|section| section.sh_size(endian) > EMPTY_IMAGE_BYTES);
        let names = large.filter_map(|section| sections.section_name(endian, section).ok());
        let targets = names.filter_map(|name| name.strip_prefix(b"__CLANG_OFFLOAD_BUNDLE__sycl-"));
        targets.map(|target| String::from_utf8_lossy(target).into_owned()).collect()
    }
}
