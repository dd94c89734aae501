//! Sorts the files at some paths into the libraries and directories that each need code for a GPU.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use hipshim_image::Target;

use super::item::{Item, Kind};
use super::{names, tensile};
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
    seen: HashSet<(u64, u64)>,
}

/// The items in order of their paths, and the files that could not be read.
pub fn survey(paths: &[PathBuf]) -> (Vec<Item>, Vec<FileProblem>) {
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

    let Survey { mut items, patterns, directories, .. } = survey;
    let directories = directories.into_iter().map(|(path, files)| ((path, Kind::Directory), files.targets()));
    let whole = |((path, kind), targets)| Item { path, kind, parts: vec![targets], note: None };
    items.extend(patterns.into_iter().chain(directories).map(whole));
    items.sort_by(|a, b| a.path.cmp(&b.path));
    (items, problems)
}

impl Survey {
    fn add(&mut self, source: &Source, opened: Result<Opened, Fault>) -> Result<(), Fault> {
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
        if place.pattern.is_none() && source.identity.is_some_and(|identity| !self.seen.insert(identity)) {
            return Ok(());
        }
        let bytes = opened.map()?;
        match opened.format() {
            Format::Image => {
                let targets = usable(&device_code::of_image(&bytes)?);
                match names::collection(source) {
                    Some(directory) => self.directory(directory).add_code(&source.path, targets),
                    None => self.add_item(place, Kind::Image, vec![targets], None),
                }
            }
            Format::Kpack => self.archives.push((place, contents(&bytes)?)),
            Format::Host => {
                let host = HostFile::read(&bytes);
                let is_built_for_amd = host.is_ok();
                if let Some(library) = tensile::Library::of(&source.path).filter(|_| source.member.is_none())
                {
                    // hipBLASLt may have no code of its own; a stub or a debug file of rocBLAS needs none.
                    if is_built_for_amd || !library.always_needs_kernels {
                        self.tensile_libraries.push((source.path.clone(), library));
                    }
                }
                match host {
                    Ok(HostFile { kpack: Some(reference), .. }) => self.references.push((place, reference)),
                    Ok(host) => {
                        let parts =
                            host.fat_binaries.iter().map(|binary| usable(&binary.code_objects)).collect();
                        self.add_item(place, Kind::HostFile, parts, None);
                    }
                    // A library with no GPU code is no error, since `check lib/*` names many.
                    Err(fault) if fault.is_other_format => {}
                    Err(fault) => return Err(fault),
                }
            }
        }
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
        }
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
