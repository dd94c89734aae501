//! Errors that a program left unread. The shim peeks at them, and never clears one.

use hipshim_settings::Sticky;

use super::Table;
use crate::diag::{self, Event, Message, Name, recent};
use crate::hip::{Code, Status};
use crate::runtime::Runtime;

impl Table {
    /// Must be the first real call of a kernel lookup. An error here is the lookup's result.
    #[inline]
    pub fn peek(&self, runtime: &impl Runtime, kernel: &[u8]) -> Status {
        if self.policy.sticky == Sticky::Off {
            return Ok(());
        }
        match runtime.peek() {
            Ok(()) => {
                recent::acquit();
                Ok(())
            }
            Err(code) if code == Code::NOT_READY || recent::is_earlier_miss(code) => Ok(()),
            Err(code) => self.report_pending(code, kernel),
        }
    }

    #[cold]
    fn report_pending(&self, code: Code, kernel: &[u8]) -> Status {
        let first_time = self.locked(|state| {
            // With no GPU every call gives one of these, the peek included.
            let has_no_gpu =
                state.modules().next().is_none() && [Code::NO_DEVICE, Code::INVALID_DEVICE].contains(&code);
            (!has_no_gpu).then(|| {
                let is_new = !state.sticky_codes.contains(&code);
                state.sticky_codes.extend(is_new.then_some(code));
                is_new
            })
        })?;
        let Some(is_new) = first_time else { return Ok(()) };
        let refused = self.policy.sticky == Sticky::Fail;
        if is_new || refused {
            let left_by = recent::culprit(code);
            if is_new {
                diag::record(|| Event::Sticky { code, left_by: left_by.as_deref() });
            }
            let message = Message::StickyError { code, left_by, kernel: Name(kernel.to_vec()), refused };
            if is_new {
                diag::say(&message);
            }
            if refused {
                recent::remember(recent::Failure::Explained(message));
                return Err(code);
            }
        }
        Ok(())
    }
}
