//! Keeping ThreadSanitizer from checking this library in a program that was built with it.
//!
//! It sees our calls of `malloc`, `free` and `memcpy`, but not the atomics that order them, so it would
//! report races that do not exist.

use std::arch::global_asm;
use std::ffi::{c_char, c_int};
use std::marker::PhantomData;

type Annotation = Option<unsafe extern "C" fn(file: *const c_char, line: c_int)>;

// Stable Rust has no weak references. The loader leaves these null in any other program.
global_asm!(
    ".weak __tsan_init, AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd",
    ".pushsection .data.rel.ro, \"aw\"",
    ".balign 8",
    ".globl hipshim_tsan_annotations",
    ".hidden hipshim_tsan_annotations",
    "hipshim_tsan_annotations: .quad __tsan_init, AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd",
    ".popsection",
);

#[repr(C)]
struct Annotations {
    init: Option<extern "C" fn()>,
    begin: Annotation,
    end: Annotation,
}

unsafe extern "C" {
    #[link_name = "hipshim_tsan_annotations"]
    safe static ANNOTATIONS: Annotations;
}

/// While it lives, ThreadSanitizer ignores this thread's reads and writes. It still follows its locks.
pub struct TsanIgnoreGuard {
    stays_on_its_thread: PhantomData<*const ()>,
}

impl TsanIgnoreGuard {
    #[inline]
    pub fn begin() -> Self {
        if let Some(init) = ANNOTATIONS.init {
            // Preloaded into a program that was built without it, the sanitizer may not have started yet.
            init();
            annotate(ANNOTATIONS.begin);
        }
        Self { stays_on_its_thread: PhantomData }
    }
}

impl Drop for TsanIgnoreGuard {
    #[inline]
    fn drop(&mut self) {
        annotate(ANNOTATIONS.init.and(ANNOTATIONS.end));
    }
}

#[inline]
fn annotate(annotation: Annotation) {
    if let Some(annotation) = annotation {
        // SAFETY: it takes a source position, which it does not use.
        unsafe { annotation(c"".as_ptr(), 0) };
    }
}
