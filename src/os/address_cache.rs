//! A set of addresses that can be read without a lock, for the paths that every launch takes.

use std::sync::atomic::{AtomicUsize, Ordering};

const SET_BITS: u32 = 11;
const WAYS: usize = 4;

/// A set-associative cache: an insertion may evict another address, so a miss proves nothing.
/// It is all zeros at first, and so takes no memory until it is used. It never holds the address 0.
pub struct AddressCache([Set; 1 << SET_BITS]);

#[repr(align(32))]
struct Set([AtomicUsize; WAYS]);

impl AddressCache {
    pub const fn new() -> Self {
        Self([const { Set([const { AtomicUsize::new(0) }; WAYS]) }; 1 << SET_BITS])
    }

    #[inline]
    fn ways(&self, address: usize) -> &[AtomicUsize; WAYS] {
        #[expect(clippy::indexing_slicing, reason = "the index has SET_BITS bits")]
        &self.0[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SET_BITS)].0
    }

    #[inline]
    pub fn contains(&self, address: usize) -> bool {
        address != 0 && self.ways(address).iter().any(|way| way.load(Ordering::Acquire) == address)
    }

    pub fn insert(&self, address: usize) {
        static EVICTIONS: AtomicUsize = AtomicUsize::new(0);
        let ways = self.ways(address);
        let free = ways.iter().find(|way| [0, address].contains(&way.load(Ordering::Relaxed)));
        if let Some(way) = free.or_else(|| ways.get(EVICTIONS.fetch_add(1, Ordering::Relaxed) % WAYS)) {
            way.store(address, Ordering::Release);
        }
    }

    pub fn remove(&self, address: usize) {
        for way in self.ways(address).iter().filter(|way| way.load(Ordering::Relaxed) == address) {
            way.store(0, Ordering::Relaxed);
        }
    }

    pub fn clear(&self) {
        for way in self.0.iter().flat_map(|set| &set.0).filter(|way| way.load(Ordering::Relaxed) != 0) {
            way.store(0, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_thousands_of_addresses_and_no_others() {
        static CACHE: AddressCache = AddressCache::new();
        let addresses = || (0..3000).map(|index| 0x7f12_3456_0000 + index * 8);
        addresses().for_each(|address| CACHE.insert(address));
        assert!(addresses().filter(|&address| CACHE.contains(address)).count() > 2950);
        assert!(!addresses().any(|address| CACHE.contains(address + 1)));
        assert!(!CACHE.contains(0));
        addresses().step_by(2).for_each(|address| CACHE.remove(address));
        assert!(addresses().filter(|&address| CACHE.contains(address)).all(|address| address % 16 == 8));
        CACHE.clear();
        assert!(!addresses().any(|address| CACHE.contains(address)));
    }
}
