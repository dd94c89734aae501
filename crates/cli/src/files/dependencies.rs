//! What a program or library needs of ROCm.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hipshim_report::text_from_bytes;
use object::read::elf::{Dyn, FileHeader, Sym};
use object::{LittleEndian as LE, elf};
use regex_lite::Regex;

static ROCM_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    let names = "amdhip64|amd_comgr|amd_smi|hsa-|hip(blas|fft|rand|rtc|solver|sparse|tensor)|MIOpen|migraphx|rccl|\
                 roc(alution|blas|fft|m[-_]|profiler|rand|solver|sparse|tracer|tx)";
    Regex::new(&format!("^lib({names})")).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Dependencies {
    /// Their sonames.
    pub rocm_libraries: Vec<String>,
    run_paths: Vec<String>,
    /// Whether it calls HIP's run-time compiler.
    pub uses_hiprtc: bool,
}

impl Dependencies {
    /// `None` for a file that is not linked dynamically.
    pub fn read(file: &[u8]) -> Option<Self> {
        let sections = elf::FileHeader64::<LE>::parse(file).ok()?.sections(LE, file).ok()?;
        let (entries, names) = sections.dynamic(LE, file).ok()??;
        let names = sections.strings(LE, file, names).ok()?;
        let texts = |tags: &[_]| {
            let wanted = entries.iter().filter(|entry| tags.contains(&entry.d_tag(LE)));
            Vec::from_iter(wanted.filter_map(|entry| entry.string(LE, names).ok()).map(text_from_bytes))
        };
        let rocm_libraries: Vec<_> =
            texts(&[elf::DT_NEEDED]).into_iter().filter(|name| ROCM_LIBRARY.is_match(name)).collect();
        let symbols = sections.symbols(LE, file, elf::SHT_DYNSYM).ok()?;
        let compiles = |symbol| {
            Sym::is_undefined(symbol, LE) && symbols.symbol_name(LE, symbol) == Ok(b"hiprtcCompileProgram")
        };
        let uses_hiprtc = !rocm_libraries.is_empty() && symbols.iter().any(compiles);
        Some(Self { rocm_libraries, run_paths: texts(&[elf::DT_RPATH, elf::DT_RUNPATH]), uses_hiprtc })
    }

    /// Whether the file at `path` finds `library` through its own run paths.
    pub fn finds(&self, path: &Path, library: &str) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let origin = real.parent().unwrap_or(path).to_string_lossy();
        let expand = |directory: &str| {
            PathBuf::from(directory.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))
        };
        self.run_paths
            .iter()
            .flat_map(|list| list.split(':'))
            .any(|directory| expand(directory).join(library).exists())
    }
}
