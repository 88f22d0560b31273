//! Finds a compiler, and the plugin for its version of LLVM. If none was installed, builds it once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use itertools::iproduct;

use super::input::Failure;

/// The versions of LLVM that the plugin builds for, the default first.
pub(super) const VERSIONS: [u32; 4] = [22, 21, 20, 19];
const PLUGIN: &str = "libhedra_plugin.so";
/// A library's exported names lie within so many bytes of its start.
const HEADER_BYTES: u64 = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    /// The compiler's name, and the variable that names another.
    fn tool(self) -> (&'static str, &'static str) {
        match self {
            Language::C => ("clang", "HEDRA_CC"),
            Language::Cxx => ("clang++", "HEDRA_CXX"),
            Language::Fortran => ("flang", "HEDRA_FC"),
        }
    }
}

pub(super) struct Tool {
    pub path: PathBuf,
    pub version: u32,
}

fn version_of(path: &Path) -> Result<u32, Failure> {
    let said = Command::new(path).arg("--version").output();
    let said = said.map_err(|error| Failure::new(format!("cannot run {}: {error}", path.display())))?;
    let text = String::from_utf8_lossy(&said.stdout);
    let number =
        ["clang version ", "flang version ", "LLVM version "].iter().find_map(|before| text.split_once(before));
    match number.and_then(|(_, rest)| rest.split('.').next()?.parse().ok()) {
        Some(version) if text.contains("flang") && version != VERSIONS[0] => {
            Err(Failure::new(format!("{} is flang {version}, and Hedra needs flang 22", path.display())))
        }
        Some(version) if VERSIONS.contains(&version) => Ok(version),
        Some(version) => {
            Err(Failure::new(format!("{} is LLVM {version}, and Hedra needs one from 19 to 22", path.display())))
        }
        None => Err(Failure::new(format!("{} is not one of LLVM's compilers", path.display()))),
    }
}

impl Tool {
    /// One of LLVM's commands, in the version that `HEDRA_LLVM` names, or else in the newest there is.
    pub fn find(name: &str) -> Result<Tool, Failure> {
        let versions = match env::var("HEDRA_LLVM") {
            _ if name == "flang" => vec![VERSIONS[0]],
            Ok(given) => vec![
                (VERSIONS.into_iter().find(|version| version.to_string() == given))
                    .ok_or_else(|| Failure::new(format!("HEDRA_LLVM is `{given}`, and must be from 19 to 22")))?,
            ],
            Err(_) => VERSIONS.to_vec(),
        };
        let numbered = |&version: &u32| Some(Tool { path: which::which(format!("{name}-{version}")).ok()?, version });
        let plain = || {
            let path = which::which(name).ok()?;
            Some(Tool { version: version_of(&path).ok().filter(|version| versions.contains(version))?, path })
        };
        let missing = format!("cannot find {name}-{} on the PATH; install it", versions[0]);
        versions.iter().find_map(numbered).or_else(plain).ok_or_else(|| Failure::new(missing))
    }

    pub fn compiler(language: Language) -> Result<Tool, Failure> {
        let (name, variable) = language.tool();
        match env::var_os(variable).map(PathBuf::from) {
            Some(path) => Ok(Tool { version: version_of(&path)?, path }),
            None => Tool::find(name),
        }
    }

    /// The plugin that `HEDRA_PLUGIN` names, that which was installed with this program, or one built for it.
    pub fn plugin(&self) -> Result<PathBuf, Failure> {
        if let Some(given) = env::var_os("HEDRA_PLUGIN") {
            let wrong = |error| Failure::new(format!("HEDRA_PLUGIN names {}: {error}", given.display()));
            return fs::canonicalize(&given).map_err(wrong);
        }
        let own = env::current_exe()?;
        let name = format!("libhedra_plugin-{}.so", self.version);
        let places =
            iproduct!([&name[..], PLUGIN], ["", "../lib"]).map(|(name, folder)| own.with_file_name(folder).join(name));
        let installed = places.filter_map(|path| path.canonicalize().ok()).find(|path| is_for(path, self.version));
        if let Some(installed) = installed {
            return Ok(installed);
        }
        let built = data_folder(&own)?.join(name);
        if !built.exists() {
            build(self, &built)?;
        }
        Ok(built)
    }

    /// That of its own installation, or else another of its version.
    fn llvm_config(&self) -> Option<PathBuf> {
        let beside = which::which(&self.path)
            .ok()
            .and_then(|own| own.canonicalize().ok())
            .map(|own| own.with_file_name("llvm-config"));
        let named = [format!("llvm-config-{}", self.version), "llvm-config".into()].map(|name| which::which(name).ok());
        let is_same = |config: &PathBuf| {
            let said = Command::new(config).arg("--version").output();
            said.is_ok_and(|said| said.stdout.starts_with(format!("{}.", self.version).as_bytes()))
        };
        [beside].into_iter().chain(named).flatten().find(is_same)
    }
}

fn is_for(plugin: &Path, version: u32) -> bool {
    let mut header = Vec::new();
    let read = fs::File::open(plugin).and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut header));
    read.is_ok() && String::from_utf8_lossy(&header).contains(&format!("hedra_for_llvm_{version}"))
}

/// The compilers for C, C++ and Fortran as single words, which every build system takes. They last, since some
/// remember them.
pub(super) fn wrapper_links() -> Result<[PathBuf; 3], Failure> {
    let (own, names) = (env::current_exe()?, ["hedra-cc", "hedra-c++", "hedra-fortran"]);
    let is_installed =
        names.iter().all(|name| own.with_file_name(name).canonicalize().is_ok_and(|target| target == own));
    let folder = if is_installed { own.with_file_name("") } else { data_folder(&own)? };
    for link in names.map(|name| folder.join(name)).iter().filter(|link| !link.exists()) {
        let made = fs::create_dir_all(&folder).and_then(|()| std::os::unix::fs::symlink(&own, link));
        if let Some(error) = made.err().filter(|_| !link.exists()) {
            return Err(Failure::new(format!(
                "cannot make {}: {error}; XDG_DATA_HOME may name another folder",
                link.display()
            )));
        }
    }
    Ok(names.map(|name| folder.join(name)))
}

/// Where the plugins for this very program are kept.
fn data_folder(program: &Path) -> Result<PathBuf, Failure> {
    let base = env::var_os("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local/share")));
    let (facts, mut hasher) = (program.metadata()?, DefaultHasher::new());
    (program, facts.len(), facts.modified()?).hash(&mut hasher);
    let base = base.ok_or_else(|| Failure::new("there is no folder to build the plugin in; set XDG_DATA_HOME"))?;
    Ok(base.join(format!("hedra/{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish())))
}

/// Builds the plugin from the sources that this program was built from, which Cargo keeps.
fn build(tool: &Tool, plugin: &Path) -> Result<(), Failure> {
    let version = tool.version;
    let (manifest, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml"), plugin.with_file_name(""));
    if !manifest.exists() {
        let advice = "install Hedra again, or name the plugin in HEDRA_PLUGIN";
        return Err(Failure::new(format!("there is no plugin for LLVM {version}, and its sources are gone; {advice}")));
    }
    let missing =
        || Failure::new(format!("building the plugin needs llvm-{version}-dev, or conda-forge's llvmdev; install it"));
    let config = tool.llvm_config().ok_or_else(missing)?;
    let lock = fs::create_dir_all(&folder).and_then(|()| fs::File::create(folder.join("lock")));
    let lock = lock.map_err(|error| Failure::new(format!("cannot write in {}: {error}", folder.display())))?;
    // The jobs of a parallel build all come here at once.
    lock.lock()?;
    if plugin.exists() {
        return Ok(());
    }
    eprintln!("hedra: building the plugin for LLVM {version}, which is done once and takes a few minutes");
    let scratch = tempfile::tempdir_in(&folder)?;
    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--quiet", "--release", "--locked", "--package", "hedra-plugin", "--manifest-path"])
        .arg(manifest);
    cargo
        .arg("--target-dir")
        .arg(scratch.path())
        .env("LLVM_CONFIG", config)
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false");
    // The user's build may have made this very program its compiler.
    for variable in ["CC", "CXX", "CFLAGS", "CXXFLAGS", "MAKEFLAGS"] {
        cargo.env_remove(variable);
    }
    match cargo.stdin(Stdio::null()).stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(fs::rename(scratch.path().join("release").join(PLUGIN), plugin)?),
        Ok(_) => Err(Failure::new("the plugin does not build; `hedra doctor` may tell why")),
        Err(error) => Err(Failure::new(format!("cannot run cargo to build the plugin: {error}"))),
    }
}
