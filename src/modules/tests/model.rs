//! Random programs against a model that keeps a plain list of modules.

use std::ffi::CStr;
use std::sync::LazyLock;

use hipshim_image::{ContentKey, fixtures};
use hipshim_settings::{Lazy, Settings};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::fake::Fake;
use super::world::{World, plain};
use crate::hip::{Device, Error, Function, Handle};
use crate::modules::table::Attribute;
use crate::runtime::Runtime;

const NAMES: [&CStr; 4] = [c"common", c"first", c"second", c"absent"];

struct Sample {
    image: Vec<u8>,
    key: ContentKey,
    kernels: &'static [&'static str],
    has_state: bool,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let sample = |kernels, salt, has_state| {
        let build = if has_state { fixtures::elf_with_state } else { fixtures::elf };
        let image = build(kernels, salt);
        Sample { key: ContentKey::of(&image), image, kernels, has_state }
    };
    vec![
        sample(&["common", "first"], 1, false),
        sample(&["common", "second"], 2, false),
        sample(&["common", "second"], 3, false),
        sample(&["common"], 4, true),
    ]
});

#[derive(Clone, Debug)]
enum Step {
    Load { sample: usize, private: bool },
    Unload(Index),
    UnloadAgain(Index),
    LookUp { handle: Index, name: usize, set_attribute: bool },
    SetDevice(Device),
    ToggleCapture,
}

#[derive(Default)]
struct Module {
    sample: usize,
    device: Device,
    users: usize,
    is_on_device: bool,
    is_shareable: bool,
    is_pinned: bool,
    kept_since: Option<usize>,
    is_gone: bool,
}

struct Held {
    handle: Handle,
    module: usize,
    /// What each name gave, and the module that it came from.
    functions: Vec<(usize, Function, usize)>,
}

struct Run {
    settings: Settings,
    world: World,
    /// What the open capture has launched, and from which module.
    in_graph: Vec<(Function, usize)>,
    postponed: Vec<usize>,
    modules: Vec<Module>,
    handles: Vec<Held>,
    unloaded: Vec<Handle>,
    real_loads: usize,
    clock: usize,
}

impl Module {
    fn code(&self) -> (Device, ContentKey) {
        (self.device, SAMPLES[self.sample].key)
    }

    fn has(&self, name: usize) -> bool {
        SAMPLES[self.sample].kernels.contains(&NAMES[name].to_str().unwrap())
    }

    fn size(&self) -> u64 {
        self.code().1.len
    }
}

impl Run {
    fn step(&mut self, step: Step) {
        self.clock += 1;
        match step {
            Step::Load { sample, private } => self.load(sample, private),
            Step::Unload(which) if !self.handles.is_empty() => self.unload(which.index(self.handles.len())),
            Step::UnloadAgain(which) if !self.unloaded.is_empty() => {
                let handle = *which.get(&self.unloaded);
                assert_eq!(self.world.unload(handle), Err(Error::NOT_FOUND));
                assert_eq!(self.world.kernel(handle, NAMES[0]), Err(Error::NOT_FOUND));
            }
            Step::LookUp { handle, name, set_attribute } if !self.handles.is_empty() => {
                self.look_up(handle.index(self.handles.len()), name, set_attribute);
            }
            Step::SetDevice(device) => self.world.fake.set_device(device).unwrap(),
            Step::ToggleCapture if self.world.fake.gpu().is_capturing => self.end_capture(),
            Step::ToggleCapture => self.world.begin_capture(),
            _ => {}
        }
    }

    fn load(&mut self, sample: usize, private: bool) {
        let handle = self.world.load_as(&SAMPLES[sample].image, private).unwrap();
        assert!(self.handles.iter().all(|held| held.handle != handle), "two live loads have one handle");
        // Only the runtime's own handles may recur.
        self.unloaded.retain(|&old| old != handle || handle.0 > u32::MAX as usize);
        assert!(!self.unloaded.contains(&handle), "an alias recurred");

        let device = self.world.fake.gpu().current;
        let may_share = self.settings.share == Some(true) && !private && !SAMPLES[sample].has_state;
        let shareable = |m: &Module| may_share && m.is_shareable && (m.sample, m.device) == (sample, device);
        let module = self.modules.iter().position(shareable).unwrap_or_else(|| {
            self.modules.push(Module { sample, device, is_shareable: may_share, ..Module::default() });
            self.modules.len() - 1
        });
        self.modules[module].users += 1;
        self.modules[module].kept_since = None;
        if self.settings.lazy == Lazy::Off {
            self.put_on_device(module);
        }
        self.handles.push(Held { handle, module, functions: Vec::new() });
    }

    fn put_on_device(&mut self, module: usize) {
        self.real_loads += usize::from(!std::mem::replace(&mut self.modules[module].is_on_device, true));
    }

    fn unload(&mut self, index: usize) {
        let held = self.handles.remove(index);
        self.world.unload(held.handle).unwrap();
        self.unloaded.push(held.handle);
        let mut suppliers = held.suppliers();
        suppliers.sort_unstable();
        [held.module].into_iter().chain(suppliers).for_each(|module| self.release(module));
        self.evict();
    }

    fn end_capture(&mut self) {
        let in_graph = std::mem::take(&mut self.in_graph);
        self.world.end_capture(in_graph.iter().map(|&(function, _)| function).collect());
        for module in std::mem::take(&mut self.postponed) {
            self.modules[module].is_pinned |= in_graph.iter().any(|&(_, launched)| launched == module);
            self.release(module);
        }
        self.evict();
    }

    fn evict(&mut self) {
        while !self.world.fake.gpu().is_capturing && self.kept_bytes() > self.settings.keep {
            let kept = self.modules.iter_mut().filter(|module| module.kept_since.is_some());
            *kept.min_by_key(|module| module.kept_since).unwrap() =
                Module { is_gone: true, ..Module::default() };
        }
    }

    fn release(&mut self, index: usize) {
        self.clock += 1;
        let module = &mut self.modules[index];
        if module.is_on_device && self.world.fake.gpu().is_capturing && !self.postponed.contains(&index) {
            return self.postponed.push(index);
        }
        module.users -= 1;
        if module.users > 0 || module.is_pinned {
        } else if module.is_on_device && module.is_shareable && module.size() <= self.settings.keep {
            module.kept_since = Some(self.clock);
        } else {
            *module = Module { is_gone: true, ..Module::default() };
        }
    }

    fn kept_bytes(&self) -> u64 {
        self.modules.iter().filter(|module| module.kept_since.is_some()).map(Module::size).sum()
    }

    fn look_up(&mut self, index: usize, name: usize, set_attribute: bool) {
        let current = self.world.fake.gpu().current;
        let found = self.world.kernel(self.handles[index].handle, NAMES[name]);
        assert_eq!(self.world.fake.gpu().current, current, "the lookup changed the device");
        let Some(supplier) = self.supplier(&self.handles[index], name) else {
            return assert_eq!(found, Err(Error::NOT_FOUND));
        };
        let held = &mut self.handles[index];
        if supplier != held.module && !held.suppliers().contains(&supplier) {
            self.modules[supplier].users += 1;
        }
        held.functions.push((name, found.unwrap(), supplier));
        self.put_on_device(supplier);
        if self.world.fake.gpu().is_capturing {
            self.in_graph.push((found.unwrap(), supplier));
        }
        if set_attribute {
            self.world.modules.note_attribute(found.unwrap(), Attribute::CacheConfig, 1);
            self.modules[supplier].is_shareable = false;
        }
    }

    fn supplier(&self, held: &Held, name: usize) -> Option<usize> {
        let asked = &self.modules[held.module];
        if asked.has(name) {
            return Some(held.module);
        }
        if let Some(&(.., earlier)) = held.functions.iter().find(|&&(asked, ..)| asked == name) {
            return Some(earlier);
        }
        let mut live: Vec<_> = self.handles.iter().map(|held| held.module).collect();
        live.retain(|&m| {
            self.settings.fallback && self.modules[m].device == asked.device && self.modules[m].has(name)
        });
        let oldest = *live.iter().min()?;
        live.iter().all(|&m| self.modules[m].sample == self.modules[oldest].sample).then_some(oldest)
    }

    fn compare(&self) {
        self.world.check_invariants();
        let on_device = self.modules.iter().filter(|module| module.is_on_device && !module.is_gone);
        let mut expected: Vec<_> = on_device.map(Module::code).collect();
        expected.sort();
        assert_eq!(self.world.fake.contents(), expected);
        assert_eq!(self.world.fake.gpu().loads, self.real_loads);
        for &(_, function, module) in self.handles.iter().flat_map(|held| &held.functions) {
            assert_eq!(
                self.world.fake.code_of(function),
                Some(self.modules[module].code()),
                "a function went stale"
            );
        }
        let stats = self.world.stats();
        assert_eq!(stats.loads - stats.unloads, self.handles.len() as u64);
        assert_eq!(stats.real_loads - stats.real_unloads, expected.len() as u64);
        assert_eq!(stats.kept_bytes, self.kept_bytes());
    }
}

impl Held {
    /// The other modules that supplied it with kernels, in order.
    fn suppliers(&self) -> Vec<usize> {
        let mut suppliers = Vec::new();
        for &(.., module) in &self.functions {
            if module != self.module && !suppliers.contains(&module) {
                suppliers.push(module);
            }
        }
        suppliers
    }
}

fn steps() -> impl Strategy<Value = Step> {
    use proptest::bool::weighted;
    prop_oneof![
        12 => (0..SAMPLES.len(), weighted(0.1)).prop_map(|(sample, private)| Step::Load { sample, private }),
        12 => any::<Index>().prop_map(Step::Unload),
        2 => any::<Index>().prop_map(Step::UnloadAgain),
        12 => (any::<Index>(), 0..NAMES.len(), weighted(0.1))
            .prop_map(|(handle, name, set_attribute)| Step::LookUp { handle, name, set_attribute }),
        2 => (0..2).prop_map(Step::SetDevice),
        3 => Just(Step::ToggleCapture),
    ]
}

fn all_settings() -> impl Strategy<Value = Settings> {
    (proptest::bool::weighted(0.9), 0..4u64, any::<bool>(), any::<bool>()).prop_map(
        |(share, kept, lazy, fallback)| Settings {
            share: Some(share),
            keep: kept * (SAMPLES[0].image.len() as u64 + 64),
            lazy: if lazy { Lazy::On } else { Lazy::Off },
            fallback,
            ..plain()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_table_does_what_the_model_does(settings in all_settings(), program in prop::collection::vec(steps(), 0..80)) {
        let mut run = Run {
            settings: settings.clone(),
            world: World::new(settings, Fake::default()),
            in_graph: Vec::new(),
            postponed: Vec::new(),
            modules: Vec::new(),
            handles: Vec::new(),
            unloaded: Vec::new(),
            real_loads: 0,
            clock: 0,
        };
        for step in program {
            run.step(step);
            run.compare();
        }
    }
}
