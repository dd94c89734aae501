//! One registered fat binary.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use hipshim_image::{Container, Extent, extent};
use once_cell::race::OnceBox;

use crate::diag::{self, BinaryInfo, Event};
use crate::os;
use crate::runtime::FatBinary;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Its symbols are registered under the placeholder.
    HeldBack,
    /// The runtime took this long to register it.
    Immediate(Duration),
    /// The runtime would crash on it, or gave no handle. It knows none of its symbols.
    Refused,
}

pub struct Binary {
    pub fat: FatBinary,
    pub mode: Mode,
    pub(super) id: u64,
    /// In the program or library that registered it.
    address: usize,
    library: OnceBox<Option<Arc<Path>>>,
    is_recorded: AtomicBool,
    is_used: AtomicBool,
}

impl Binary {
    pub(super) fn new(fat: FatBinary, mode: Mode, address: usize) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (library, is_recorded, is_used) = Default::default();
        Self {
            fat,
            mode,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            address,
            library,
            is_recorded,
            is_used,
        }
    }

    /// What the program holds.
    pub(super) fn handle(&self) -> usize {
        let real = self.fat.real_handle().filter(|_| self.mode != Mode::HeldBack);
        real.unwrap_or_else(|| self.fat.placeholder())
    }

    pub(super) fn library(&self) -> Option<&Path> {
        self.library.get_or_init(|| Box::new(os::file_mapped_at(self.address))).as_deref()
    }

    pub(super) fn info(&self) -> BinaryInfo {
        let bytes = self.fat.read(|image| match extent(image) {
            Extent::Exact { container: Container::Compressed { decompressed, .. }, .. } => decompressed,
            Extent::Exact { len, .. } => len,
            _ => 0,
        });
        BinaryInfo { id: self.id, address: self.address, bytes }
    }

    /// Emits the event of its registration, once.
    pub(super) fn record_registration(&self) {
        if !self.is_recorded.swap(true, Ordering::Relaxed) {
            diag::record(|| Event::BinaryRegistered {
                binary: self.info(),
                deferred: self.mode == Mode::HeldBack && self.fat.real_handle().is_none(),
                started: match self.mode {
                    Mode::Immediate(took) => Instant::now().checked_sub(took),
                    Mode::HeldBack | Mode::Refused => None,
                },
            });
        }
    }

    /// Emits the event of its first use, once.
    pub(super) fn record_use(&self, symbol: &[u8], started: Option<Instant>) {
        if !self.is_used.swap(true, Ordering::Relaxed) {
            diag::record(|| Event::BinaryUsed { binary: self.info(), symbol, started });
        }
    }
}
