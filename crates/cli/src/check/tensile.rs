//! The directories of kernels that rocBLAS, hipBLASLt and hipSPARSELt load at run time.
//!
//! Each GPU needs an index, such as `TensileLibrary_lazy_gfx90a.dat`, and the code that the index names.
//! Other files for it, such as `Kernels.so-000-gfx90a.hsaco`, are of no use without those.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use hipshim_image::Target;

use super::names;

const PREFIX: &str = "TensileLibrary";

pub struct Library {
    pub name: &'static str,
    /// The variable that overrides where it looks for its kernels.
    pub variable: &'static str,
    /// It is false for libraries that programs often ship without kernels, only because something links to them.
    pub always_needs_kernels: bool,
}

pub const LIBRARIES: [Library; 3] = [
    Library { name: "rocBLAS", variable: "ROCBLAS_TENSILE_LIBPATH", always_needs_kernels: true },
    Library { name: "hipBLASLt", variable: "HIPBLASLT_TENSILE_LIBPATH", always_needs_kernels: false },
    Library { name: "hipSPARSELt", variable: "HIPSPARSELT_TENSILE_LIBPATH", always_needs_kernels: false },
];

impl Library {
    /// How its file's name starts.
    pub fn stem(&self) -> String {
        format!("lib{}.so", self.name.to_lowercase())
    }

    pub fn of(file: &Path) -> Option<&'static Self> {
        let name = file.file_name()?.to_str()?;
        LIBRARIES.iter().find(|library| name.starts_with(&library.stem()))
    }

    /// Where the library at `file` finds its kernels. The directory may be missing.
    pub fn directory(&self, file: &Path) -> PathBuf {
        if let Some(chosen) = env::var_os(self.variable).filter(|path| !path.is_empty()) {
            return chosen.into();
        }
        let name = self.name.to_lowercase();
        let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let usual = file.with_file_name(&name).join("library");
        // Debian has a directory for each version in between.
        let versions = fs::read_dir(real.with_file_name(&name)).into_iter().flatten().flatten();
        let file_name = real.file_name().unwrap_or_default().to_string_lossy();
        let mut versions: Vec<_> = versions.map(|version| version.file_name()).collect();
        versions.sort_by_key(|version| {
            (!file_name.contains(&format!(".so.{}", version.display())), version.clone())
        });
        let versioned = versions.iter().map(|version| format!("{name}/{}/library", version.display()));
        let places = [format!("{name}/library")].into_iter().chain(versioned);
        let places = places.chain([format!("../{name}/library"), "library".into()]);
        let mut candidates = places.flat_map(|place| [file, &real].map(|file| file.with_file_name(&place)));
        candidates.find(|directory| directory.is_dir()).unwrap_or(usual)
    }
}

/// The indexes and the code that were found in one directory.
#[derive(Default)]
pub struct Directory {
    is_tensile: bool,
    /// The processor of each index, or `None` for one that serves all, and whether it is a lazy one.
    indexes: Vec<(Option<Target>, bool)>,
    /// The targets of the files that a lazy index names.
    library_code: BTreeSet<Target>,
    all_code: BTreeSet<Target>,
}

/// The part of a data file's name between `TensileLibrary` and its extension.
pub fn data_name(file: &Path) -> Option<&str> {
    let (name, extension) = file.file_name()?.to_str()?.strip_prefix(PREFIX)?.split_once('.')?;
    matches!(extension.split('.').next(), Some("dat" | "yaml")).then_some(name)
}

impl Directory {
    pub fn add_data(&mut self, name: &str) {
        self.is_tensile = true;
        let (is_lazy, target) = name.strip_prefix("_lazy").map_or((false, name), |rest| (true, rest));
        if target.is_empty() {
            self.indexes.push((None, is_lazy));
        } else if let Some(target) = target.strip_prefix('_').and_then(names::whole_target) {
            self.indexes.push((Some(target), is_lazy));
        }
    }

    pub fn add_code(&mut self, file: &Path, targets: BTreeSet<Target>) {
        if file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
            self.is_tensile = true;
            self.library_code.extend(targets.iter().cloned());
        }
        self.all_code.extend(targets);
    }

    /// In a directory that is not Tensile's, any code will do.
    pub fn targets(&self) -> BTreeSet<Target> {
        let is_indexed = |code: &Target| {
            self.indexes.iter().any(|(index, is_lazy)| {
                index
                    .as_ref()
                    .is_none_or(|index| index.processor() == code.processor() || code.runs_on(index))
                    && (!is_lazy || self.library_code.contains(code))
            })
        };
        self.all_code.iter().filter(|code| !self.is_tensile || is_indexed(code)).cloned().collect()
    }
}
