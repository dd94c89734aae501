//! The proof that a kernel's code behaves the same at any address, without the rest of its module.
//!
//! The code is decoded from its entry to its end. Every jump must land on the start of an instruction, so
//! those are all that can run. The other words are then read as instructions too, so that a mistake about a
//! length cannot hide a jump out of the kernel.
//!
//! Code that knows its own address could reach anything from there, and the proof does not follow registers. So only
//! Tensile's kernels may learn it: their generator uses it for long branches and subroutines, and for nothing else.

use super::TENSILE;
use super::isa::{Arithmetic, Family, Flow, Operand, is_padding};
use super::link::Kernel;
use super::unsliceable::Unsliceable;
use crate::checked::{require, try_push};

/// Firmware that preloads a kernel's arguments enters it this many words after its entry.
const PRELOAD_ENTRY: usize = 64;
/// The most hazard waits in a row that an address sequence may have.
const MAX_WAITS: usize = 4;
/// `vcc`. Above it come the trap handler's registers and the special ones.
const LAST_PAIR: u8 = 106;

#[derive(Clone, Copy)]
struct Instructions<'a> {
    words: &'a [[u8; 4]],
    family: Family,
}

/// `s_getpc_b64` and the arithmetic that makes an address of its result.
struct Sequence {
    target: i64,
    /// Its last word: the jump to the address, or a branch that leaves it in the register for later.
    last: usize,
    jumps: bool,
}

/// A set of scalar registers.
#[derive(Clone, Copy, Default)]
struct RegisterPairs(u128);

impl RegisterPairs {
    fn insert(&mut self, register: u8) -> Result<(), Unsliceable> {
        require(register <= LAST_PAIR && register.is_multiple_of(2), Unsliceable::IndirectJump)?;
        self.0 |= 1 << register;
        Ok(())
    }
}

pub(super) fn prove(kernel: &Kernel, family: Family) -> Result<(), Unsliceable> {
    let (bytes, preloads_arguments) = (kernel.code, kernel.descriptor.preloads_arguments());
    let is_tensiles =
        kernel.function.0.strip_prefix(b"Custom_").unwrap_or(kernel.function.0).starts_with(TENSILE);
    let (words, rest) = bytes.as_chunks();
    let last = words.iter().rposition(|&word| !is_padding(word)).filter(|_| rest.is_empty());
    let code = Instructions { words: &words[..=last.ok_or(Unsliceable::RunsOffEnd)?], family };

    let mut is_jump_target_allowed = Vec::new();
    is_jump_target_allowed.try_reserve_exact(code.words.len()).map_err(|_| Unsliceable::OutOfMemory)?;
    is_jump_target_allowed.resize(code.words.len(), false);
    let mut targets = if preloads_arguments { vec![PRELOAD_ENTRY as i64] } else { Vec::new() };
    // The registers that are given an address inside the code, and those that are jumped through.
    let (mut holds_address, mut jumped_through) = (RegisterPairs::default(), RegisterPairs::default());
    let (mut at, mut sequence_end, mut flow) = (0, 0, Flow::Next);
    while at < code.words.len() {
        let (word, next) = (code.word(at), at + code.length(at).ok_or(Unsliceable::UnknownInstruction)?);
        let is_in_sequence = at < sequence_end;
        is_jump_target_allowed[at] = !is_in_sequence;
        flow = family.flow(word);
        match flow {
            Flow::Next | Flow::Wait | Flow::End => {}
            Flow::Branch(offset) | Flow::ConditionalBranch(offset) => {
                try_push(&mut targets, target(at, offset))?
            }
            Flow::Call { .. } | Flow::GetPc(_) if !is_tensiles => return Err(Unsliceable::OutsideAddress),
            Flow::SwapPc { .. } if !is_tensiles => return Err(Unsliceable::IndirectJump),
            Flow::Call { link, offset } => {
                try_push(&mut targets, target(at, offset))?;
                holds_address.insert(link)?;
            }
            Flow::GetPc(register) => {
                let sequence = code.sequence(at, register).filter(|sequence| code.contains(sequence.target));
                let sequence = sequence.ok_or(Unsliceable::OutsideAddress)?;
                try_push(&mut targets, sequence.target)?;
                sequence_end = sequence.last + 1;
                if !sequence.jumps {
                    holds_address.insert(register)?;
                }
            }
            Flow::SetPc(_) if is_in_sequence => {}
            Flow::SetPc(source) => jumped_through.insert(source)?,
            Flow::SwapPc { link, source } => {
                jumped_through.insert(source)?;
                holds_address.insert(link)?;
            }
            Flow::Unknown => return Err(Unsliceable::UnknownInstruction),
        }
        (at + 1..next).try_for_each(|operand| code.check_as_instruction(operand))?;
        at = next;
    }

    let lands =
        |&target: &i64| usize::try_from(target).is_ok_and(|at| is_jump_target_allowed.get(at) == Some(&true));
    require(targets.iter().all(lands), Unsliceable::OutsideBranch)?;
    require(jumped_through.0 & !holds_address.0 == 0, Unsliceable::IndirectJump)?;
    // An address that is never jumped to is there to reach data, at an offset that is not known.
    require(holds_address.0 & !jumped_through.0 == 0, Unsliceable::OutsideAddress)?;
    let stops = matches!(flow, Flow::End | Flow::Branch(_) | Flow::SetPc(_));
    require(stops && at == code.words.len(), Unsliceable::RunsOffEnd)
}

fn target(branch: usize, offset: i16) -> i64 {
    branch as i64 + 1 + i64::from(offset)
}

impl Instructions<'_> {
    #[inline(always)]
    fn word(&self, at: usize) -> u32 {
        self.words.get(at).map_or(0, |&word| u32::from_le_bytes(word))
    }

    #[inline(always)]
    fn length(&self, at: usize) -> Option<usize> {
        self.family.length(self.word(at), self.word(at + 1))
    }

    fn contains(&self, at: i64) -> bool {
        (0..self.words.len() as i64).contains(&at)
    }

    /// Checks a word inside a longer instruction as if it were an instruction itself.
    #[inline(always)]
    fn check_as_instruction(&self, at: usize) -> Result<(), Unsliceable> {
        match self.family.flow(self.word(at)) {
            Flow::Branch(offset) | Flow::ConditionalBranch(offset) | Flow::Call { offset, .. } => {
                require(self.contains(target(at, offset)), Unsliceable::OutsideBranch)
            }
            Flow::GetPc(_) => Err(Unsliceable::OutsideAddress),
            _ => Ok(()),
        }
    }

    fn skip_waits(&self, at: usize) -> usize {
        at + (at..at + MAX_WAITS).take_while(|&at| self.family.flow(self.word(at)) == Flow::Wait).count()
    }

    /// Reads one of the sequences that LLVM and Tensile write for a long branch or a subroutine's address.
    fn sequence(&self, getpc: usize, low: u8) -> Option<Sequence> {
        use Arithmetic::{Abs, AddCarry, AddI32, AddU32, SignExtend16, SubBorrow, SubU32};
        use Operand::{Number, Register};
        let high = low + 1;
        let mut at = getpc + self.length(getpc)?;
        if at != getpc + 1 || low > LAST_PAIR || !low.is_multiple_of(2) {
            return None;
        }
        let mut next = || {
            at = self.skip_waits(at);
            let instruction = self.family.arithmetic(self.word(at), self.word(at + 1))?;
            at += self.length(at)?;
            Some(instruction)
        };

        let mut instruction = next()?;
        if self.family == Family::Gfx12 && instruction == (SignExtend16, high, [Register(high); 2]) {
            instruction = next()?;
        }
        // Tensile computes the offset in a register of its own.
        let mut temporary = None;
        if let (AddI32, register @ ..LAST_PAIR, [Number(a), Number(b)]) = instruction
            && register != low
            && register != high
        {
            let mut value = a.checked_add(b)?;
            instruction = next()?;
            if instruction == (Abs, register, [Register(register); 2]) {
                (value, instruction) = (value.checked_abs()?, next()?);
            }
            temporary = Some((register, value));
        }

        let operand = |(_, destination, [first, second]): (Arithmetic, u8, [Operand; 2]), half| match second {
            _ if (destination, first) != (half, Register(half)) => None,
            Number(value) => Some(value),
            Register(register) => temporary.filter(|known| known.0 == register).map(|known| known.1),
        };
        let upper = next()?;
        let amount = i64::from(operand(upper, high)?) << 32 | i64::from(operand(instruction, low)? as u32);
        let offset = match (instruction.0, upper.0) {
            (AddU32, AddCarry) => amount,
            (SubU32, SubBorrow) => amount.checked_neg()?,
            _ => return None,
        };

        let last = self.skip_waits(at);
        let jumps = match self.family.flow(self.word(last)) {
            Flow::SetPc(source) if source == low => true,
            Flow::Branch(_) if temporary.is_some() => false,
            _ => return None,
        };
        (offset % 4 == 0).then_some(Sequence { target: getpc as i64 + 1 + offset / 4, last, jumps })
    }
}
