//! Whether every use of a compiled-in kernel is sure to pass through hipshim. Deferral depends on it.

use std::ffi::CStr;
use std::fs;
use std::path::Path;

use super::functions::with_function_list;
use super::{Binding, loader};
use crate::hip::Version;

/// The newest release whose headers and exports the tests compare with the function list.
const NEWEST_TESTED: Version = Version(7, 2);
/// The first functions that later releases added. Python wheels take the version out of the file's name.
const LATER_FUNCTIONS: [&CStr; 2] = [c"hipKernelGetParamInfo", c"hipKernelSetAttribute"];

macro_rules! name_the_uses {
    (
        intercepted $intercepted:tt forwarded $forwarded:tt
        uses { $($name:ident $arguments:tt $(-> $returned:ty)? => $uses:expr;)* } $($rest:tt)*
    ) => {
        const USES: &[&str] = &[$(concat!(stringify!($name), "\0")),*];
    };
}
with_function_list!(name_the_uses);

impl Binding {
    /// It makes no call into HIP, since that would start it.
    pub fn allows_deferral(&self) -> bool {
        let version = fs::canonicalize(self.path()).ok().and_then(|path| version_in_name(&path));
        let is_later = version > Some(NEWEST_TESTED) || LATER_FUNCTIONS.iter().any(|name| self.defines(name));
        // A tool behind hipshim would be handed placeholders that it never made.
        let [next, own] =
            [&self.next, &self.own].map(|it| it.__hipRegisterFatBinary.map(|real| real as usize));
        let uses = USES.iter().filter_map(|name| CStr::from_bytes_with_nul(name.as_bytes()).ok());
        let others = [c"dlsym", c"hipGetProcAddress", c"hipFuncSetAttribute"];
        !is_later && !self.is_hrx && next == own && loader::are_first_in_global_scope(uses.chain(others))
    }
}

fn version_in_name(path: &Path) -> Option<Version> {
    let mut numbers = path.file_name()?.to_str()?.split_once(".so.")?.1.split('.');
    Some(Version(numbers.next()?.parse().ok()?, numbers.next().unwrap_or("0").parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_a_file_name() {
        let version = |name| version_in_name(Path::new(name));
        assert_eq!(version("/lib/libamdhip64.so.7.13.26154-abc"), Some(Version(7, 13)));
        assert_eq!(version("libamdhip64.so.8"), Some(Version(8, 0)));
        assert_eq!(version("torch/lib/libamdhip64.so"), None);
    }
}
