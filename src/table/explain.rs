//! Working out why a load or a lookup failed.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use hipshim_image::{CodeObject, Eager, Escaped, Fit, Image, Target};

use super::lookup::View;
use super::symbols::Symbols;
use super::upload::{Form, ImageRef};
use super::{Content, Map, Table};
use crate::diag::recent::{self, Asked, Unexplained};
use crate::diag::{self, Id, LoadCause, Message, Miss, MissCause, Name};
use crate::hip::{Device, Error};
use crate::module::{Origin, Source, Wanted};
use crate::os::{self, Bytes};

/// What runtimes answer when the device has no room for sound code.
const CODES_OF_A_FULL_DEVICE: [Error; 3] =
    [Error::NO_BINARY_FOR_GPU, Error::SHARED_OBJECT_INIT_FAILED, Error::OUT_OF_MEMORY];

/// A thread keeps an image of up to this size after its unload, in case it is asked about a miss in it.
const KEPT_FOR_A_MISS: usize = 128 << 10;

impl Table {
    /// This cannot wait for a reader, since the bytes are gone when the load call returns.
    pub(super) fn diagnose_load(&self, upload: &ImageRef, content: &Content, code: Error) -> LoadCause {
        let other = |detail: String| LoadCause::Other { code, detail: Some(detail) };
        let machine = content.machine;
        if let Form::Opaque(why) = upload.form {
            return LoadCause::Opaque { code, why };
        }
        let image = match Image::open(upload.image(), None) {
            Ok(image) => image,
            Err(why) => return other(why.to_string()),
        };
        if !machine.knows(image.container()) {
            return other(format!("it is a {}, too new for HIP {}", image.container(), machine.version));
        }
        let Some(target) = &machine.target else { return LoadCause::Other { code, detail: None } };
        let Some(object) = image.candidates_for(Some(target)).next() else {
            return wrong_arch(&image, content.device, target, false);
        };
        let newest = machine.newest_code_object_version();
        match (object.version(), object.needs_eager_load()) {
            (Some(version), _) if version > newest => {
                LoadCause::TooNew { version, newest, runtime: machine.version }
            }
            (None, _) => other("it is not AMDGPU machine code".into()),
            _ if object.fits(target) != Fit::Yes => {
                other(format!("its target {} may not suit {target}", target_of(object)))
            }
            (_, None | Some(Eager::InitOrFini | Eager::ManagedVariable)) => {
                self.diagnose_full(content.device, code)
            }
            (_, Some(flaw)) => other(flaw.to_string()),
        }
    }

    /// For sound code that fits the device.
    pub(super) fn diagnose_full(&self, device: Device, code: Error) -> LoadCause {
        if !CODES_OF_A_FULL_DEVICE.contains(&code) {
            return LoadCause::Other { code, detail: None };
        }
        let (mut modules, mut bytes, mut callers) = (0, 0, Map::<usize, u64>::default());
        let _ = self.locked(|state| {
            for module in
                state.modules().filter(|module| module.real.is_some() && module.content.device == device)
            {
                modules += 1;
                bytes += module.content.size;
                *callers.entry(module.origin.caller).or_default() += 1;
            }
        });
        LoadCause::DeviceFull { code, device, modules, bytes, loaders: by_library(&callers) }
    }

    #[inline]
    pub(super) fn note_miss(&self, wanted: Wanted, name: &[u8], view: View) {
        let ids: &[Id] = match wanted {
            Wanted::Kernel => &[Id::KernelNotFound, Id::StaleBuffer],
            Wanted::Variable => &[Id::VariableNotFound],
        };
        if ids.iter().any(|&id| diag::wants(id)) {
            let _ = crate::os::catch_panic(|| self.say_miss(wanted, name, &view));
        }
        let asked = match view.content.copy.as_deref().map_or(0, <[u8]>::len) {
            0..=KEPT_FOR_A_MISS => Asked::Kept(view.content),
            _ => Asked::WhileLoaded(Arc::<Content>::downgrade(&view.content)),
        };
        recent::remember_miss(wanted, name, view.origin, asked);
    }

    #[cold]
    fn say_miss(&self, wanted: Wanted, name: &[u8], view: &View) {
        let id = if wanted == Wanted::Kernel { Id::KernelNotFound } else { Id::VariableNotFound };
        let cause = if self.is_stale_buffer(wanted, name, &view.origin, &view.content) {
            MissCause::StaleBuffer
        } else if diag::wants(id) {
            self.absence(wanted, name, &view.origin, &view.content)
        } else {
            return;
        };
        diag::say(&Message::Missed(Miss {
            wanted,
            name: Name(name.to_vec()),
            origin: view.origin.clone(),
            cause,
        }));
    }

    pub fn explain_miss(&self, miss: &Unexplained) -> Option<Message> {
        let Unexplained { wanted, name, origin, content } = miss.clone();
        let cause = match content.get().and_then(|content| content.downcast::<Content>().ok()) {
            Some(content) if self.is_stale_buffer(wanted, &name.0, &origin, &content) => {
                MissCause::StaleBuffer
            }
            Some(content) => self.absence(wanted, &name.0, &origin, &content),
            None => MissCause::Absent { near: None, elsewhere: vec![], disputed: vec![], is_rotated: false },
        };
        Some(Message::Missed(Miss { wanted, name, origin, cause }))
    }

    fn absence(&self, wanted: Wanted, name: &[u8], origin: &Origin, asked: &Content) -> MissCause {
        let near = asked
            .symbols(|| image_now_in(origin))
            .map(|symbols| diag::near_names(name, symbols.names(wanted)));
        let others = self.locked(|state| {
            let mut others = Map::default();
            for holder in state.holders() {
                let Some(module) = state.module(holder.module) else { continue };
                if module.content.device == asked.device && module.content.key != asked.key {
                    let first = || (module.id, Arc::clone(&module.content), holder.origin.clone());
                    others.entry(module.content.key).or_insert_with(first);
                }
            }
            others
        });
        let mut others: Vec<_> = others.unwrap_or_default().into_values().collect();
        others.sort_by_key(|&(id, ..)| id);
        let (mut elsewhere, mut disputed) = (Vec::new(), Vec::new());
        for (_, content, origin) in others {
            let Some(symbols) = content.symbols(|| image_now_in(&origin)) else { continue };
            if symbols.has(wanted, name) {
                elsewhere.push(origin);
            } else if wanted == Wanted::Kernel && content.disputes(name) {
                disputed.push(origin);
            }
        }
        MissCause::Absent { near, elsewhere, disputed, is_rotated: asked.is_rotated }
    }

    /// Whether the memory that a module came from now holds other code, never loaded, that has the kernel.
    fn is_stale_buffer(&self, wanted: Wanted, name: &[u8], origin: &Origin, asked: &Content) -> bool {
        let (Wanted::Kernel, Source::Memory(address)) = (wanted, &origin.source) else { return false };
        let Some(now) = image_now_at(*address) else { return false };
        let has_kernel = || {
            let symbols =
                Symbols::read(&Image::open(now.image(), None).ok()?, asked.machine.target.as_ref())?;
            Some(symbols.has(wanted, name))
        };
        now.key().is_some_and(|key| {
            Some(key) != asked.key && self.locked(|state| state.has_seen(key)) == Ok(false)
        }) && has_kernel() == Some(true)
    }
}

pub(super) fn wrong_arch(image: &Image, device: Device, target: &Target, refused: bool) -> LoadCause {
    let targets = image.objects().map(target_of).collect();
    LoadCause::WrongArch { targets, device, target: target.clone(), refused }
}

fn target_of(object: CodeObject) -> String {
    match object.target() {
        Some(target) => target.to_string(),
        None => object.id().map_or_else(|| "an unknown processor".into(), |id| Escaped(id).to_string()),
    }
}

/// Whether a load might succeed with more room on the device.
pub(super) fn may_lack_room(code: Error, cause: &LoadCause) -> bool {
    let is_hopeless = matches!(cause, LoadCause::WrongArch { .. } | LoadCause::TooNew { .. });
    CODES_OF_A_FULL_DEVICE.contains(&code) && !is_hopeless
}

/// What is now where a module came from.
fn image_now_in(origin: &Origin) -> Option<ImageRef<'static>> {
    match &origin.source {
        Source::Memory(address) => image_now_at(*address),
        Source::File(path) => Bytes::of_file(path).ok().map(ImageRef::measure),
    }
}

/// The program may free this memory at any moment, so only the kernel reads it.
fn image_now_at(address: usize) -> Option<ImageRef<'static>> {
    let mut len = 1;
    loop {
        let upload = ImageRef::measure(Bytes::owning(os::snapshot(address, len)?));
        match upload.form {
            Form::Truncated { needs, .. } if needs <= hipshim_image::limits::IMAGE_BYTES => {
                len = needs as usize
            }
            _ => return Some(upload),
        }
    }
}

/// Counts of modules by the library that loaded them, the largest first.
fn by_library(callers: &Map<usize, u64>) -> Vec<(String, u64)> {
    let mut libraries = Map::<String, u64>::default();
    for (&caller, &count) in callers {
        let path = os::file_mapped_at(caller).unwrap_or_default();
        let name = path.file_name().map_or(b"unknown code".as_slice(), OsStrExt::as_bytes);
        *libraries.entry(Escaped(name).to_string()).or_default() += count;
    }
    let mut libraries: Vec<_> = libraries.into_iter().collect();
    libraries.sort_by(|(a_name, a_count), (b_name, b_count)| (b_count, a_name).cmp(&(a_count, b_name)));
    libraries
}
