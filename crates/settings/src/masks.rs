//! ROCm's lists of visible devices.

use std::env;

/// The variable by which HIP picks and numbers its devices, and its value.
pub fn hip_mask() -> Option<(&'static str, String)> {
    let set = |variable| Some((variable, env::var(variable).ok().filter(|mask| !mask.is_empty())?));
    ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().find_map(set)
}

/// The cause and the remedy, if HIP's list starts past the GPUs that ROCr's leaves.
pub fn clashing_masks() -> Option<(String, String)> {
    const FIRST: &str = "ROCR_VISIBLE_DEVICES";
    let (first_mask, (second, second_mask)) =
        (env::var(FIRST).ok().filter(|mask| !mask.is_empty())?, hip_mask()?);
    let (left, wanted) =
        (first_mask.split(',').count(), second_mask.split(',').next()?.trim().parse::<usize>().ok()?);
    let (first_mask, second_mask) = (first_mask.escape_debug(), second_mask.escape_debug());
    let cause = format!(
        "{FIRST}={first_mask} renumbers its GPUs from 0, and {second}={second_mask} then asks for number {wanted}, so HIP finds no GPU"
    );
    (wanted >= left).then(|| (cause, format!("unset {second}, or count from 0 in it")))
}
