//! Slices and working sets of compiled-in kernels. Most binaries supply one kernel to a run, so a set spans a library.
//!
//! One registration serves every device, so whatever is chosen for a kernel is a bundle with an entry for each kind of GPU.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use hipshim_image::{
    Buffer, Container, ContentKey, Extent, Image, KernelId, Slicer, Target, WorkingSet, is_compressed,
};
use hipshim_settings::Lazy;

use super::policy::{self, Loading};
use super::slices::{Slices, cut};
use super::used_kernels::UsedKernels;
use crate::os::{LeasedBytes, Memo, catch_panic};
use crate::runtime::{self, DeviceCaps};

/// The size of a library's code is not known without decompressing all of it, so its set has a fixed limit.
const MOST_SET_BYTES: u64 = 64 << 20;

/// One device of each kind.
pub type GpuKinds = &'static [&'static DeviceCaps];

/// A library's working set for each kind of GPU.
pub struct LibrarySets {
    kinds: GpuKinds,
    used: Vec<UsedKernels>,
}

/// One binary's code.
pub struct SlicedBinary {
    kinds: GpuKinds,
    /// These bytes cannot change.
    image: Arc<LeasedBytes>,
    /// For each kind of GPU, what admits a kernel from a set.
    keys: Vec<ContentKey>,
    opened: Memo<Option<Opened>>,
}

struct Opened {
    plain: Arc<LeasedBytes>,
    /// One for each kind of GPU. `None` if its kernels cannot be sliced.
    slicers: Option<Vec<Slicer>>,
    most_slices: usize,
}

impl LibrarySets {
    pub fn of(library: &Path, kinds: GpuKinds, slices: &Slices) -> Self {
        // The path only finds the set. No image begins with these letters.
        let key = ContentKey::of(&[b"library ", library.as_os_str().as_bytes()].concat());
        let used = |target| {
            UsedKernels::new(&slices.cache, (key, target), slices.cache.get((key, target)), MOST_SET_BYTES)
        };
        Self { kinds, used: targets(kinds).map(used).collect() }
    }

    /// The kernels that earlier runs used, and how many they are.
    pub fn bundle(&self) -> Option<(Buffer, usize)> {
        let bundle = bundle(self.kinds, self.used.iter().map(|used| &used.earlier))?;
        Some((bundle, self.used.first()?.earlier.members().len()))
    }

    pub fn save(&self) {
        self.used.iter().for_each(UsedKernels::finish);
    }
}

impl SlicedBinary {
    /// `None` if the header shows that the runtime should see the binary itself.
    pub fn new(image: Arc<LeasedBytes>, kinds: GpuKinds) -> Option<Self> {
        let keys = |bytes: &[u8]| {
            let Extent::Exact { container, len } = hipshim_image::extent(bytes) else { return None };
            let is_known = |caps: &&DeviceCaps| {
                caps.can_load_lazily(container) && caps.target.as_ref().is_some_and(Slicer::knows)
            };
            let bytes = bytes.get(..len as usize).filter(|_| kinds.iter().all(is_known))?;
            if let Container::Compressed { .. } = container {
                return Some(vec![ContentKey::of(bytes); kinds.len()]);
            }
            // Hashing only the device's entry leaves the others on the disk.
            let key = |target| {
                Some(ContentKey::of(Image::open(bytes, Some(target)).ok()?.object_for(target)?.bytes()))
            };
            targets(kinds).map(key).collect()
        };
        Some(Self { kinds, keys: catch_panic(|| image.read(keys)).ok()???, image, opened: Memo::default() })
    }

    /// Whether every kind of GPU has `kernel` in its set. If so, that counts as a use.
    pub fn is_in(&self, sets: &LibrarySets, kernel: &[u8]) -> bool {
        let each = || sets.used.iter().zip(self.ids(kernel));
        let is_in = each().all(|(used, id)| used.earlier.get(id).is_some());
        each().filter(|_| is_in).for_each(|(used, id)| used.note(id, || None));
        is_in
    }

    /// A copy of a kernel that [`Self::is_in`] the sets.
    pub fn slice_from(&self, sets: &LibrarySets, kernel: &[u8]) -> Option<Buffer> {
        let only = |(used, id): (&UsedKernels, _)| {
            WorkingSet::union(&[&used.earlier], |it| (it.id == id).then_some(0), u64::MAX)
        };
        bundle(self.kinds, &Vec::from_iter(sets.used.iter().zip(self.ids(kernel)).map(only)))
    }

    /// `None` if the whole binary should supply `kernel`, of which `earlier_slices` have been sliced. A kernel that is
    /// self-contained joins the sets either way.
    pub fn slice(&self, sets: Option<&LibrarySets>, kernel: &[u8], earlier_slices: usize) -> Option<Buffer> {
        let Opened { plain, slicers, most_slices } =
            self.opened.get_or_init(|| catch_panic(|| self.open()).ok()?).as_ref()?;
        let cut_each = |bytes: &[u8]| -> Option<Vec<WorkingSet>> {
            let image = Image::open(bytes, None).ok()?;
            slicers
                .as_ref()?
                .iter()
                .zip(&self.keys)
                .map(|(slicer, &key)| cut(slicer, &image, key, kernel))
                .collect()
        };
        let slices = catch_panic(|| plain.read(cut_each)).ok()???;
        for ((used, id), slice) in sets.iter().flat_map(|sets| &sets.used).zip(self.ids(kernel)).zip(&slices)
        {
            used.note(id, || Some(slice.clone()));
        }
        (earlier_slices < *most_slices).then(|| bundle(self.kinds, &slices))?
    }

    /// The image, if it has been opened and every kind of GPU has code in it. It is not compressed.
    pub fn plain(&self) -> Option<&Arc<LeasedBytes>> {
        Some(&self.opened.get()?.as_ref()?.plain)
    }

    fn ids(&self, kernel: &[u8]) -> impl Iterator<Item = KernelId> {
        self.keys.iter().map(|&key| KernelId::new(key, kernel))
    }

    fn open(&self) -> Option<Opened> {
        let plain = match self
            .image
            .read(|bytes| is_compressed(bytes).then(|| runtime::unpack(bytes, self.kinds)))?
        {
            Some(unpacked) => Arc::new(LeasedBytes::owning(unpacked?)),
            None => Arc::clone(&self.image),
        };
        let for_kind = |bytes: &[u8], caps: &DeviceCaps| {
            let target = caps.target.as_ref()?;
            hipshim_image::check(bytes, Some(target)).ok()?;
            let image = Image::open(bytes, Some(target)).ok()?;
            let analysis = image.analyse(Some(target))?;
            let most_slices = match policy::by_analysis(&analysis, caps, Lazy::Kernels) {
                Loading::Sliced(budget) => budget.most_slices,
                Loading::Lazy => 0,
                Loading::Eager => return Some((None, 0)),
            };
            Some((Slicer::new(&image, target).ok(), most_slices))
        };
        let each: Vec<_> = plain
            .read(|bytes| self.kinds.iter().map(|caps| for_kind(bytes, caps)).collect::<Option<_>>())??;
        let most_slices = each.iter().map(|&(_, most_slices)| most_slices).min()?;
        Some(Opened { plain, slicers: each.into_iter().map(|(slicer, _)| slicer).collect(), most_slices })
    }
}

fn targets(kinds: GpuKinds) -> impl Iterator<Item = &'static Target> {
    kinds.iter().filter_map(|caps| caps.target.as_ref())
}

/// `None` if a set is empty.
fn bundle<'a>(kinds: GpuKinds, sets: impl IntoIterator<Item = &'a WorkingSet>) -> Option<Buffer> {
    let objects: Vec<_> = targets(kinds).zip(sets).map(|(target, set)| (target, &set.object()[..])).collect();
    objects.iter().all(|(_, object)| !object.is_empty()).then(|| hipshim_image::pack(&objects))?
}
