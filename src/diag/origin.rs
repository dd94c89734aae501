//! Where a module came from.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use hipshim_image::Escaped;
use hipshim_report::record::Call;

use super::recorder;
use super::text::{path_text, record_text};
use crate::os;

/// Where a load call got its image, and who made the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub source: Source,
    /// The return address of the load call. It is given a name only when someone reads it.
    pub caller: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Memory(usize),
    File(Arc<Path>),
}

impl Origin {
    /// The program or library that made the load call.
    pub fn library(&self) -> Option<Arc<Path>> {
        os::file_mapped_at(self.caller)
    }

    /// The load call, for a record.
    pub fn call(&self) -> Call<'_> {
        let path =
            if let Source::File(path) = &self.source { Some(path.as_os_str().as_bytes()) } else { None };
        Call { caller: recorder::file_at(self.caller), path: path.map(record_text) }
    }

    /// What to do about a truncated or damaged image, by the library that loaded it.
    pub(super) fn how_to_rebuild(&self) -> &'static str {
        const CACHES: [(&str, &str); 4] = [
            ("hip_utils", "delete Triton's cache, TRITON_CACHE_DIR or ~/.triton/cache"),
            ("/cupy", "delete CuPy's cache, CUPY_CACHE_DIR or ~/.cupy/kernel_cache"),
            ("libMIOpen", "delete MIOpen's cache, MIOPEN_CUSTOM_CACHE_DIR or ~/.cache/miopen"),
            ("libtorch", "delete PyTorch's caches, ~/.cache/torch/kernels and TORCHINDUCTOR_CACHE_DIR"),
        ];
        let library = self.library();
        let known = CACHES
            .iter()
            .find(|(part, _)| library.as_ref().is_some_and(|it| it.to_string_lossy().contains(part)));
        match (&self.source, known) {
            (Source::File(_), _) => "if it comes from a cache, delete that file so that it is built again",
            (Source::Memory(_), Some((_, advice))) => advice,
            (Source::Memory(_), None) => {
                "if it comes from a cache, delete that entry so that it is built again"
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Memory(address) => write!(f, "the image at {address:#x}")?,
            Source::File(path) => path_text(path).fmt(f)?,
        }
        match self.library().as_deref().and_then(Path::file_name) {
            Some(library) => write!(f, " (from {})", Escaped(library.as_bytes())),
            None => Ok(()),
        }
    }
}
