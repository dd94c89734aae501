//! Passing a call on with its arguments and its return address untouched.

/// The body of a naked function that asks `$route` where its call belongs, and jumps there.
///
/// `$route` is an `extern "C-unwind"` function. It gets the call's return address and then its first two
/// arguments, and returns the address to jump to. No floating-point argument survives it.
#[cfg(target_arch = "x86_64")]
macro_rules! jump_by {
    ($route:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "endbr64",
            "sub rsp, 56",
            ".cfi_adjust_cfa_offset 56",
            "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
            "mov rdx, rsi; mov rsi, rdi; mov rdi, [rsp + 56]",
            "call {route}",
            "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]",
            "mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]",
            "add rsp, 56",
            ".cfi_adjust_cfa_offset -56",
            "jmp rax",
            ".cfi_endproc",
            route = sym $route,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump_by {
    ($route:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, #-80]!",
            ".cfi_def_cfa_offset 80",
            ".cfi_offset x29, -80",
            ".cfi_offset x30, -72",
            "mov x29, sp",
            "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
            "mov x2, x1; mov x1, x0; mov x0, x30",
            "bl {route}",
            // A branch target accepts an indirect jump through x16.
            "mov x16, x0",
            "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
            "ldp x29, x30, [sp], #80",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "br x16",
            ".cfi_endproc",
            route = sym $route,
        )
    };
}

pub(crate) use jump_by;
