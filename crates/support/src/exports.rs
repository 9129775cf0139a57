//! A loaded object's dynamic symbol table, which decides what later lookups and newly loaded libraries are given.

use std::ffi::CStr;
use std::io;
use std::mem::offset_of;

use libc::Elf64_Sym;
use object::NativeEndian;
use object::elf::{DT_GNU_HASH, DT_SYMTAB, FileHeader64, SHN_UNDEF};
use object::read::elf::GnuHashTable;

use crate::object::{LoadedObject, read, string_at};

/// A symbol that an object defines.
pub struct Export<'a> {
    pub name: &'a CStr,
    /// What the linker gives to whoever asks the object for it.
    pub address: usize,
    object: &'a LoadedObject,
    /// Where its entry in the table is.
    entry: usize,
}

impl LoadedObject {
    /// Gives `None` if it has no GNU hash table, which tells how many there are.
    pub fn exports(&self) -> Option<impl Iterator<Item = Export<'_>>> {
        let (hashes, symbols, strings) = (self.table(DT_GNU_HASH)?, self.table(DT_SYMTAB)?, self.strings());
        let hashes = self.bytes(hashes, self.span(self.segment_at(hashes)?).end - hashes)?;
        let hashes = GnuHashTable::<FileHeader64<NativeEndian>>::parse(NativeEndian, hashes).ok()?;
        let hashed = hashes.symbol_base()..hashes.symbol_table_length(NativeEndian)?;
        Some(hashed.filter_map(move |index| {
            let entry = symbols + index as usize * size_of::<Elf64_Sym>();
            // SAFETY: the hash table covers only symbols that the table has.
            let symbol = unsafe { read::<Elf64_Sym>(entry) };
            let name =
                string_at(strings, symbol.st_name as usize).filter(|_| symbol.st_shndx != SHN_UNDEF)?;
            Some(Export {
                name,
                address: self.bias.wrapping_add(symbol.st_value as usize),
                object: self,
                entry,
            })
        }))
    }

    pub fn export(&self, name: &CStr) -> Option<Export<'_>> {
        self.exports()?.find(|export| export.name == name)
    }
}

impl Export<'_> {
    /// Makes the linker give `function` in its place from now on. Whoever has the old address keeps it.
    ///
    /// # Safety
    /// `function` must do the same job, for as long as the process lives.
    pub unsafe fn redirect(&self, function: usize) -> io::Result<()> {
        let value = function.wrapping_sub(self.object.bias);
        // SAFETY: the field is aligned, and the caller vouches for its new value.
        unsafe { self.object.write(self.entry + offset_of!(Elf64_Sym, st_value), value) }
    }
}
