//! Slices every kernel of a file. The tests on vendor libraries drive it.
//!
//! For each code object it prints a line of tab-separated fields: its number, its target, why it is not shared,
//! why it cannot be lazy, how many kernels were sliced, and the id of each refusal. It writes the object as
//! `OUT/N.elf`, and the slices whose names have the lowest hashes as `OUT/N-K.slice`. Those and the next two make
//! the working set `OUT/N.set`, which grows by one kernel at a time, as it does in the cache.
//!
//! With a DEVICE, FILE is a bundle for several, of which only the code for that device is read.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use hipshim_image::{
    Analysis, Buffer, ContentKey, Image, KernelId, Slicer, Target, WorkingSet, check, name_hash, trim, unpack,
};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [file, out, sample_size, device @ ..] = &arguments[..] else {
        return Err("usage: slices FILE OUT SAMPLE_SIZE [DEVICE]".into());
    };
    let (out, sample_size) = (Path::new(out), sample_size.parse::<usize>()?);
    let mut bytes = Buffer::from(fs::read(file)?);
    if let [device] = device {
        let device = Target::parse(device).ok_or("no such device")?;
        bytes = trim(&bytes, &device).map_or_else(|| unpack(&bytes, &[&device]), Ok)?;
    }
    check(&bytes, None)?;
    let image = Image::open(&bytes, None)?;
    for (number, object) in image.objects().enumerate() {
        let target = object.target().ok_or("no target")?;
        if let Some((label, code)) = object.mislabelled() {
            return Err(format!("code for {code} is labelled {label}").into());
        }
        let analysis = Image::open(object.bytes(), None)?.analyse(Some(&target)).ok_or("no analysis")?;
        let Analysis { symbols, sharing, lazy_version, .. } = analysis;
        let eager = object.needs_eager_load();
        if (sharing, lazy_version.is_some()) != (object.sharing(), eager.is_none()) {
            return Err("the analysis contradicts the object".into());
        }

        let mut names: Vec<_> =
            symbols.iter().filter(|(_, kinds)| kinds.kernel).map(|(name, _)| name).collect();
        names.sort_by_key(|name| name_hash(name));
        let slicer = Slicer::for_object(&image, &object);
        let (mut sliced, mut refusals, mut set) = (0, Vec::new(), WorkingSet::default());
        for name in names {
            match slicer.as_ref().map_err(|why| *why).and_then(|slicer| slicer.slice(&image, name)) {
                Ok(slice) => {
                    if sliced < sample_size {
                        fs::write(out.join(format!("{number}-{sliced}.slice")), &slice)?;
                    }
                    if sliced < sample_size + 2 {
                        let slice = WorkingSet::of_slice(KernelId::new(ContentKey::of(b""), name), slice);
                        set = WorkingSet::union(
                            &[&set, &slice.ok_or("a slice is unreadable")?],
                            |_| Some(1),
                            u64::MAX,
                        );
                    }
                    sliced += 1;
                }
                Err(why) => refusals.push(why.id()),
            }
        }
        fs::write(out.join(format!("{number}.elf")), object.bytes())?;
        fs::write(out.join(format!("{number}.set")), &set.object()[..])?;
        let unshared = sharing.err().map_or(String::new(), |why| format!("{why:?}"));
        let eager = eager.map_or(String::new(), |why| format!("{why:?}"));
        println!("{number}\t{target}\t{unshared}\t{eager}\t{sliced}\t{}", refusals.join(" "));
    }
    Ok(())
}
