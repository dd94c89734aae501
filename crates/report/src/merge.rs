//! Merges reports, field by field. Sums saturate, since a file can hold any number.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

pub trait Merge {
    fn merge(&mut self, other: Self);
}

/// Declares structs whose fields merge by their type, or by the function of this module named after `=>`.
macro_rules! mergeable {
    (@field $to:expr, $from:expr) => { $crate::merge::Merge::merge($to, $from) };
    (@field $to:expr, $from:expr, $rule:ident) => { $crate::merge::$rule($to, $from) };
    ($(
        $(#[$about:meta])*
        pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty $(=> $rule:ident)?,)+ }
    )+) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)+ }

        impl $crate::merge::Merge for $name {
            fn merge(&mut self, other: Self) {
                $(mergeable!(@field &mut self.$field, other.$field $(, $rule)?);)+
            }
        }
    )+};
}
pub(crate) use mergeable;

pub fn greatest(to: &mut u64, from: u64) {
    *to = from.max(*to);
}

pub fn first<T>(_: &mut T, _: T) {}

impl Merge for u64 {
    fn merge(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

impl Merge for bool {
    fn merge(&mut self, other: Self) {
        *self |= other;
    }
}

impl<T> Merge for Option<T> {
    fn merge(&mut self, other: Self) {
        *self = self.take().or(other);
    }
}

impl<T> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Merge + Default> Merge for BTreeMap<String, T> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, value)| self.entry(key).or_default().merge(value));
    }
}

/// Merges the rows that describe one thing, and sorts them by weight, greatest first.
pub fn join<T: Merge, K: Ord>(rows: &mut Vec<T>, identity: impl Fn(&T) -> K, weight: impl Fn(&T) -> u64) {
    let mut places = BTreeMap::new();
    for row in std::mem::take(rows) {
        match places.entry(identity(&row)) {
            Entry::Occupied(place) => T::merge(&mut rows[*place.get()], row),
            Entry::Vacant(place) => {
                place.insert(rows.len());
                rows.push(row);
            }
        }
    }
    // Sorting by cached key keeps one copy of the sorting code in the library, not one for each type.
    rows.sort_by_cached_key(|row| u64::MAX - weight(row));
}
