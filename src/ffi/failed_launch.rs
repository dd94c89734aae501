//! Finding out why the runtime refused a launch. The last error stays as that left it.

use super::entry::{self, Inside};
use super::process;
use crate::compiled_in;
use crate::diag::{self, LaunchCause, LaunchLimit, Message, Name, recent};
use crate::hip::{Device, Error, Function, Shape, Stream};
use crate::os::{self, catch_panic};
use crate::runtime::{self, Hip, Quirk, last_error, layouts, masks};

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    Function(Function),
    /// By its address on the host.
    CompiledIn(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub kernel: Kernel,
    pub shape: Shape,
    pub stream: Stream,
}

impl Launch {
    /// Says why it gave `code`, once for each kernel and cause. False if the cause is not known.
    pub fn explain(&self, code: Error) -> bool {
        let (caller, _inside) = (entry::caller(), Inside::begin());
        let Some(binding) = runtime::bound() else { return false };
        if code == Error::NO_DEVICE {
            masks::check();
            return false;
        }
        let (name, home) = match self.kernel {
            Kernel::Function(function) => {
                process::modules().table.with(|table| table.name_of(function)).ok().flatten().unzip()
            }
            Kernel::CompiledIn(address) => (compiled_in::name_at(address).map(Into::into), None),
        };
        let cause = match self.kernel {
            Kernel::Function(Function(0)) | Kernel::CompiledIn(0) => {
                Some(LaunchCause::NullKernel { caller: os::file_mapped_at(caller) })
            }
            _ => self.cause(&Hip::new(binding), code, name.is_some(), home),
        };
        let Some(cause) = cause else { return false };
        last_error::note_explained(code);
        let _ = catch_panic(|| {
            let is_new = diag::is_new((&name, cause.kind()));
            let message = Message::LaunchFailed { kernel: name.as_deref().map(Name::short), code, cause };
            if is_new {
                diag::say(&message);
            }
            recent::remember(message);
        });
        true
    }

    /// `is_known` is false for a kernel that hipshim has not seen, which may be no kernel at all. `home` is the device of
    /// its module.
    fn cause(&self, hip: &Hip, code: Error, is_known: bool, home: Option<Device>) -> Option<LaunchCause> {
        let is_refusal =
            [Error::INVALID_VALUE, Error::INVALID_CONFIGURATION, Error::LAUNCH_FAILURE, Error::ILLEGAL_STATE]
                .contains(&code);
        let device = is_refusal.then(|| hip.device_of(self.stream.default_as_null()))??;
        let caps = hip.known_caps(device)?;
        let (limits, Shape { grid, block, shared_bytes }) = (caps.limits?, self.shape);
        if code == Error::ILLEGAL_STATE {
            return (!limits.has_host_atomics).then_some(LaunchCause::NoAtomics { device });
        }

        // The runtime gives 719 only after it has followed a function's handle.
        let is_live = is_known || code == Error::LAUNCH_FAILURE && matches!(self.kernel, Kernel::Function(_));
        let may_ask = is_live
            && home.is_none_or(|home| home == device)
            && hip.device_of(Stream::NULL) == Some(device)
            && !grid.contains(&0)
            && !caps.has(Quirk::SuccessErasesLastError)
            && !caps.is_hrx;
        let of_kernel = |attribute| {
            let function = match may_ask.then_some(self.kernel)? {
                Kernel::Function(function) => function,
                Kernel::CompiledIn(address) => hip.function_at(address).ok()?,
            };
            // SAFETY: the function is live and its device is current, as `may_ask` shows.
            u64::try_from(unsafe { hip.function_attribute(function, attribute) }.ok()?).ok()
        };
        let threads = block.into_iter().fold(1, |product: u64, side| product.saturating_mul(side.into()));
        let longest_side =
            grid.into_iter().zip(block).map(|(blocks, side)| u64::from(blocks) * u64::from(side)).max()?;
        let passes =
            |limit, value, most| (value > most).then_some(LaunchCause::PastLimit { limit, value, most });
        passes(LaunchLimit::DeviceThreads, threads, limits.block_threads)
            .or_else(|| passes(LaunchLimit::DeviceSharedBytes, shared_bytes, limits.shared_bytes))
            .or_else(|| passes(LaunchLimit::GridThreads, longest_side, u32::MAX.into()))
            .or_else(|| {
                let (limit, value, attribute) = match code {
                    Error::LAUNCH_FAILURE => {
                        (LaunchLimit::KernelThreads, threads, layouts::BLOCK_THREADS_LIMIT)
                    }
                    _ if shared_bytes > 0 && caps.has(Quirk::EnforcesSharedMemoryLimit) => {
                        (LaunchLimit::KernelSharedBytes, shared_bytes, layouts::SHARED_MEMORY_LIMIT)
                    }
                    _ => return None,
                };
                passes(limit, value, of_kernel(attribute)?)
            })
    }
}
