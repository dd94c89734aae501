//! One fat binary that the program has registered.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use hipshim_report::record::{self, Record};
use once_cell::race::OnceBox;

use super::devices::Devices;
use super::fat_binary::{FatBinary, Format};
use crate::code::{self, BUNDLE_HEADER_BYTES, Code, SlicedBinary};
use crate::diag::{self, Cause, record_text, recorder};
use crate::hip::{Device, Error};
use crate::os::{self, LeasedBytes, Memo};
use crate::runtime::{self, DeviceCaps};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registration {
    /// Its symbols are registered under placeholders. It `is_late` if HIP had started.
    HeldBack { is_late: bool, by_kernel: bool },
    /// The runtime took this long to register it.
    Immediate(Duration),
    /// The runtime would crash on it, or gave no handle. It knows none of its symbols.
    Refused,
}

pub struct Binary {
    pub fat: FatBinary,
    pub registration: Registration,
    pub(super) id: u64,
    /// In the program or library that registered it.
    address: usize,
    library: OnceBox<Option<Arc<Path>>>,
    pub(super) sliced: Memo<Option<SlicedBinary>>,
    is_recorded: AtomicBool,
    is_used: AtomicBool,
    is_whole: AtomicBool,
}

impl Binary {
    pub(super) fn new(fat: FatBinary, registration: Registration, address: usize) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (id, (library, sliced, is_recorded, is_used, is_whole)) =
            (NEXT_ID.fetch_add(1, Ordering::Relaxed), Default::default());
        Self { fat, registration, id, address, library, sliced, is_recorded, is_used, is_whole }
    }

    pub(super) fn is_held_back(&self) -> bool {
        matches!(self.registration, Registration::HeldBack { .. })
    }

    /// Whether it is held back although the runtime had not started.
    pub(super) fn is_early(&self) -> bool {
        matches!(self.registration, Registration::HeldBack { is_late: false, .. })
    }

    /// Whether the program would have got a null handle for it.
    pub(super) fn was_rejected(&self) -> bool {
        self.fat.was_rejected() && !self.is_early()
    }

    /// What the program holds.
    pub(super) fn handle(&self) -> usize {
        self.fat.real_handle().filter(|_| !self.is_held_back()).unwrap_or_else(|| self.fat.placeholder())
    }

    pub(super) fn library(&self) -> Option<&Path> {
        self.library.get_or_init(|| Box::new(os::file_mapped_at(self.address))).as_deref()
    }

    /// Decompresses a held-back bundle, so that its first use needs no temporary directory.
    pub(super) fn unpack(&self, devices: &Devices) {
        let decompress = |image: &[u8]| {
            // HIP 6 stops at the first device with no code in a plain bundle, but goes on in a compressed one.
            let (usable, lacking) = code::devices_by_code(&code::targets_in(image)?, &devices.caps);
            let skips_a_device = lacking.first().is_some_and(|lacking| usable.last() > Some(lacking));
            (!skips_a_device).then(|| runtime::unpack(image, &devices.caps))?
        };
        self.fat.unpack(|| match self.sliced.get().and_then(|sliced| sliced.as_ref()?.plain()) {
            Some(plain) => Some(Arc::clone(plain)),
            None => Some(Arc::new(LeasedBytes::owning(self.fat.image().read(decompress)??))),
        });
    }

    /// The cause, if its header has no code for `device`.
    pub(super) fn wrong_arch(&self, devices: &Devices, device: Device) -> Option<Cause> {
        self.fat.image().read(|image| code::wrong_arch(image, &devices.caps, device))?
    }

    /// Why the runtime gave `code` for it on `device`.
    pub(super) fn cause(
        &self,
        devices: &Devices,
        (device, caps): (Device, &'static DeviceCaps),
        code: Error,
    ) -> Cause {
        let (runtime, processor) = (caps.version, caps.processor());
        let is_alike =
            |other: &Device| devices.caps.get(*other as usize).is_some_and(|it| it.target == caps.target);
        let (alike, others): (Vec<_>, Vec<_>) = (0..devices.caps.len() as Device).partition(is_alike);
        match (self.fat.format(), others.first()) {
            (Format::Image, _) if self.fat.is_truncated() => Cause::Truncated { needs: u64::MAX, has: None },
            (Format::Image, _) => {
                let fault = || {
                    Code::of_fat_binary(self.fat.image_for_runtime(), caps.target.as_ref())
                        .fault((device, caps), code)
                };
                self.wrong_arch(devices, device).or_else(fault).unwrap_or(Cause::Other { code, detail: None })
            }
            (Format::Kpack, _) if matches!(self.sliced.get(), Some(Some(_))) => {
                Cause::Other { code, detail: None }
            }
            (Format::Kpack, _) if self.fat.real_handle().is_none() => Cause::KpackUnsupported { runtime },
            // With several kinds of GPU, HIP takes one kind's code from the archives and gives it to all.
            (Format::Kpack, Some(&other)) if !self.fat.was_rejected() => {
                Cause::KpackOfOtherDevice { device, processor, other, alike }
            }
            (Format::Kpack, _) => Cause::KpackLacksCode { device, processor },
            (Format::Unknown, _) => Cause::UnknownWrapper { runtime },
        }
    }

    pub(super) fn for_record(&self) -> record::Binary {
        // Touching each header would map tens of megabytes around them, which the bare runtime never reads.
        let image = self.fat.image();
        let from_file =
            || code::decompressed_size(&os::read_from_file(image.address(), BUNDLE_HEADER_BYTES)?);
        let is_in_file = self.fat.is_embedded() && self.fat.format() == Format::Image;
        let bytes = is_in_file
            .then(from_file)
            .flatten()
            .or_else(|| image.read(code::decompressed_size)?)
            .unwrap_or(0);
        record::Binary { id: self.id, library: recorder::file_at(self.address), bytes }
    }

    /// Only the first call has an effect.
    pub(super) fn record_registration(&self) {
        if !self.is_recorded.swap(true, Ordering::Relaxed) {
            let took = if let Registration::Immediate(took) = self.registration { Some(took) } else { None };
            diag::record_timed(took.and_then(|took| diag::clock()?.checked_sub(took)), || {
                Record::BinaryRegistered {
                    binary: self.for_record(),
                    // The bare runtime would not have unpacked any other.
                    held_back: matches!(self.registration, Registration::HeldBack { is_late: true, .. })
                        && self.fat.needs_unpacking()
                        && self.fat.real_handle().is_none(),
                }
            });
        }
    }

    /// Counts a binary that went to the runtime whole although its kernels could go one at a time, once.
    pub(super) fn record_whole(&self) {
        if matches!(self.registration, Registration::HeldBack { by_kernel: true, .. })
            && !self.is_whole.swap(true, Ordering::Relaxed)
        {
            diag::record(|| Record::BinaryPart {
                binary: self.id,
                part: record::Part::Whole,
                bytes: self.for_record().bytes,
            });
        }
    }

    /// Only the first call has an effect.
    pub(super) fn record_use(
        &self,
        symbol: &[u8],
        started: Option<Instant>,
        sliced_kernels: impl FnOnce() -> u64,
    ) {
        if !self.is_used.swap(true, Ordering::Relaxed) {
            diag::record_timed(started, || Record::BinaryUsed {
                binary: self.for_record(),
                symbol: record_text(symbol),
                sliced_kernels: sliced_kernels(),
            });
        }
    }
}
