//! Whether it is safe to hold a fat binary back from this runtime, and whether that gains anything yet.
//!
//! Version numbers do not tell releases apart, so this goes by what the runtime exports and does.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, ptr};

use rustc_hash::FxHashSet;

use super::binding::Binding;
use super::functions::with_function_list;
use super::load::Wrapper;
use super::loader;
use crate::os;

/// Every function of HIP 5.2 to 7.18. Each is either in the function list, or takes no kernel's address and no
/// variable's symbol. The test `exports.see_every_use_of_a_symbol` checks that.
const KNOWN_EXPORTS: &str = include_str!("known_exports.txt");

macro_rules! name_the_uses {
    (
        intercepted $intercepted:tt forwarded $forwarded:tt
        uses { $($name:ident $arguments:tt $(-> $returned:ty)? => $uses:expr;)* } $($rest:tt)*
    ) => {
        const USES: &[&str] = &[$(concat!(stringify!($name), "\0")),*];
    };
}
with_function_list!(name_the_uses);

/// The functions that take a kernel's address or a variable's symbol, and those that give such functions out.
fn routes_to_a_use() -> impl Iterator<Item = &'static CStr> {
    let setters = [c"hipFuncSetAttribute", c"hipFuncSetCacheConfig", c"hipFuncSetSharedMemConfig"];
    let resolvers = [
        c"dlsym",
        c"hipGetProcAddress",
        c"hipGetProcAddress_spt",
        c"hipGetDriverEntryPoint",
        c"hipGetDriverEntryPoint_spt",
    ];
    let uses = USES.iter().filter_map(|name| CStr::from_bytes_with_nul(name.as_bytes()).ok());
    uses.chain(setters).chain(resolvers)
}

/// Whether a program that has the real function `name` could use a fat binary without our knowing.
pub fn leads_to_a_use(name: &CStr) -> bool {
    routes_to_a_use().any(|route| route == name)
}

/// The least that HIP takes for a code object. The section names are also its string table.
#[repr(C)]
struct EmptyCodeObject {
    header: libc::Elf64_Ehdr,
    names: [u8; 24],
    sections: [libc::Elf64_Shdr; 3],
}

/// HIP parses a binary at its registration only once it has started, so registering this one tells whether it has.
static PROBE: EmptyCodeObject = {
    // SAFETY: it consists of integers.
    let EmptyCodeObject { mut header, sections: [null, mut strings, mut symbols], .. } =
        unsafe { std::mem::zeroed() };
    // 64 bits, little-endian, and version 4 of AMD's code objects, for gfx900.
    header.e_ident = *b"\x7fELF\x02\x01\x01\x40\x02\0\0\0\0\0\0\0";
    (header.e_type, header.e_machine, header.e_version, header.e_flags) = (libc::ET_DYN, 224, 1, 0x12c);
    (header.e_ehsize, header.e_phentsize, header.e_shentsize) = (64, 56, 64);
    (header.e_shoff, header.e_shnum, header.e_shstrndx) = (88, 3, 1);
    (strings.sh_name, strings.sh_type, strings.sh_offset, strings.sh_size) = (1, 3, 64, 24);
    (symbols.sh_name, symbols.sh_type, symbols.sh_link, symbols.sh_entsize) = (9, 2, 1, 24);
    EmptyCodeObject {
        header,
        names: *b"\0.strtab\0.symtab\0\0\0\0\0\0\0\0",
        sections: [null, strings, symbols],
    }
};

impl Binding {
    /// Whether every use of a fat binary is sure to pass through hipshim. It makes no call into HIP.
    pub fn allows_holding_back(&self) -> bool {
        // A tool behind hipshim would be handed placeholders that it never made.
        let [next, own] =
            [&self.next, &self.own].map(|it| it.__hipRegisterFatBinary.map(|real| real as usize));
        // That function came with compressed bundles, before which there is nothing to hold back.
        self.own.hipGetFuncBySymbol.is_some()
            && next == own
            && self.exports_only_known_functions()
            && routes_to_a_use().all(|name| loader::first_symbol(name).is_some_and(loader::is_ours))
    }

    pub(super) fn exports_only_known_functions(&self) -> bool {
        self.are_exports_known.get_or_init(|| {
            let known: FxHashSet<&[u8]> = KNOWN_EXPORTS.lines().map(str::as_bytes).collect();
            // The rest are symbol versions, such as `hip_4.2`, and what the toolchain adds.
            let is_hips =
                |name: &[u8]| name.windows(3).any(|part| part == b"hip") && !name.starts_with(b"hip_");
            let is_harmless = |name: &CStr| known.contains(name.to_bytes()) || !is_hips(name.to_bytes());
            self.runtime.link_map.exported_names().is_some_and(|mut names| names.all(is_harmless))
        })
    }

    /// Whether HIP has started, so that it would unpack a fat binary at its registration. `None` if the runtime's handles
    /// are not as a placeholder needs them. Asking neither starts HIP nor changes its last error.
    pub fn has_started(&self) -> Option<bool> {
        static HAS_STARTED: AtomicBool = AtomicBool::new(false);
        if !HAS_STARTED.load(Ordering::Relaxed) && self.has_parsed_the_probe()? {
            HAS_STARTED.store(true, Ordering::Relaxed);
        }
        Some(HAS_STARTED.load(Ordering::Relaxed))
    }

    fn has_parsed_the_probe(&self) -> Option<bool> {
        /// The parsed binary keeps the image's address within so many bytes.
        const PARSED_BYTES: usize = 256;
        let register = self.own.__hipRegisterFatBinary?;
        let image = ptr::from_ref(&PROBE).expose_provenance();
        // SAFETY: the image is valid, and lasts for good. The runtime knows it by its address, so this may be repeated.
        let handle = unsafe { register(ptr::from_ref(&Wrapper::of_image(image)).cast()) };
        let words = |address, len| {
            let bytes = os::snapshot_readable(address, len);
            bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect::<Vec<_>>()
        };
        match words(handle, size_of::<usize>()).pop()? {
            0 => Some(false),
            parsed => words(parsed, PARSED_BYTES).contains(&image).then_some(true),
        }
    }
}

/// False under `HIP_ENABLE_DEFERRED_LOADING=0`, by which a program asks that no code be loaded late.
pub fn loads_code_at_first_use() -> bool {
    // The runtime takes whatever is not a number for 0.
    let is_on = |value: &str| value.parse::<i32>().is_ok_and(|number| number != 0);
    env::var_os("HIP_ENABLE_DEFERRED_LOADING").is_none_or(|it| it.to_str().is_some_and(is_on))
}
