//! The GPUs as the amdgpu driver lists them, which needs no ROCm and is not changed by any override.

use std::path::PathBuf;
use std::{env, fs};

use hipshim_image::Target;
use hipshim_settings::hip_mask;

/// With `_` and a node's number after it, the variable applies to that GPU alone.
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

#[derive(Clone)]
pub struct Gpu {
    pub node: u32,
    pub actual: Target,
    /// The target that the runtime reports, after any override.
    pub reported: Target,
}

/// The GPUs that this process may use, in the runtime's order.
pub fn gpus() -> Vec<Gpu> {
    // ROCm's own variable for reading the topology from elsewhere.
    let topology =
        env::var_os("HSA_MODEL_TOPOLOGY").map_or("/sys/class/kfd/kfd/topology".into(), PathBuf::from);
    let gpu = |entry: fs::DirEntry| {
        let node = entry.file_name().to_str()?.parse().ok()?;
        let properties = fs::read_to_string(entry.path().join("properties")).ok()?;
        let version = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?;
        // Two decimal digits each for the minor version and the stepping. A CPU has 0.
        let version: u32 = version.trim().parse().ok().filter(|&version| version > 0)?;
        let actual = target(version / 10_000, version / 100 % 100, version % 100)?;
        let value = env::var(format!("{OVERRIDE}_{node}")).or_else(|_| env::var(OVERRIDE));
        let reported = value.ok().and_then(|value| parse_override(&value)).unwrap_or_else(|| actual.clone());
        Some(Gpu { node, actual, reported })
    };
    let mut gpus: Vec<_> =
        fs::read_dir(topology.join("nodes")).into_iter().flatten().flatten().filter_map(gpu).collect();
    gpus.sort_by_key(|gpu| gpu.node);
    gpus
}

/// The GPUs that HIP would show. A mask that names a GPU by its UUID is not applied.
pub fn visible_gpus() -> Vec<Gpu> {
    let mut gpus = gpus();
    for mask in
        [env::var("ROCR_VISIBLE_DEVICES").ok(), hip_mask().map(|(_, mask)| mask)].into_iter().flatten()
    {
        if !mask.contains("GPU-") {
            gpus = mask
                .split(',')
                .map_while(|index| gpus.get(index.trim().parse::<usize>().ok()?).cloned())
                .collect();
        }
    }
    gpus
}

/// Reads a value such as `10.3.0`.
pub fn parse_override(value: &str) -> Option<Target> {
    let numbers: Option<Vec<u32>> = value.split('.').map(|number| number.trim_start().parse().ok()).collect();
    let [major, minor, stepping] = numbers?[..] else { return None };
    target(major, minor, stepping)
}

fn target(major: u32, minor: u32, stepping: u32) -> Option<Target> {
    Target::parse(&format!("gfx{major}{minor:x}{stepping:x}"))
}
