//! Finds the kinds of malformed metadata that crash the runtime. Other kinds only fail the load, so they pass.

use super::is_metadata;
use super::msgpack::{Reader, Token};
use crate::damage::Flaw;
use crate::elf::Elf;

pub(crate) fn check(elf: &Elf) -> Result<(), Flaw> {
    elf.for_each_note(|owner, kind, document| {
        if is_metadata(owner, kind) && crashes(Reader(document)) { Err(Flaw::Metadata) } else { Ok(()) }
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    List,
    Map,
    Arguments,
}

/// Valid metadata nests five deep.
const MAX_DEPTH: usize = 16;

/// Whether a key is itself an array or a map, or a kernel's argument is not a map.
fn crashes(mut reader: Reader) -> bool {
    // Each open level, with the number of its values that are still to come.
    let mut outer = [(Within::List, 0); MAX_DEPTH];
    let (mut depth, mut within, mut pending) = (0usize, Within::List, 1);
    let mut previous = Token::OtherScalar;
    loop {
        while pending == 0 {
            let Some(up) = depth.checked_sub(1) else { return false };
            (depth, (within, pending)) = (up, outer[up]);
        }
        pending -= 1;
        let Ok(token) = reader.token() else { return false };
        let inner = match (std::mem::replace(&mut previous, token), token) {
            (_, Token::Map(len)) => (Within::Map, 2 * len),
            _ if within == Within::Arguments => return true,
            (Token::Text(b".args"), Token::Array(len)) => (Within::Arguments, len),
            (_, Token::Array(len)) => (Within::List, len),
            _ => continue,
        };
        if within == Within::Map && pending % 2 == 1 {
            return true;
        }
        let Some(level) = outer.get_mut(depth) else { return false };
        *level = (within, pending);
        (depth, (within, pending)) = (depth + 1, inner);
    }
}
