//! The dynamic symbols and relocations of a loaded program or library.
//!
//! hipshim exports `dlsym` and `dlvsym`, so it can find glibc's only by reading its symbol table. Sanitizers call
//! `dlsym` before they are ready. So that path calls no library function, and reads memory only through
//! [`word_at`], which a sanitizer's compiler leaves alone.

use std::arch::asm;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{ptr, slice};

use libc::{Elf64_Rela, Elf64_Sym};

const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const STT_OBJECT: u8 = 1;

unsafe extern "C" {
    /// Its second word is the first `link_map`.
    static _r_debug: [usize; 2];
}

/// The address of glibc's `struct link_map`. A handle from `dlopen` is one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LinkMap(usize);

/// A place where an object keeps the address of one of its own variables.
pub struct VariableReference<'a> {
    pub name: &'a CStr,
    pub slot: *mut usize,
    pub own_address: usize,
}

impl LinkMap {
    /// # Safety
    /// `handle` is a `link_map`, and its object stays loaded for as long as the result, or anything from it, is used.
    pub unsafe fn from_handle(handle: *mut c_void) -> Self {
        Self(handle.expose_provenance())
    }

    /// The main program, whose handle stands for the global scope.
    #[inline(always)]
    pub fn program() -> Self {
        // SAFETY: the dynamic loader fills it in before any other code runs.
        Self(unsafe { word_at((&raw const _r_debug).expose_provenance() + 8) })
    }

    pub fn handle(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }

    /// glibc's own definition of a function of `<dlfcn.h>`. `name` ends with a NUL.
    #[inline(always)]
    pub fn glibc_function(name: &'static [u8]) -> Option<usize> {
        let mut object = Self::program();
        // The objects before glibc were there at the start, and are never unloaded.
        while object.find(b"dlinfo\0").is_none() || object.find(b"dlvsym\0").is_none() {
            object = Self(object.field(3));
            if object.0 == 0 {
                return None;
            }
        }
        object.find(name)
    }

    /// Each loaded object's path, with each name of a library that it links.
    ///
    /// # Safety
    /// No object is unloaded meanwhile.
    pub unsafe fn links() -> Vec<(PathBuf, PathBuf)> {
        // SAFETY: an object's name, and the names in its string table, are C strings.
        let path_at =
            |at| OsStr::from_bytes(unsafe { CStr::from_ptr(at as *const c_char) }.to_bytes()).into();
        let objects = successors(Some(Self::program()), |it| Some(Self(it.field(3))).filter(|it| it.0 != 0));
        let links_of = |object: Self| {
            let names = object.address(DT_STRTAB).unwrap_or(0);
            // SAFETY: a dynamic section is pairs of words, up to one whose tag is 0.
            let entries = (object.field(2)..).step_by(16).map(|at| unsafe { (word_at(at), word_at(at + 8)) });
            let needed = entries.take_while(|(tag, _)| *tag != 0).filter(|(tag, _)| *tag == DT_NEEDED);
            needed.map(move |(_, name)| (path_at(object.field(1)), path_at(names + name)))
        };
        objects.filter(|object| object.field(2) != 0).flat_map(links_of).collect()
    }

    /// The names of the symbols that it exports. `None` if it has no GNU hash table.
    pub fn exported_names(&self) -> Option<impl Iterator<Item = &CStr>> {
        let table = self.hash_table()?;
        let indexes = (0..table.buckets).flat_map(move |bucket| {
            successors(table.first_in(bucket), move |&index| table.next_after(index))
        });
        Some(indexes.map(|index| self.symbol(index)).filter(|it| it.st_shndx != 0).map(|it| self.name_of(it)))
    }

    /// The relocations by which it reaches variables that it exports.
    pub fn references_to_own_variables(&self) -> impl Iterator<Item = VariableReference<'_>> {
        let count = self.number(DT_RELASZ).unwrap_or(0) / size_of::<Elf64_Rela>();
        let relocations: &[Elf64_Rela] = self.address(DT_RELA).map_or(&[], |start| {
            // SAFETY: the dynamic section gives the table's address and size.
            unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start), count) }
        });
        // The first ones name no symbol.
        relocations.iter().skip(self.number(DT_RELACOUNT).unwrap_or(0)).filter_map(|relocation| {
            let symbol = self.symbol((relocation.r_info >> 32) as usize);
            let at = |offset: u64| self.base().wrapping_add(offset as usize);
            (symbol.st_shndx != 0 && symbol.st_info & 0xf == STT_OBJECT).then(|| VariableReference {
                name: self.name_of(symbol),
                slot: ptr::with_exposed_provenance_mut(at(relocation.r_offset)),
                own_address: at(symbol.st_value),
            })
        })
    }

    fn symbol(&self, index: usize) -> &Elf64_Sym {
        let table = ptr::with_exposed_provenance::<Elf64_Sym>(self.address(DT_SYMTAB).unwrap_or(0));
        // SAFETY: each index comes from the object's own tables, which imply a symbol table.
        unsafe { &*table.add(index) }
    }

    fn name_of(&self, symbol: &Elf64_Sym) -> &CStr {
        let name = self.address(DT_STRTAB).unwrap_or(0) + symbol.st_name as usize;
        // SAFETY: a symbol's name lies in the string table.
        unsafe { CStr::from_ptr(ptr::with_exposed_provenance(name)) }
    }

    #[inline(always)]
    fn find(self, name: &'static [u8]) -> Option<usize> {
        let (table, symbols, names) =
            (self.hash_table()?, self.address(DT_SYMTAB)?, self.address(DT_STRTAB)?);
        let (mut hash, mut at) = (5381_u32, 0);
        while at + 1 < name.len() {
            // SAFETY: it lies within `name`.
            let byte = unsafe { byte_at(name.as_ptr().expose_provenance() + at) };
            (hash, at) = (hash.wrapping_mul(33).wrapping_add(byte.into()), at + 1);
        }
        let mut index = table.first_in((hash as usize).checked_rem(table.buckets)?)?;
        loop {
            let symbol = symbols + index * size_of::<Elf64_Sym>();
            // SAFETY: a symbol's first word has its name and its section, and its second word its value.
            unsafe {
                let (text, section) = (names + u32_at(symbol), word_at(symbol) >> 48);
                if section != 0 && starts_with(ptr::with_exposed_provenance(text), name) {
                    return Some(self.base().wrapping_add(word_at(symbol + 8)));
                }
            }
            index = table.next_after(index)?;
        }
    }

    #[inline(always)]
    fn hash_table(self) -> Option<HashTable> {
        let start = self.address(DT_GNU_HASH)?;
        // SAFETY: the table starts with these counts.
        let (buckets, first_symbol, bloom_words) =
            unsafe { (u32_at(start), u32_at(start + 4), u32_at(start + 8)) };
        Some(HashTable { buckets, first_symbol, first_bucket: start + 16 + bloom_words * 8 })
    }

    /// glibc adds the base to the addresses in a dynamic section, unless that is read-only.
    #[inline(always)]
    fn address(self, tag: usize) -> Option<usize> {
        let value = self.number(tag)?;
        Some(if value < self.base() { value.wrapping_add(self.base()) } else { value })
    }

    #[inline(always)]
    fn number(self, tag: usize) -> Option<usize> {
        let mut entry = self.field(2);
        // SAFETY: a dynamic section is pairs of words, up to one whose tag is 0.
        unsafe {
            while entry != 0 && word_at(entry) != 0 {
                if word_at(entry) == tag {
                    return Some(word_at(entry + 8));
                }
                entry += 16;
            }
        }
        None
    }

    #[inline(always)]
    fn base(self) -> usize {
        self.field(0)
    }

    /// The public fields are the base, the name, the dynamic section and the next object.
    #[inline(always)]
    fn field(self, index: usize) -> usize {
        // SAFETY: the object is loaded, by the contract of `from_handle` or because it always is.
        unsafe { word_at(self.0 + index * 8) }
    }
}

#[derive(Clone, Copy)]
struct HashTable {
    buckets: usize,
    first_symbol: usize,
    first_bucket: usize,
}

impl HashTable {
    #[inline(always)]
    fn first_in(self, bucket: usize) -> Option<usize> {
        // SAFETY: callers give one of its buckets.
        let index = unsafe { u32_at(self.first_bucket + bucket * 4) };
        if index == 0 { None } else { Some(index) }
    }

    #[inline(always)]
    fn next_after(self, index: usize) -> Option<usize> {
        // SAFETY: a hash follows the buckets for each symbol that one leads to. Its low bit ends the chain.
        let hash = unsafe { u32_at(self.first_bucket + (self.buckets + index - self.first_symbol) * 4) };
        if hash & 1 == 0 { Some(index + 1) } else { None }
    }
}

/// With a NUL at the end of `prefix`, this tests for equality.
///
/// # Safety
/// `text` is a C string.
#[inline(always)]
pub unsafe fn starts_with(text: *const c_char, prefix: &'static [u8]) -> bool {
    let (text, wanted, mut at) = (text.expose_provenance(), prefix.as_ptr().expose_provenance(), 0);
    // SAFETY: each byte of `text` is read only if those before it were not its end.
    while at < prefix.len() && unsafe { byte_at(text + at) == byte_at(wanted + at) } {
        at += 1;
    }
    at == prefix.len()
}

#[inline(always)]
unsafe fn byte_at(address: usize) -> u8 {
    // SAFETY: the word around a readable byte is on the same page.
    (unsafe { word_at(address & !7) } >> (address % 8 * 8)) as u8
}

#[inline(always)]
unsafe fn u32_at(address: usize) -> usize {
    // SAFETY: as above, since the number is aligned.
    (unsafe { word_at(address & !7) } >> (address % 8 * 8)) as u32 as usize
}

#[inline(always)]
unsafe fn word_at(address: usize) -> usize {
    let word;
    // SAFETY: the caller gives a readable address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("ldr {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}
