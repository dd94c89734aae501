//! A MessagePack cursor that builds nothing and never recurses, whatever the nesting.

use rmp::Marker;

use crate::damage::Flaw;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    Unsigned(u64),
    Text(&'a [u8]),
    /// This many values follow.
    Array(u64),
    /// This many keys follow, each with its value.
    Map(u64),
    OtherScalar,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, len: u64) -> Result<&'a [u8], Flaw> {
        let (taken, rest) = self.0.split_at_checked(len as usize).ok_or(Flaw::Metadata)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    fn number(&mut self, width: u64) -> Result<u64, Flaw> {
        Ok(self.take(width)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    #[inline]
    fn counted(&mut self, width: u64) -> Result<&'a [u8], Flaw> {
        let len = self.number(width)?;
        self.take(len)
    }

    fn signed(&mut self, width: u64) -> Result<Token<'a>, Flaw> {
        let bits = self.number(width)?;
        Ok(if bits >> (8 * width - 1) == 0 { Token::Unsigned(bits) } else { Token::OtherScalar })
    }

    #[inline(always)]
    pub fn token(&mut self) -> Result<Token<'a>, Flaw> {
        match Marker::from_u8(self.take(1)?[0]) {
            Marker::FixStr(len) => self.take(len.into()).map(Token::Text),
            Marker::FixPos(value) => Ok(Token::Unsigned(value.into())),
            Marker::FixMap(len) => Ok(Token::Map(len.into())),
            Marker::FixArray(len) => Ok(Token::Array(len.into())),
            marker => self.long_token(marker),
        }
    }

    fn long_token(&mut self, marker: Marker) -> Result<Token<'a>, Flaw> {
        match marker {
            Marker::U8 => self.number(1).map(Token::Unsigned),
            Marker::U16 => self.number(2).map(Token::Unsigned),
            Marker::U32 => self.number(4).map(Token::Unsigned),
            Marker::U64 => self.number(8).map(Token::Unsigned),
            Marker::I8 => self.signed(1),
            Marker::I16 => self.signed(2),
            Marker::I32 => self.signed(4),
            Marker::I64 => self.signed(8),
            Marker::Str8 => self.counted(1).map(Token::Text),
            Marker::Str16 => self.counted(2).map(Token::Text),
            Marker::Str32 => self.counted(4).map(Token::Text),
            Marker::Array16 => self.number(2).map(Token::Array),
            Marker::Array32 => self.number(4).map(Token::Array),
            Marker::Map16 => self.number(2).map(Token::Map),
            Marker::Map32 => self.number(4).map(Token::Map),
            Marker::F32 => self.take(4).map(|_| Token::OtherScalar),
            Marker::F64 => self.take(8).map(|_| Token::OtherScalar),
            Marker::FixNeg(_) | Marker::Null | Marker::True | Marker::False => Ok(Token::OtherScalar),
            // Binary and extension types have no place in kernel metadata.
            _ => Err(Flaw::Metadata),
        }
    }

    /// The bytes that have been read since the unread rest was `earlier`.
    pub fn read_since(&self, earlier: &'a [u8]) -> &'a [u8] {
        &earlier[..earlier.len().saturating_sub(self.0.len())]
    }

    /// Reads a whole value, and returns its first token.
    #[inline]
    pub fn value(&mut self) -> Result<Token<'a>, Flaw> {
        let children = |token| match token {
            Token::Array(len) => len,
            Token::Map(len) => 2 * len,
            _ => 0,
        };
        let first = self.token()?;
        let mut pending = children(first);
        while pending > 0 {
            pending = (pending - 1).saturating_add(children(self.token()?));
        }
        Ok(first)
    }

    /// Reads an array. `element` must read one value.
    pub fn array(&mut self, mut element: impl FnMut(&mut Self) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let Token::Array(len) = self.token()? else { return Err(Flaw::Metadata) };
        (0..len).try_for_each(|_| element(self))
    }

    /// Reads a map whose keys are text. `field` must read the key's value.
    pub fn map(&mut self, mut field: impl FnMut(&[u8], &mut Self) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let Token::Map(len) = self.token()? else { return Err(Flaw::Metadata) };
        (0..len).try_for_each(|_| match self.token()? {
            Token::Text(key) => field(key, self),
            _ => Err(Flaw::Metadata),
        })
    }
}
