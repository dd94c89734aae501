//! What a binary's image holds for one target, as far as that is cheap to find out.

use hipshim_image::{Container, Damage, Extent, Image, SymbolIndex, Target, Unreadable, extent};

use super::devices::{Devices, devices_by_code, targets_in};
use crate::os::catch_panic;
use crate::runtime::{self, FatBinary, Format};

/// Checking a compressed bundle that was not held back means decompressing it a second time, beside the runtime.
/// Nine in ten of rocBLAS's, rocSOLVER's and rocSPARSE's are smaller than this.
const MOST_DECOMPRESSED_BYTES: u64 = 24 << 20;

#[derive(Default)]
pub(super) struct DeviceCode {
    /// The runtime would crash on it.
    pub damage: Option<Damage>,
    symbols: Option<SymbolIndex>,
}

impl DeviceCode {
    pub fn examine(fat: &FatBinary, target: Option<&Target>) -> Self {
        match open(fat, target, |image| image.symbols(target)) {
            Some(Ok(symbols)) => Self { damage: None, symbols },
            Some(Err(Unreadable::Damaged(damage))) => Self { damage: Some(damage), symbols: None },
            _ => Self::default(),
        }
    }

    /// Whether the runtime is sure not to find `name`, and so to abort.
    pub fn lacks(&self, fat: &FatBinary, target: Option<&Target>, name: &[u8]) -> bool {
        let is_absent = |symbols: &SymbolIndex| {
            let kinds = symbols.get(name);
            !(kinds.kernel || kinds.function || kinds.variable)
        };
        // The runtime goes by the metadata, where hand-written assembly can name a kernel unlike its symbol.
        let is_unnamed = |image: &Image| {
            let mut kernels = image.candidates_for(target).map(|object| object.kernels());
            kernels.all(|kernels| kernels.is_ok_and(|all| all.iter().all(|it| it.name != name)))
        };
        self.symbols.as_ref().is_some_and(is_absent) && open(fat, target, is_unnamed) == Some(Ok(true))
    }
}

/// `None` if the image is not examined.
pub(super) fn open<T>(
    fat: &FatBinary,
    target: Option<&Target>,
    reader: impl Fn(&Image) -> T,
) -> Option<Result<T, Unreadable>> {
    let open = |bytes: &[u8]| match extent(bytes) {
        _ if fat.format() != Format::Image => None,
        Extent::Exact { container: Container::Compressed { decompressed, .. }, len }
            if decompressed > MOST_DECOMPRESSED_BYTES && len <= bytes.len() as u64 =>
        {
            None
        }
        _ => {
            let checked = hipshim_image::check(bytes, target).map_err(Unreadable::Damaged);
            Some(checked.and_then(|()| Image::open(bytes, target)).map(|image| reader(&image)))
        }
    };
    catch_panic(|| fat.unpacked().map_or_else(|| fat.read(open), open)).ok()?
}

/// Decompresses a held-back bundle, so that its first use needs no temporary directory.
pub(super) fn unpack(fat: &FatBinary, devices: &Devices) {
    fat.unpack(|image| {
        // HIP 6 stops at the first device with no code in a plain bundle, but goes on in a compressed one.
        let (usable, lacking) = devices_by_code(&targets_in(image)?, &devices.caps);
        let skips_a_device = lacking.first().is_some_and(|lacking| usable.last() > Some(lacking));
        runtime::unpack(image, &devices.caps).filter(|_| !skips_a_device)
    });
}

/// The bytes that the headers claim and those that are readable, if the second are fewer.
pub(super) fn truncation(fat: &FatBinary) -> Option<(u64, u64)> {
    let measure = |bytes: &[u8]| match extent(bytes) {
        Extent::Exact { len, .. } | Extent::AtLeast(len) => Some((len, bytes.len() as u64)),
        Extent::Opaque(_) => None,
    };
    fat.read(measure).filter(|(needs, has)| needs > has && fat.format() == Format::Image)
}
