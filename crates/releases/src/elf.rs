//! The sections in which Intel's compiler describes what it has built.

use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader, SectionTable};
use object::{Endianness, ReadCache};

type Header = object::elf::FileHeader64<Endianness>;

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
}
