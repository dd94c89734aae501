//! The calls that name a kernel or variable which is not yet known to work.

use std::ffi::CString;
use std::sync::Arc;

use hipshim_report::record::{Call, Record};
use hipshim_settings::{BadLaunch, Lazy};

use super::binary::Binary;
use super::devices::Devices;
use super::fat_binary::Format;
use super::symbols::{Route, Symbol};
use super::{index, registration, slices};
use crate::code::Slices;
use crate::config;
use crate::diag::{self, CallResult, Cause, Message, Name, recent, record_text};
use crate::hip::{Device, Error, Shape, Status, Stream, SymbolKind};
use crate::os::{self, catch_panic};
use crate::runtime::{DeviceCaps, Hip, Quirk, Runtime, last_error};

/// One kernel or variable that a call names.
#[derive(Clone, Copy)]
pub struct Use {
    pub address: usize,
    /// It decides the device. NULL stands for the current one.
    pub stream: Stream,
    pub need: SymbolNeed,
    /// If the call is a launch.
    pub shape: Option<Shape>,
}

/// What a call needs of the symbol that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SymbolNeed {
    /// The code, for a launch that crashes some releases if they cannot load it.
    Launch,
    /// The code, for a launch that returns an error if the runtime cannot load it.
    CheckedLaunch,
    /// The code.
    Code,
    /// The code, but programs make this call to learn whether there is any.
    Query,
    /// The code, in releases that act on an attribute.
    Attribute,
    /// The code in releases that keep a cache configuration, and only the registration in others.
    CacheConfig,
    /// Only the registration. The call neither loads code nor fails for lack of it.
    Registration,
}

/// What the runtime answers when it has no usable code for a symbol.
const LOAD_ERRORS: [Error; 5] = [
    Error::INVALID_DEVICE_FUNCTION,
    Error::INVALID_IMAGE,
    Error::NO_BINARY_FOR_GPU,
    Error::INVALID_KERNEL_FILE,
    Error::SHARED_OBJECT_INIT_FAILED,
];

/// Makes the program's call through `real`, unless the runtime would crash in it.
pub fn guard(
    hip: &Hip,
    slices: &Slices,
    uses: impl Iterator<Item = Use>,
    real: impl FnOnce() -> Status,
) -> Status {
    let mut first_uses: Vec<_> = uses.filter_map(|used| FirstUse::find(hip, slices, used)).collect();
    let Some(first) = first_uses.first() else { return real() };
    first_uses.iter().try_for_each(FirstUse::check_pending_error)?;

    let started = diag::clock();
    let _activity = diag::activity(|| Record::Began {
        first_use: true,
        call: Call { caller: first.binary.for_record().library, path: None },
        symbol: Some(record_text(first.name.to_bytes()).into_owned().into()),
    });
    let prepared = first_uses.iter_mut().try_for_each(FirstUse::prepare);
    let outcome = prepared.and_then(|()| first_uses.iter().fold(real(), |outcome, it| it.finish(outcome)));
    outcome.err().filter(|code| LOAD_ERRORS.contains(code)).into_iter().for_each(last_error::note_explained);
    for FirstUse { binary, name, .. } in &first_uses {
        binary.record_use(name.to_bytes(), started, || index::placeholder_count(binary));
    }
    outcome
}

struct FirstUse<'a> {
    hip: &'a Hip,
    slices: &'a Slices,
    used: Use,
    binary: Arc<Binary>,
    symbol: Symbol,
    name: CString,
    /// Where the call needs the code, if it does.
    device: Option<(&'static Devices, Device)>,
}

/// Why a call must not reach the runtime.
struct Refusal {
    cause: Cause,
    /// False if the bare call would only return an error.
    would_crash: bool,
}

impl<'a> FirstUse<'a> {
    fn find(hip: &'a Hip, slices: &'a Slices, mut used: Use) -> Option<Self> {
        used.stream = used.stream.default_as_null();
        let is_ready_here =
            || hip.device_of(used.stream).is_some_and(|it| index::is_ready_on(used.address, it));
        if Devices::known().is_some_and(|devices| devices.are_mixed()) && is_ready_here() {
            return None;
        }
        registration::before_use(hip.functions(), used.address);
        let (binary, symbol) = index::find(used.address)?;
        Some(Self {
            hip,
            slices,
            used,
            name: binary.fat.read_name(&symbol.name),
            binary,
            symbol,
            device: None,
        })
    }

    fn check_pending_error(&self) -> Status {
        let is_checked = self.symbol.kind == SymbolKind::Kernel
            && !self.symbol.is_used
            && !matches!(self.used.need, SymbolNeed::Registration | SymbolNeed::CacheConfig)
            && !config::settings().disable;
        if is_checked {
            last_error::check_pending(self.hip, || Name::short(self.name.to_bytes()))
        } else {
            Ok(())
        }
    }

    /// Registers the binary if it was held back. An error here is the result of the program's call.
    fn prepare(&mut self) -> Status {
        if self.used.need == SymbolNeed::Registration && matches!(self.symbol.route, Route::Empty(_)) {
            return Ok(());
        }
        if !self.needs_code() {
            // Some of these calls leave the last error alone, so this makes none that would erase it.
            self.register(|| Devices::without_side_effects(self.hip));
            return Ok(());
        }
        let current = self.hip.current_device()?;
        let devices = Devices::of(self.hip)?;
        let stream = Some(self.used.stream).filter(|&stream| stream != Stream::NULL);
        let device = stream.and_then(|stream| self.hip.device_of(stream)).unwrap_or(current);
        let caps = self.hip.caps(device);
        let is_ignored = self.used.need == SymbolNeed::Attribute && caps.has(Quirk::IgnoresKernelAttributes);
        if is_ignored || config::settings().disable {
            self.register(|| Some(devices));
            return Ok(());
        }
        self.device = Some((devices, device));
        let checked = if self.is_sliced(&self.binary, &self.symbol, || Some(devices)) {
            self.register_alternatives(|| Some(devices));
            self.load_for_launch(devices, device, current)
        } else {
            self.check_image(devices, caps).and_then(|()| self.check_loadable(devices, device, current))
        };
        checked.map_err(|refusal| self.refuse(refusal))
    }

    fn needs_code(&self) -> bool {
        match self.used.need {
            SymbolNeed::Registration => false,
            SymbolNeed::CacheConfig => Devices::without_side_effects(self.hip).is_some_and(|devices| {
                devices.caps.iter().any(|caps| caps.has(Quirk::LoadsCodeForCacheConfig))
            }),
            _ => true,
        }
    }

    /// Makes sure that the runtime can follow the symbol to its code, if it takes that binary at all.
    fn register(&self, devices: impl Fn() -> Option<&'static Devices>) {
        self.register_alternatives(&devices);
        if !self.is_sliced(&self.binary, &self.symbol, &devices) {
            self.register_whole(&self.binary, devices);
        }
    }

    fn register_alternatives(&self, devices: impl Fn() -> Option<&'static Devices>) {
        for (binary, symbol) in index::alternatives(&self.binary, self.used.address) {
            if !self.is_sliced(&binary, &symbol, &devices) {
                self.register_whole(&binary, &devices);
            }
        }
    }

    /// Whether a slice or a working set supplies the symbol. If that is still open, this settles it.
    fn is_sliced(
        &self,
        binary: &Binary,
        symbol: &Symbol,
        devices: impl Fn() -> Option<&'static Devices>,
    ) -> bool {
        let Route::Empty(_) = symbol.route else { return symbol.route == Route::Sliced };
        let Some(devices) = devices().filter(|_| config::settings().lazy == Lazy::Kernels) else {
            return false;
        };
        if binary.fat.format() == Format::Image {
            self.hip.start_unbundler();
        }
        os::with_ample_stack(|| slices::fill(self.hip, self.slices, devices, binary, symbol))
    }

    fn register_whole(&self, binary: &Binary, devices: impl Fn() -> Option<&'static Devices>) {
        if binary.is_held_back() && !binary.fat.is_placeholder_filled() {
            devices().inspect(|devices| binary.unpack(devices));
            if binary.fat.fill_placeholder(self.hip.functions()) {
                binary.record_whole();
            }
        }
        binary.fat.parsed().inspect(|&parsed| _ = index::fill(binary, self.used.address, parsed, false));
    }

    /// Looks in the image for what the runtime would crash or abort on.
    fn check_image(&self, devices: &Devices, caps: &'static DeviceCaps) -> Result<(), Refusal> {
        if self.binary.is_held_back() {
            self.binary.unpack(devices);
        }
        let is_readable = self.binary.fat.format() == Format::Image && !self.binary.fat.is_truncated();
        let check = || {
            index::code_of(&self.binary, caps.target.as_ref()).check_symbol(
                self.symbol.kind,
                self.name.to_bytes(),
                caps,
            )
        };
        if is_readable { check().map_err(|cause| Refusal { cause, would_crash: true }) } else { Ok(()) }
    }

    /// Registers the binary, and finds out whether the runtime would crash for lack of its code.
    fn check_loadable(
        &self,
        devices: &'static Devices,
        device: Device,
        current: Device,
    ) -> Result<(), Refusal> {
        let (fat, caps) = (&self.binary.fat, self.hip.caps(device));
        let refusal = |code, would_crash| Refusal {
            cause: self.binary.cause(devices, (device, caps), code),
            would_crash,
        };
        self.register_alternatives(|| Some(devices));
        self.register_whole(&self.binary, || Some(devices));
        if fat.real_handle().is_none() {
            return Err(refusal(
                Error::INVALID_IMAGE,
                fat.is_truncated() || caps.has(Quirk::CrashesOnUnknownWrapper),
            ));
        }
        let survives_no_code = !caps.has(Quirk::CrashesWithoutCode);
        if self.is_launch() && self.binary.was_rejected() && !survives_no_code {
            return Err(refusal(Error::INVALID_IMAGE, true));
        }
        if !self.may_crash(caps) {
            return Ok(());
        }
        // Asking the runtime first would change the code that it gives a launch with no code for the device.
        if survives_no_code && fat.format() == Format::Kpack && !devices.are_mixed() {
            return Ok(());
        }
        let is_bundle = fat.image().read(|image| !image.starts_with(b"\x7fELF")) == Some(true);
        if survives_no_code
            && is_bundle
            && let Some(cause) = self.binary.wrong_arch(devices, device)
        {
            // ROCm 7.10 passes for 7.11, and does crash, so the message must come first.
            if matches!(cause, Cause::WrongArch { .. }) {
                self.explain(cause, CallResult::Error);
            }
            return Ok(());
        }
        self.load_for_launch(devices, device, current)
    }

    /// Whether the call would crash if the runtime could not load the code.
    fn may_crash(&self, caps: &DeviceCaps) -> bool {
        self.used.need == SymbolNeed::Launch && caps.has(Quirk::CrashesOnUnloadableKernel)
    }

    /// Only the runtime knows all the reasons why it may not load code, so it is asked.
    fn load_for_launch(&self, devices: &Devices, device: Device, current: Device) -> Result<(), Refusal> {
        let caps = self.hip.caps(device);
        if !self.may_crash(caps) {
            return Ok(());
        }
        let is_elsewhere = device != current && self.hip.set_device(device).is_ok();
        let outcome = self.hip.load_kernel(self.used.address);
        if is_elsewhere {
            let _ = self.hip.set_device(current);
        }
        match outcome {
            Err(Error::INVALID_KERNEL_FILE) if !caps.has(Quirk::CrashesWithoutCode) => Ok(()),
            _ => outcome.map_err(|code| Refusal {
                cause: self.binary.cause(devices, (device, caps), code),
                would_crash: true,
            }),
        }
    }

    fn is_launch(&self) -> bool {
        matches!(self.used.need, SymbolNeed::Launch | SymbolNeed::CheckedLaunch)
    }

    fn refuse(&self, Refusal { cause, would_crash }: Refusal) -> Error {
        if would_crash && self.is_launch() && config::settings().bad_launch == BadLaunch::Abort {
            self.explain(cause, CallResult::Abort);
            std::process::abort();
        }
        self.explain(cause, self.failure());
        match self.symbol.kind {
            SymbolKind::Kernel => self.hip.fail_for_unknown_kernel(),
            SymbolKind::Variable => self.hip.fail_for_unknown_variable(),
        }
    }

    /// Returns the result of the program's call.
    fn finish(&self, outcome: Status) -> Status {
        let Some((devices, device)) = self.device else { return outcome };
        match outcome {
            Ok(()) => index::set_ready(self.used.address, devices.are_mixed().then_some(device)),
            Err(code) if LOAD_ERRORS.contains(&code) => {
                self.explain(
                    self.binary.cause(devices, (device, self.hip.caps(device)), code),
                    self.failure(),
                );
                // Without hipshim the kernel would have been registered under a null handle, which has its own code.
                if self.binary.was_rejected()
                    && self.symbol.kind == SymbolKind::Kernel
                    && self.used.need != SymbolNeed::Query
                {
                    return Err(self.hip.fail_for_unknown_kernel());
                }
                // The first call to parse an early binary has a code of its own, which hipshim's registration has used up.
                if self.binary.is_early()
                    && self.binary.fat.take_rejection()
                    && self.is_launch()
                    && code == Error::INVALID_KERNEL_FILE
                {
                    return Err(self.hip.fail_for_invalid_image());
                }
            }
            Err(_) => {}
        }
        outcome
    }

    fn failure(&self) -> CallResult {
        if self.used.need == SymbolNeed::Query { CallResult::Answer } else { CallResult::Error }
    }

    /// Says why the symbol cannot be used, once for each library unless the process is about to abort.
    fn explain(&self, cause: Cause, result: CallResult) {
        let _ = catch_panic(|| {
            let (kind, name, library) =
                (self.symbol.kind, Name::short(self.name.to_bytes()), self.binary.library());
            let message = Message::Unusable { kind, name, library: library.map(Into::into), cause, result };
            if diag::is_new((library, message.id().target(), message.level())) {
                diag::say(&message);
            } else if result == CallResult::Abort {
                // A report needs it only once.
                diag::write_line(message.id(), Some(message.level()), format_args!("{message}"));
            }
            recent::remember(message);
        });
    }
}
