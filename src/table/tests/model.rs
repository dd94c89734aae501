//! Random programs against a model that keeps a plain list of modules.

use std::ffi::CStr;
use std::sync::LazyLock;

use hipshim_image::{ContentKey, fixtures};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::fake::Fake;
use super::{PLAIN, check_invariants, load_as};
use crate::hip::{Device, Error, Function, Handle, Stream};
use crate::runtime::Runtime;
use crate::table::{Attribute, Policy, StreamId, Table};

const NAMES: [&CStr; 4] = [c"common", c"first", c"second", c"absent"];
const STREAM: StreamId = StreamId::Handle(Stream(0x100));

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
    takes_holders: bool,
    is_pinned: bool,
    kept_since: Option<usize>,
    is_gone: bool,
}

struct Holder {
    handle: Handle,
    module: usize,
    /// What each name gave, and the module that it came from.
    functions: Vec<(usize, Function, usize)>,
}

struct Run {
    policy: Policy,
    table: Table,
    fake: Fake,
    modules: Vec<Module>,
    holders: Vec<Holder>,
    retired: Vec<Handle>,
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
            Step::Unload(which) if !self.holders.is_empty() => self.unload(which.index(self.holders.len())),
            Step::UnloadAgain(which) if !self.retired.is_empty() => {
                let handle = *which.get(&self.retired);
                assert_eq!(self.table.unload(&self.fake, handle), Err(Error::NOT_FOUND));
                assert_eq!(self.table.function(&self.fake, handle, NAMES[0]), Err(Error::NOT_FOUND));
            }
            Step::LookUp { handle, name, set_attribute } if !self.holders.is_empty() => {
                self.look_up(handle.index(self.holders.len()), name, set_attribute);
            }
            Step::SetDevice(device) => self.fake.set_device(device).unwrap(),
            Step::ToggleCapture => {
                let begins = !self.fake.gpu().is_capturing;
                self.fake.gpu().is_capturing = begins;
                match begins {
                    true => self.table.begin_capture(STREAM, || Ok(Some(0))).unwrap(),
                    false => self.table.end_capture(STREAM, || Ok(())).unwrap(),
                }
            }
            _ => {}
        }
    }

    fn load(&mut self, sample: usize, private: bool) {
        let handle = load_as(&self.table, &self.fake, &SAMPLES[sample].image, private).unwrap();
        assert!(self.holders.iter().all(|holder| holder.handle != handle), "two live loads have one handle");
        // Only the runtime's own handles may recur.
        self.retired.retain(|&old| old != handle || handle.0 > u32::MAX as usize);
        assert!(!self.retired.contains(&handle), "an alias recurred");

        let device = self.fake.gpu().current;
        let may_share = self.policy.share && !private && !SAMPLES[sample].has_state;
        let joinable = |m: &Module| may_share && m.takes_holders && (m.sample, m.device) == (sample, device);
        let module = self.modules.iter().position(joinable).unwrap_or_else(|| {
            self.modules.push(Module { sample, device, takes_holders: may_share, ..Module::default() });
            self.modules.len() - 1
        });
        self.modules[module].users += 1;
        self.modules[module].kept_since = None;
        if !self.policy.lazy {
            self.place(module);
        }
        self.holders.push(Holder { handle, module, functions: Vec::new() });
    }

    fn place(&mut self, module: usize) {
        self.real_loads += usize::from(!std::mem::replace(&mut self.modules[module].is_on_device, true));
    }

    fn unload(&mut self, index: usize) {
        let holder = self.holders.remove(index);
        self.table.unload(&self.fake, holder.handle).unwrap();
        self.retired.push(holder.handle);
        for module in holder.suppliers().into_iter().chain([holder.module]) {
            self.release(module);
        }
        while !self.fake.gpu().is_capturing && self.kept_bytes() > self.policy.keep_bytes {
            let kept = self.modules.iter_mut().filter(|module| module.kept_since.is_some());
            *kept.min_by_key(|module| module.kept_since).unwrap() =
                Module { is_gone: true, ..Module::default() };
        }
    }

    fn release(&mut self, module: usize) {
        self.clock += 1;
        let module = &mut self.modules[module];
        module.users -= 1;
        module.is_pinned |= module.is_on_device && self.fake.gpu().is_capturing;
        if module.users > 0 || module.is_pinned {
        } else if module.is_on_device && module.takes_holders && module.size() <= self.policy.keep_bytes {
            module.kept_since = Some(self.clock);
        } else {
            *module = Module { is_gone: true, ..Module::default() };
        }
    }

    fn kept_bytes(&self) -> u64 {
        self.modules.iter().filter(|module| module.kept_since.is_some()).map(Module::size).sum()
    }

    fn look_up(&mut self, index: usize, name: usize, set_attribute: bool) {
        let current = self.fake.gpu().current;
        let found = self.table.function(&self.fake, self.holders[index].handle, NAMES[name]);
        assert_eq!(self.fake.gpu().current, current, "the lookup changed the device");
        let Some(supplier) = self.supplier(&self.holders[index], name) else {
            return assert_eq!(found, Err(Error::NOT_FOUND));
        };
        let holder = &mut self.holders[index];
        if supplier != holder.module && !holder.suppliers().contains(&supplier) {
            self.modules[supplier].users += 1;
        }
        holder.functions.push((name, found.unwrap(), supplier));
        self.place(supplier);
        if set_attribute {
            self.table.note_attribute(found.unwrap(), Attribute::CacheConfig, 1);
            self.modules[supplier].takes_holders = false;
        }
    }

    fn supplier(&self, holder: &Holder, name: usize) -> Option<usize> {
        let asked = &self.modules[holder.module];
        if asked.has(name) {
            return Some(holder.module);
        }
        if let Some(&(.., earlier)) = holder.functions.iter().find(|&&(asked, ..)| asked == name) {
            return Some(earlier);
        }
        let mut live: Vec<_> = self.holders.iter().map(|holder| holder.module).collect();
        live.retain(|&m| {
            self.policy.fallback && self.modules[m].device == asked.device && self.modules[m].has(name)
        });
        let oldest = *live.iter().min()?;
        live.iter().all(|&m| self.modules[m].sample == self.modules[oldest].sample).then_some(oldest)
    }

    fn compare(&self) {
        check_invariants(&self.table);
        let on_device = self.modules.iter().filter(|module| module.is_on_device && !module.is_gone);
        let mut expected: Vec<_> = on_device.map(Module::code).collect();
        expected.sort();
        assert_eq!(self.fake.contents(), expected);
        assert_eq!(self.fake.gpu().loads, self.real_loads);
        for &(_, function, module) in self.holders.iter().flat_map(|holder| &holder.functions) {
            assert_eq!(
                self.fake.code_of(function),
                Some(self.modules[module].code()),
                "a function went stale"
            );
        }
        let stats = self.table.stats();
        assert_eq!(stats.loads - stats.unloads, self.holders.len() as u64);
        assert_eq!(stats.real_loads - stats.real_unloads, expected.len() as u64);
        assert_eq!(stats.kept_bytes, self.kept_bytes());
    }
}

impl Holder {
    /// The other modules that it borrowed from, in order.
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
        1 => Just(Step::ToggleCapture),
    ]
}

fn policies() -> impl Strategy<Value = Policy> {
    (proptest::bool::weighted(0.9), 0..4u64, any::<bool>(), any::<bool>()).prop_map(
        |(share, kept, lazy, fallback)| Policy {
            share,
            keep_bytes: kept * (SAMPLES[0].image.len() as u64 + 64),
            lazy,
            fallback,
            ..PLAIN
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
    fn the_table_does_what_the_model_does(policy in policies(), program in prop::collection::vec(steps(), 0..80)) {
        let mut run = Run {
            policy,
            table: Table::new(policy),
            fake: Fake::default(),
            modules: Vec::new(),
            holders: Vec::new(),
            retired: Vec::new(),
            real_loads: 0,
            clock: 0,
        };
        for step in program {
            run.step(step);
            run.compare();
        }
    }
}
