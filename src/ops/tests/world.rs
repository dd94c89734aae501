//! One process's modules over a fake runtime.

use std::ffi::CStr;

use hipshim_image::fixtures;
use hipshim_settings::Lazy;

use super::fake::Fake;
use crate::captures::StreamId;
use crate::code::ImageRef;
use crate::hip::{Error, Function, Graph, Handle, Status, Stream};
use crate::module::{Origin, Source};
use crate::ops::cache::DiskCache;
use crate::ops::load::{self, LoadCall};
use crate::ops::lookup::{self, Asker};
use crate::ops::modules::{Modules, Ops, Policy};
use crate::ops::{capture, unload};

pub const PLAIN: Policy =
    Policy { share: true, keep_bytes: 0, lazy: Lazy::Off, fallback: false, sees_all_captures: true };
const STREAM: StreamId = StreamId::Handle(Stream(0x100));

pub struct World {
    pub modules: Modules,
    pub fake: Fake,
}

pub fn image(salt: u32) -> Vec<u8> {
    fixtures::elf(&["kernel"], salt)
}

impl World {
    pub fn new(policy: Policy, fake: Fake) -> Self {
        Self { modules: Modules::new(policy, DiskCache::default()), fake }
    }

    fn ops(&self) -> Ops<'_, Fake> {
        Ops { modules: &self.modules, runtime: &self.fake }
    }

    pub fn load_as(&self, image: &[u8], private: bool) -> Result<Handle, Error> {
        let (image, origin) =
            (ImageRef::copy_of(image).unwrap(), Origin { source: Source::Memory(0), caller: 0 });
        load::load(self.ops(), LoadCall { image: &image, origin: &origin, private, started: None })
    }

    pub fn load(&self, salt: u32) -> Result<Handle, Error> {
        self.load_as(&image(salt), false)
    }

    pub fn unload(&self, handle: Handle) -> Status {
        unload::unload(self.ops(), handle)
    }

    pub fn kernel(&self, handle: Handle, name: &CStr) -> Result<Function, Error> {
        lookup::kernel(self.ops(), handle, name, Asker::Program)
    }

    pub fn begin_capture(&self) {
        self.fake.gpu().is_capturing = true;
        capture::begun(&self.modules, STREAM, Some(0)).unwrap();
    }

    pub fn end_capture(&self, in_graph: Vec<Function>) {
        let end = || {
            self.fake.gpu().is_capturing = false;
            Ok(())
        };
        capture::end(self.ops(), STREAM, end, || Some((Graph(1), Some(in_graph)))).unwrap();
    }

    pub fn check_invariants(&self) {
        self.modules.table.with(|table| table.check()).unwrap();
    }
}
