//! Cleaning up after calls that may throw.

/// Runs its closure when dropped, also while a C++ exception from the runtime passes through.
pub struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
