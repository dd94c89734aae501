//! The report, while the program runs.
//!
//! Call path: the export here, and `diag::recorder`.

use std::ffi::{CString, c_char, c_uint};

use hipshim_report::Layout;

use super::hipError_t;
use crate::config;
use crate::diag::recorder;
use crate::hip::{Error, returned};
use crate::os::{TsanIgnoreGuard, catch_panic};

/// The JSON that `HIPSHIM_REPORT=FILE` writes.
pub const HIPSHIM_FORMAT_JSON: c_uint = 0;
/// The summary for people, without colour.
pub const HIPSHIM_FORMAT_SUMMARY: c_uint = 1;

/// This process's report so far, as UTF-8 text that the caller releases with `free`. `format` is
/// `HIPSHIM_FORMAT_JSON` or `HIPSHIM_FORMAT_SUMMARY`. It needs no runtime. Unless `HIPSHIM_REPORT` or
/// `HIPSHIM_TRACE` is set, recording begins at the first call, so make one early. With `HIPSHIM_DISABLE` it
/// gives `hipErrorNotSupported`. After a failure `*text` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_get_report(format: c_uint, text: *mut *mut c_char) -> hipError_t {
    // SAFETY: `text` is null or writable.
    let Some(text) = (unsafe { text.as_mut() }) else { return returned(Err(Error::INVALID_VALUE)) };
    *text = std::ptr::null_mut();
    let _tsan = TsanIgnoreGuard::begin();
    returned(catch_panic(|| render(format)).unwrap_or(Err(Error::UNKNOWN)).and_then(|report| {
        // SAFETY: `report` is a C string.
        *text = unsafe { libc::strdup(report.as_ptr()) };
        if text.is_null() { Err(Error::OUT_OF_MEMORY) } else { Ok(()) }
    }))
}

fn render(format: c_uint) -> Result<CString, Error> {
    let mut text = Vec::new();
    match format {
        _ if config::settings().disable => return Err(Error::NOT_SUPPORTED),
        HIPSHIM_FORMAT_JSON => recorder::report_so_far().write_json(&mut text).map_err(|_| Error::UNKNOWN)?,
        HIPSHIM_FORMAT_SUMMARY => {
            let layout = Layout { colour: false, rows: Layout::DEFAULT_ROWS };
            text = recorder::report_so_far().summary(layout).to_string().into();
        }
        _ => return Err(Error::INVALID_VALUE),
    }
    CString::new(text).map_err(|_| Error::UNKNOWN)
}
