//! Working sets: sliced kernels that share one code object, so that one load brings them all.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use super::Slicer;
use super::link::{self, Kernel};
use crate::buffer::Buffer;
use crate::key::ContentKey;
use crate::symbols::name_hash;

/// A stored [`Member`] is its fields in order, little-endian.
const MEMBER_BYTES: usize = 32;

/// One kernel of one image. Names repeat across images, so a name alone admits no kernel from a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KernelId {
    image: u128,
    name: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: KernelId,
    /// The number of the latest run that used it.
    pub last_run: u32,
    pub device_bytes: u32,
}

/// A slice is a set with one member.
#[derive(Clone, Default)]
pub struct WorkingSet {
    /// In the order of their ids.
    members: Vec<Member>,
    object: Arc<Buffer>,
}

impl KernelId {
    pub fn new(image: ContentKey, name: &[u8]) -> Self {
        Self { image: image.hash, name: name_hash(name) }
    }
}

impl Member {
    fn to_bytes(self) -> Vec<u8> {
        let Self { id: KernelId { image, name }, last_run, device_bytes } = self;
        [&image.to_le_bytes()[..], &name.to_le_bytes(), &last_run.to_le_bytes(), &device_bytes.to_le_bytes()]
            .concat()
    }

    fn from_bytes(bytes: &[u8; MEMBER_BYTES]) -> Self {
        fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
            std::array::from_fn(|byte| bytes[at + byte])
        }
        Self {
            id: KernelId {
                image: u128::from_le_bytes(field(bytes, 0)),
                name: u64::from_le_bytes(field(bytes, 16)),
            },
            last_run: u32::from_le_bytes(field(bytes, 24)),
            device_bytes: u32::from_le_bytes(field(bytes, 28)),
        }
    }
}

impl WorkingSet {
    /// `slice` is what [`Slicer::slice`] gave for that kernel.
    pub fn of_slice(id: KernelId, slice: Vec<u8>) -> Option<Self> {
        let device_bytes =
            Slicer::for_elf(&slice).ok()?.find(&slice, id.name).ok()?.device_bytes().try_into().ok()?;
        Some(Self { members: vec![Member { id, last_run: 0, device_bytes }], object: Arc::new(slice.into()) })
    }

    /// From [`Self::members_as_bytes`] and [`Self::object`]. Only a checksum can tell whether they were altered.
    pub fn from_bytes(members: &[u8], object: Vec<u8>) -> Self {
        Self {
            members: members.as_chunks().0.iter().map(Member::from_bytes).collect(),
            object: Arc::new(object.into()),
        }
    }

    pub fn members_as_bytes(&self) -> Vec<u8> {
        self.members.iter().flat_map(|member| member.to_bytes()).collect()
    }

    /// The code object. It has no bytes if there is no member.
    pub fn object(&self) -> &Arc<Buffer> {
        &self.object
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn get(&self, id: KernelId) -> Option<Member> {
        self.members.get(self.members.binary_search_by_key(&id, |member| member.id).ok()?).copied()
    }

    /// The members of all `sets`, for which `last_run` gives a number. The most recently used come first, as long as they
    /// fit in `most_bytes`. A kernel that cannot share a code object with those is left out.
    pub fn union(sets: &[&Self], last_run: impl Fn(Member) -> Option<u32>, most_bytes: u64) -> Self {
        let mut wanted = BTreeMap::new();
        for (source, member) in
            sets.iter().enumerate().flat_map(|(at, set)| set.members.iter().map(move |it| (at, it)))
        {
            if let Some(last_run) = last_run(*member) {
                wanted.entry(member.id).or_insert((source, Member { last_run, ..*member }));
            }
        }
        let mut wanted = Vec::from_iter(wanted.into_values());
        wanted.sort_by_key(|(_, member)| Reverse(member.last_run));

        let slicers: Vec<_> = sets.iter().map(|_| OnceCell::new()).collect();
        let (mut kernels, mut members, mut room, mut first) = (BTreeMap::new(), Vec::new(), most_bytes, None);
        for (source, member) in wanted {
            let object = &sets[source].object;
            let Some(slicer) = slicers[source].get_or_init(|| Slicer::for_elf(object).ok()) else { continue };
            let Ok(kernel) = slicer.find(object, member.id.name) else { continue };
            if !slicer.has_header_of(first.get_or_insert(slicer)) {
                continue;
            }
            match (kernels.entry(member.id.name), room.checked_sub(member.device_bytes.into())) {
                (Entry::Occupied(namesake), _) if kernel.is_same_as(namesake.get()) => {}
                (Entry::Vacant(place), Some(left)) => (_, room) = (place.insert(kernel), left),
                _ => continue,
            }
            members.push(member);
        }
        members.sort_by_key(|member| member.id);
        let object = first.filter(|_| !members.is_empty()).and_then(|slicer| {
            link::code_object(&slicer.header, slicer.family, &Vec::from_iter(kernels.into_values()))
        });
        object.map_or_else(Self::default, |object| Self { members, object: Arc::new(object.into()) })
    }
}

impl Slicer {
    /// Whether both objects have the same target and version.
    fn has_header_of(&self, other: &Self) -> bool {
        (self.header.e_flags, self.header.abi_version) == (other.header.e_flags, other.header.abi_version)
    }
}

impl Kernel<'_> {
    fn is_same_as(&self, other: &Self) -> bool {
        let descriptor = |kernel: &Self| kernel.descriptor.with_entry_offset(0).0;
        (self.code, self.metadata, descriptor(self)) == (other.code, other.metadata, descriptor(other))
    }
}
