//! Putting off `pthread_cancel`. It takes effect by unwinding out of `open`, `read`, `write` and the like,
//! and unwinding out of those aborts when Rust called them.

use std::ffi::c_int;
use std::marker::PhantomData;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, earlier: *mut c_int) -> c_int;
}

/// While it lives, a request to cancel this thread stays pending. All file work needs one.
pub struct Uncancellable {
    earlier: c_int,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Uncancellable {
    pub fn begin() -> Self {
        let mut earlier = 0;
        // SAFETY: `earlier` is writable.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut earlier) };
        Self { earlier, stays_on_its_thread: PhantomData }
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: this is the state that the thread had.
        unsafe { pthread_setcancelstate(self.earlier, &mut 0) };
    }
}
