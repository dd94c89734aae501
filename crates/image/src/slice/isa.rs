//! The part of each instruction set that the proof needs: every instruction's length, and what each one
//! does with the program counter. Numbers are those of AMD's ISA manuals; tests compare them with LLVM's.

use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// What an instruction does with the program counter. Offsets count words from the next instruction, and a
/// register is the first of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// As `Next`, and it changes no register.
    Wait,
    End,
    Branch(i16),
    ConditionalBranch(i16),
    Call {
        link: u8,
        offset: i16,
    },
    GetPc(u8),
    SetPc(u8),
    SwapPc {
        link: u8,
        source: u8,
    },
    /// An opcode that is not known, or a use of the program counter that the proof does not follow.
    Unknown,
}

/// The scalar arithmetic with which code builds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    AddU32,
    SubU32,
    AddI32,
    AddCarry,
    SubBorrow,
    Abs,
    SignExtend16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(u8),
    Number(i32),
}

pub(crate) const S_NOP: u32 = 0xbf80_0000;
pub(crate) const S_CODE_END: u32 = 0xbf9f_0000;

/// Whether assemblers and linkers put this word between kernels.
pub(super) fn is_padding(word: [u8; 4]) -> bool {
    matches!(u32::from_le_bytes(word), 0 | S_NOP | S_CODE_END)
}

// The top nine bits of the scalar encodings. SOPK and SOP2 have the rest of those that start with 0b10.
const SOPP: u32 = 0x17f;
const SOPC: u32 = 0x17e;
const SOP1: u32 = 0x17d;
const FIRST_SOPK: u32 = 0x160;
const FIRST_SOP2: u32 = 0x100;
/// The operand code for "the next word".
const LITERAL: u32 = 255;

const fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

impl Family {
    /// gfx117x, gfx125x and later processors have more instructions, so they belong to none.
    pub fn of(target: &Target) -> Option<Self> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|start| target.processor().starts_with(start));
        match () {
            () if !target.is_known() => None,
            () if starts(&["gfx9"]) => Some(Self::Gfx9),
            () if starts(&["gfx10"]) => Some(Self::Gfx10),
            () if starts(&["gfx110", "gfx115", "gfx11-generic"]) => Some(Self::Gfx11),
            () if starts(&["gfx120", "gfx12-generic"]) => Some(Self::Gfx12),
            () => None,
        }
    }

    /// The words of the instruction that starts with `first`. `None` for graphics and unknown encodings.
    #[inline(always)]
    pub(super) fn length(self, first: u32, second: u32) -> Option<usize> {
        match first >> 30 {
            0 | 1 => Some(1 + usize::from(self.vector_has_second_word(first))),
            2 => Some(1 + usize::from(self.scalar_has_literal(first))),
            _ => self.long_length(first, second),
        }
    }

    /// VOP1, VOP2 and VOPC.
    #[inline(always)]
    fn vector_has_second_word(self, word: u32) -> bool {
        // These are the `madmk`, `madak`, `fmamk` and `fmaak` forms.
        let always = match self {
            Self::Gfx9 => matches!(word >> 25, 23 | 24 | 36 | 37),
            Self::Gfx10 => matches!(word >> 25, 32 | 33 | 44 | 45 | 55 | 56),
            Self::Gfx11 | Self::Gfx12 => matches!(word >> 25, 44 | 45 | 55 | 56),
        };
        always || self.source_adds_word(bits(word, 0, 9))
    }

    #[inline(always)]
    fn source_adds_word(self, source: u32) -> bool {
        const SDWA: u32 = 249;
        const DPP16: u32 = 250;
        const DPP8: u32 = 233;
        const DPP8_FETCH_INACTIVE: u32 = 234;
        match source {
            LITERAL | DPP16 => true,
            SDWA => self <= Self::Gfx10,
            DPP8 | DPP8_FETCH_INACTIVE => self >= Self::Gfx10,
            _ => false,
        }
    }

    #[inline(always)]
    fn scalar_has_literal(self, word: u32) -> bool {
        let (first, second) = (bits(word, 0, 8) == LITERAL, bits(word, 8, 8) == LITERAL);
        match word >> 23 {
            SOPP => false,
            SOPC => first || second,
            SOP1 => first,
            // `s_setreg_imm32_b32`
            top @ FIRST_SOPK.. => top - FIRST_SOPK == self.pick([20, 21, 19, 19]),
            // `s_fmaak_f32` and `s_fmamk_f32`
            top => first || second || self >= Self::Gfx11 && matches!(top - FIRST_SOP2, 69 | 70),
        }
    }

    #[inline(always)]
    fn long_length(self, first: u32, second: u32) -> Option<usize> {
        use Family::{Gfx9, Gfx10, Gfx11, Gfx12};
        let vop3 = || {
            let has_literal = [0, 9, 18].iter().any(|&low| bits(second, low, 9) == LITERAL);
            Some(2 + usize::from(has_literal || self >= Gfx11 && self.source_adds_word(bits(second, 0, 9))))
        };
        match (self, first >> 26) {
            // SMEM, VOP3 with VOP3P, DS, FLAT, MUBUF, MTBUF and MIMG
            (Gfx9, 0x30 | 0x34 | 0x36 | 0x37 | 0x38 | 0x3a | 0x3c) => Some(2),
            (Gfx9, _) => None,
            (_, 0x35) => vop3(),
            // VOP3P
            (_, 0x33) if first >> 24 == 0xcc => vop3(),
            // DS and SMEM; FLAT, MUBUF and MTBUF
            (_, 0x36 | 0x3d) | (Gfx10 | Gfx11, 0x37 | 0x38 | 0x3a) => Some(2),
            // MIMG, with its further address registers
            (Gfx10, 0x3c) => Some(2 + bits(first, 1, 2) as usize),
            (Gfx11, 0x3c) => Some(2 + bits(first, 0, 1) as usize),
            // VOPD, in which opcodes 1 and 2 are `fmaak` and `fmamk`
            (Gfx11 | Gfx12, 0x32) => {
                let halves = [(bits(first, 22, 4), first), (bits(first, 17, 5), second)];
                let has_literal = |&(opcode, word)| matches!(opcode, 1 | 2) || bits(word, 0, 9) == LITERAL;
                Some(2 + usize::from(halves.iter().any(has_literal)))
            }
            // VBUFFER, VIMAGE, VSAMPLE and VFLAT
            (Gfx12, 0x31 | 0x34 | 0x39 | 0x3b) => Some(3),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn flow(self, word: u32) -> Flow {
        match word >> 23 {
            SOPP => self.program_control(bits(word, 16, 7), word as i16),
            SOP1 => self.scalar_unary(word),
            top @ FIRST_SOPK..SOP1 => self.scalar_constant(top - FIRST_SOPK, word),
            top @ FIRST_SOP2..FIRST_SOPK => match top - FIRST_SOP2 {
                // `s_cbranch_g_fork` and `s_rfe_restore_b64`
                41 | 43 if self == Self::Gfx9 => Flow::Unknown,
                opcode if opcode > self.pick([52, 54, 78, 85]) => Flow::Unknown,
                _ => Flow::Next,
            },
            // SMEM: `s_prefetch_inst_pc_rel` and `s_prefetch_data_pc_rel`
            _ if self == Self::Gfx12 && word >> 26 == 0x3d && matches!(bits(word, 13, 6), 0x25 | 0x28) => {
                Flow::Unknown
            }
            _ => Flow::Next,
        }
    }

    /// SOPP.
    fn program_control(self, opcode: u32, offset: i16) -> Flow {
        use Family::{Gfx9, Gfx10, Gfx11, Gfx12};
        match (self, opcode) {
            // `s_nop`, `s_waitcnt_depctr` or `s_wait_alu`, and `s_delay_alu`
            (_, 0) | (Gfx10, 35) | (Gfx11 | Gfx12, 7 | 8) => Flow::Wait,
            (Gfx9 | Gfx10, 1) | (Gfx11 | Gfx12, 48) => Flow::End,
            (Gfx9 | Gfx10, 2) | (Gfx11 | Gfx12, 32) => Flow::Branch(offset),
            (Gfx9 | Gfx10, 4..=9 | 23..=26) | (Gfx11, 33..=42) | (Gfx12, 33..=38) => {
                Flow::ConditionalBranch(offset)
            }
            (Gfx9 | Gfx10, 3 | 10..=22)
            | (Gfx9, 28 | 29)
            | (Gfx10, 31..=37 | 40)
            | (Gfx11 | Gfx12, 1..=3 | 5 | 9..=11 | 16..=18 | 31 | 52..=60)
            | (Gfx11, 4 | 61)
            | (Gfx12, 20 | 21 | 64..=68 | 70..=73) => Flow::Next,
            _ => Flow::Unknown,
        }
    }

    /// SOP1.
    fn scalar_unary(self, word: u32) -> Flow {
        let (opcode, destination, source) = (bits(word, 8, 8), bits(word, 16, 7) as u8, word as u8);
        match opcode.wrapping_sub(self.pick([28, 31, 71, 71])) {
            0 => Flow::GetPc(destination),
            1 => Flow::SetPc(source),
            2 => Flow::SwapPc { link: destination, source },
            // `s_rfe_b64`
            3 => Flow::Unknown,
            // `s_cbranch_join`
            _ if self == Self::Gfx9 && opcode == 46 => Flow::Unknown,
            _ if opcode > self.pick([55, 73, 110, 110]) => Flow::Unknown,
            _ => Flow::Next,
        }
    }

    /// SOPK.
    fn scalar_constant(self, opcode: u32, word: u32) -> Flow {
        use Family::{Gfx9, Gfx10, Gfx11, Gfx12};
        // Hardware registers 8 and 9 are the halves of the program counter.
        let names_pc = matches!(bits(word, 0, 6), 8 | 9);
        match (self, opcode) {
            (Gfx9, 21) | (Gfx10, 22) | (Gfx11 | Gfx12, 20) => {
                Flow::Call { link: bits(word, 16, 7) as u8, offset: word as i16 }
            }
            // `s_getreg_b32` and `s_setreg*`
            (Gfx9, 17 | 18 | 20) | (Gfx10, 18 | 19 | 21) | (Gfx11 | Gfx12, 17..=19) if !names_pc => {
                Flow::Next
            }
            (Gfx9, 0..=15) | (Gfx10, 0..=16 | 23..=26) | (Gfx11, 0..=16 | 24..=27) | (Gfx12, 0..=16) => {
                Flow::Next
            }
            // Among them `s_cbranch_i_fork` and `s_subvector_loop_*`.
            _ => Flow::Unknown,
        }
    }

    /// The operation, destination and sources. A unary operation has its one source twice.
    pub(super) fn arithmetic(self, word: u32, next: u32) -> Option<(Arithmetic, u8, [Operand; 2])> {
        let operand = |code| match code {
            0..128 => Some(Operand::Register(code as u8)),
            128..=192 => Some(Operand::Number(code as i32 - 128)),
            193..=208 => Some(Operand::Number(192 - code as i32)),
            LITERAL => Some(Operand::Number(next as i32)),
            _ => None,
        };
        let (first, second) = (bits(word, 0, 8), bits(word, 8, 8));
        let (operation, second) = match word >> 23 {
            SOP1 if second == self.pick([48, 52, 21, 21]) => (Arithmetic::Abs, first),
            SOP1 if second == self.pick([23, 26, 15, 15]) => (Arithmetic::SignExtend16, first),
            0x100 => (Arithmetic::AddU32, second),
            0x101 => (Arithmetic::SubU32, second),
            0x102 => (Arithmetic::AddI32, second),
            0x104 => (Arithmetic::AddCarry, second),
            0x105 => (Arithmetic::SubBorrow, second),
            _ => return None,
        };
        Some((operation, bits(word, 16, 7) as u8, [operand(first)?, operand(second)?]))
    }

    #[inline(always)]
    pub fn pick<T>(self, [gfx9, gfx10, gfx11, gfx12]: [T; 4]) -> T {
        match self {
            Self::Gfx9 => gfx9,
            Self::Gfx10 => gfx10,
            Self::Gfx11 => gfx11,
            Self::Gfx12 => gfx12,
        }
    }
}
