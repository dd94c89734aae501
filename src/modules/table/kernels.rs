//! The kernels that one module has handed out, and the attributes that were set on them.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::hip::Function;
use crate::runtime::layouts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    /// A `hipFuncAttribute`.
    Numbered(i32),
    CacheConfig,
    SharedMemoryConfig,
}

#[derive(Default)]
pub struct Kernels {
    by_name: FxHashMap<Box<[u8]>, Function>,
    /// Those that the program got by enumeration, without their names.
    enumerated: Vec<Function>,
    attributes: FxHashMap<(Function, Attribute), i32>,
}

impl Kernels {
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Function> {
        self.by_name.get(name).copied()
    }

    /// The function that `name` stands for from now on. The first one stays, whichever part it came from.
    pub fn insert(&mut self, name: &[u8], function: Function) -> Function {
        *self.by_name.entry(name.into()).or_insert(function)
    }

    pub fn insert_enumerated(&mut self, function: Function) {
        self.enumerated.push(function);
    }

    pub fn all(&self) -> impl Iterator<Item = Function> {
        self.by_name.values().chain(&self.enumerated).copied()
    }

    pub fn named(&self) -> impl ExactSizeIterator<Item = (&[u8], Function)> {
        self.by_name.iter().map(|(name, &function)| (&**name, function))
    }

    pub fn name_of(&self, function: Function) -> Option<&[u8]> {
        self.named().find(|&(_, known)| known == function).map(|(name, _)| name)
    }

    /// Returns the value that was set before.
    pub fn set_attribute(&mut self, function: Function, attribute: Attribute, value: i32) -> Option<i32> {
        self.attributes.insert((function, attribute), value)
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(layouts::SHARED_MEMORY_LIMIT) => f.write_str("the dynamic shared memory limit"),
            Self::Numbered(layouts::SHARED_MEMORY_CARVEOUT) => f.write_str("the shared memory carveout"),
            Self::Numbered(number) => write!(f, "attribute {number}"),
            Self::CacheConfig => f.write_str("the cache configuration"),
            Self::SharedMemoryConfig => f.write_str("the shared memory bank size"),
        }
    }
}
