//! Sorts the files at some paths into the libraries and directories that each need code for a GPU.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use hipshim_image::Target;

use super::item::{Item, Kind};
use super::{names, tensile};
use crate::files::dependencies::Dependencies;
use crate::files::device_code::{self, DeviceCode};
use crate::files::host::HostFile;
use crate::files::kpack::{self, Archive, Reference};
use crate::files::open::{Format, Opened};
use crate::files::problem::{Fault, FileProblem};
use crate::files::scan::scan;
use crate::files::walk::{Links, Source};
use crate::output::list;

/// The fat binary and the target of each code object in a kpack archive.
type ArchiveContents = Vec<(String, Target)>;

/// Where a file is. With a `pattern`, it forms one item together with its builds for other targets.
struct Place {
    path: PathBuf,
    pattern: Option<PathBuf>,
    member: Option<PathBuf>,
}

#[derive(Default)]
struct Survey {
    items: Vec<Item>,
    /// Libraries and archives that have a file for each target.
    patterns: BTreeMap<(PathBuf, Kind), BTreeSet<Target>>,
    directories: BTreeMap<PathBuf, tensile::Directory>,
    /// These two wait until all files are read, since a library and its archives may be in different wheels.
    references: Vec<(Place, Reference)>,
    archives: Vec<(Place, ArchiveContents)>,
    tensile_libraries: Vec<(PathBuf, &'static tensile::Library)>,
    /// The first name of each device and inode.
    seen: HashMap<(u64, u64), PathBuf>,
    file_names: HashSet<OsString>,
    found: Found,
}

#[derive(Default)]
pub struct Found {
    /// In order of their paths.
    pub items: Vec<Item>,
    /// The files that could not be read.
    pub problems: Vec<FileProblem>,
    /// Every file that has GPU code, or compiles it.
    pub with_code: Vec<PathBuf>,
    /// The files that have none, and compile it at run time.
    pub compilers: Vec<PathBuf>,
    /// Paths whose verdict depends on another's: a link on its file, and a BLAS library on the directory of its kernels.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    /// The ROCm libraries that must come from elsewhere, each with the files that link it.
    pub needs: BTreeMap<String, Vec<PathBuf>>,
}

pub fn survey(paths: &[PathBuf]) -> Found {
    let mut survey = Survey::default();
    let mut problems = scan(paths, Links::Follow, |source, opened| survey.add(source, opened)).problems;
    let elsewhere = survey.tensile_directories();
    problems.extend(scan(&elsewhere, Links::Follow, |source, opened| survey.add(source, opened)).problems);
    for directory in elsewhere {
        if !survey.directories.keys().any(|seen| seen.starts_with(&directory)) {
            survey.directories.entry(directory).or_default();
        }
    }
    survey.resolve_kpack(&mut problems);

    let Survey { mut items, patterns, directories, file_names, mut found, .. } = survey;
    found.needs.retain(|library, _| !file_names.contains(OsStr::new(library)));
    let directories = directories.into_iter().map(|(path, files)| ((path, Kind::Directory), files.targets()));
    let whole = |((path, kind), targets)| Item { path, kind, parts: vec![targets], note: None };
    items.extend(patterns.into_iter().chain(directories).map(whole));
    items.sort_by(|a, b| a.path.cmp(&b.path));
    Found { items, problems, ..found }
}

impl Survey {
    fn add(&mut self, source: &Source, opened: Result<Opened, Fault>) -> Result<(), Fault> {
        self.file_names.extend(source.path.file_name().map(Into::into));
        // Other programs' text files end in `.co` too, and an environment may well hold some.
        let is_ambiguous = !source.is_named()
            && source.path.extension().is_some_and(|extension| extension == "co")
            && names::collection(source).is_none();
        let opened = match opened {
            Err(fault) if fault.is_other_format && (is_ambiguous || !source.should_be_code()) => {
                self.add_by_name(source);
                return Ok(());
            }
            opened => opened?,
        };
        let place = Place {
            path: source.path.clone(),
            pattern: names::pattern(source),
            member: source.member.clone(),
        };
        // The links to a library are one item. In a directory of kernels, each name counts.
        let first_name =
            source.identity.map(|identity| &*self.seen.entry(identity).or_insert(source.path.clone()));
        if let Some(first_name) = first_name.filter(|&name| place.pattern.is_none() && *name != source.path) {
            self.found.stand_ins.push((source.path.clone(), first_name.clone()));
            return Ok(());
        }
        let bytes = opened.map()?;
        match opened.format() {
            Format::Image => {
                let targets = usable(&device_code::of_image(&bytes)?);
                hipshim_image::check(&bytes, None)?;
                match names::collection(source) {
                    Some(directory) => self.directory(directory).add_code(&source.path, targets),
                    None => self.add_item(place, Kind::Image, vec![targets], None),
                }
            }
            Format::Kpack => self.archives.push((place, contents(&bytes)?)),
            Format::Host => {
                let (host, dependencies) =
                    (HostFile::read(&bytes), Dependencies::read(&bytes).unwrap_or_default());
                for library in
                    dependencies.rocm_libraries.iter().filter(|it| !dependencies.finds(&source.path, it))
                {
                    self.found.needs.entry(library.clone()).or_default().push(source.path.clone());
                }
                let is_built_for_amd = host.as_ref().is_ok_and(HostFile::has_code);
                if let Some(library) = tensile::Library::of(&source.path).filter(|_| source.member.is_none())
                {
                    // hipBLASLt may have no code of its own; a stub or a debug file of rocBLAS needs none.
                    if is_built_for_amd || !library.always_needs_kernels {
                        self.tensile_libraries.push((source.path.clone(), library));
                    }
                }
                match host {
                    Ok(HostFile { kpack: Some(reference), .. }) => self.references.push((place, reference)),
                    Ok(_) if !is_built_for_amd => self.found.compilers.push(place.path),
                    Ok(host) => {
                        let parts =
                            host.fat_binaries.iter().map(|binary| usable(&binary.code_objects)).collect();
                        self.add_item(place, Kind::HostFile, parts, None);
                    }
                    // A library with no GPU code is no error, since `check lib/*` names many.
                    Err(fault) if fault.is_other_format => return Ok(()),
                    Err(fault) => return Err(fault),
                }
            }
        }
        self.found.with_code.push(source.path.clone());
        Ok(())
    }

    /// Tensile's indexes, and AOTriton's kernels, which are in a format of its own.
    fn add_by_name(&mut self, source: &Source) {
        let in_target_directory = names::target_directory(source);
        if let Some(name) = tensile::data_name(&source.path) {
            let directory = names::collection(source).or(source.path.parent());
            self.directory(directory.unwrap_or(&source.path)).add_data(name);
        } else if let Some((directory, target)) = in_target_directory
            && let Some(images) = directory.parent().filter(|parent| parent.ends_with("aotriton.images"))
        {
            self.directory(images).add_code(&source.path, [target].into());
        } else {
            return;
        }
        self.found.with_code.push(source.path.clone());
    }

    fn directory(&mut self, path: &Path) -> &mut tensile::Directory {
        self.directories.entry(path.to_owned()).or_default()
    }

    fn add_item(&mut self, place: Place, kind: Kind, parts: Vec<BTreeSet<Target>>, note: Option<String>) {
        match place.pattern {
            Some(pattern) => {
                self.patterns.entry((pattern, kind)).or_default().extend(parts.into_iter().flatten())
            }
            None => self.items.push(Item { path: place.path, kind, parts, note }),
        }
    }

    /// The kernel directories that the scanned libraries need, and that have not been scanned yet.
    fn tensile_directories(&mut self) -> Vec<PathBuf> {
        let mut seen: Vec<_> = self.directories.keys().filter_map(|path| path.canonicalize().ok()).collect();
        let mut unread = Vec::new();
        for (file, library) in std::mem::take(&mut self.tensile_libraries) {
            let path = library.directory(&file);
            self.found.stand_ins.push((file, path.clone()));
            match path.canonicalize() {
                Ok(real) if seen.iter().any(|seen| seen.starts_with(&real)) => {}
                Ok(real) => {
                    seen.push(real);
                    unread.push(path);
                }
                Err(_) if library.always_needs_kernels => {
                    let note = Some(format!("{} needs this directory, which is missing", library.name));
                    self.items.push(Item { path, kind: Kind::Directory, parts: vec![BTreeSet::new()], note });
                }
                Err(_) => {}
            }
        }
        unread
    }

    /// Gives each library the targets in its archives. An archive that no library uses is an item itself.
    fn resolve_kpack(&mut self, problems: &mut Vec<FileProblem>) {
        let archives = std::mem::take(&mut self.archives);
        let mut on_disk = HashMap::<PathBuf, ArchiveContents>::new();
        let mut used_members = HashSet::new();
        for (place, reference) in std::mem::take(&mut self.references) {
            let found: Vec<&ArchiveContents> = if let Some(member) = &place.member {
                let patterns: Vec<_> = reference
                    .search_paths
                    .iter()
                    .map(|path| normalized(&member.with_file_name(path)))
                    .collect();
                let is_wanted =
                    |path: &PathBuf| patterns.iter().any(|pattern| kpack::is_expansion(path, pattern));
                let wanted =
                    archives.iter().filter(|(archive, _)| archive.member.as_ref().is_some_and(is_wanted));
                wanted
                    .inspect(|(archive, _)| _ = used_members.insert(&archive.path))
                    .map(|(_, code)| code)
                    .collect()
            } else {
                let paths = reference.find_archives(&place.path);
                for path in &paths {
                    on_disk.entry(path.clone()).or_insert_with(|| {
                        let is_reported = problems.iter().any(|problem| problem.is_about(path));
                        let report = |fault: Fault| problems.extend((!is_reported).then(|| fault.at(path)));
                        read_contents(path).map_err(report).unwrap_or_default()
                    });
                }
                paths.iter().map(|path| &on_disk[path]).collect()
            };

            let mut parts = BTreeMap::<&str, BTreeSet<Target>>::new();
            for (key, target) in found.into_iter().flatten().filter(|(key, _)| reference.owns(key)) {
                parts.entry(key).or_default().insert(target.clone());
            }
            let mut parts: Vec<_> = parts.into_values().collect();
            let note = parts.is_empty().then(|| {
                parts.push(BTreeSet::new());
                let hint = if place.member.is_some() { "; name its device wheel as well" } else { "" };
                format!("no kpack archive at {} has its code{hint}", list(&reference.search_paths))
            });
            self.add_item(place, Kind::HostFile, parts, note);
        }

        let used_members: HashSet<PathBuf> = used_members.into_iter().cloned().collect();
        for (place, code) in archives {
            let is_used = used_members.contains(&place.path)
                || place.path.canonicalize().is_ok_and(|real| on_disk.contains_key(&real));
            if !is_used {
                let targets = code.into_iter().map(|(_, target)| target).collect();
                self.add_item(place, Kind::KpackArchive, vec![targets], None);
            }
        }
    }
}

/// The runtime chooses an entry by its label, and then refuses code that does not match it.
fn usable(entries: &[DeviceCode]) -> BTreeSet<Target> {
    entries
        .iter()
        .filter(|entry| entry.code_target.is_none())
        .filter_map(|entry| entry.target.clone())
        .collect()
}

fn contents(archive: &[u8]) -> Result<ArchiveContents, Fault> {
    let members = Archive::read(archive)?.members.into_iter();
    Ok(members.filter_map(|member| Some((member.key, member.target?))).collect())
}

fn read_contents(path: &Path) -> Result<ArchiveContents, Fault> {
    contents(&Opened::at(path)?.map()?)
}

/// Without `..`, for a path in a wheel, which has no links.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = result.pop(),
            Component::CurDir => {}
            name => result.push(name),
        }
    }
    result
}
