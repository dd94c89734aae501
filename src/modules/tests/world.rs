//! One process's modules over a fake runtime.

use std::ffi::CStr;

use hipshim_image::fixtures;
use hipshim_settings::{CacheLocation, Settings};

use super::fake::Fake;
use crate::code::ImageRef;
use crate::diag::{Origin, Source};
use crate::hip::{Error, Function, Graph, Handle, Status, Stream};
use crate::modules::Stats;
use crate::modules::context::{Context, Modules};
use crate::modules::load::LoadCall;
use crate::modules::lookup::Asker;
use crate::modules::open_captures::StreamId;
use crate::modules::{capture, load, lookup, unload};

pub fn plain() -> Settings {
    Settings { cache: CacheLocation::Off, ..Settings::default() }
}
const STREAM: StreamId = StreamId::Handle(Stream(0x100));

pub struct World {
    pub modules: Modules,
    pub fake: Fake,
}

pub fn image(salt: u32) -> Vec<u8> {
    fixtures::elf(&["kernel"], salt)
}

impl World {
    pub fn stats(&self) -> Stats {
        self.modules.table.with(|table| table.stats()).unwrap()
    }

    pub fn new(settings: Settings, fake: Fake) -> Self {
        Self { modules: Modules::new(settings), fake }
    }

    fn context(&self) -> Context<'_, Fake> {
        Context { modules: &self.modules, runtime: &self.fake }
    }

    pub fn load_as(&self, image: &[u8], private: bool) -> Result<Handle, Error> {
        let (image, origin) =
            (ImageRef::owning(image.to_vec().into()), Origin { source: Source::Memory(0), caller: 0 });
        load::load(self.context(), LoadCall { image: &image, origin: &origin, private, started: None })
    }

    pub fn load(&self, salt: u32) -> Result<Handle, Error> {
        self.load_as(&image(salt), false)
    }

    pub fn unload(&self, handle: Handle) -> Status {
        unload::unload(self.context(), handle)
    }

    pub fn kernel(&self, handle: Handle, name: &CStr) -> Result<Function, Error> {
        lookup::kernel(self.context(), handle, name, Asker::Program)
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
        capture::end(self.context(), STREAM, end, || Some((Graph(1), Some(in_graph)))).unwrap();
    }

    pub fn check_invariants(&self) {
        self.modules.table.with(|table| table.check()).unwrap();
    }
}
