//! Generates raft-rs's messages with `protox`, so that building needs no `protoc`. Internal to pvw.
//!
//! The build script of `raft-proto` calls the crate `protobuf-build`, which runs a `protoc` and has none for Apple
//! Silicon. [`Builder`] has the part of its interface that the script uses. A crate of that name, which only re-exports
//! it, is patched in by the workspace and by `pvw new`.

use protobuf::Message;
use protobuf::descriptor::FileDescriptorSet;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver, IncludeFileResolver};
use std::error::Error;
use std::path::{Path, PathBuf};

/// The one option of rust-protobuf that raft sets. It makes `bytes` fields `Bytes`.
const OPTIONS: &str = r#"
    syntax = "proto2";
    package rustproto;
    import "google/protobuf/descriptor.proto";
    extend google.protobuf.FileOptions { optional bool carllerche_bytes_for_bytes_all = 17011; }
"#;

struct Options;

impl FileResolver for Options {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if name == "rustproto.proto" {
            File::from_source(name, OPTIONS)
        } else {
            Err(protox::Error::file_not_found(name))
        }
    }
}

#[derive(Debug, Default)]
pub struct Builder {
    folder: PathBuf,
    includes: Vec<PathBuf>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn search_dir_for_protos(&mut self, folder: &str) -> &mut Self {
        self.folder = folder.into();
        self
    }

    pub fn includes(&mut self, folders: &[impl AsRef<Path>]) -> &mut Self {
        self.includes = folders.iter().map(|folder| folder.as_ref().into()).collect();
        self
    }

    /// They are always included.
    pub fn include_google_protos(&mut self) -> &mut Self {
        self
    }

    /// Writes `protos/mod.rs` in `OUT_DIR`, and a module for each file.
    pub fn generate(&self) {
        self.try_generate().unwrap_or_else(|error| panic!("cannot compile {}: {error}", self.folder.display()));
    }

    fn try_generate(&self) -> Result<(), Box<dyn Error>> {
        let mut resolver = ChainFileResolver::new();
        self.includes.iter().for_each(|folder| resolver.add(IncludeFileResolver::new(folder.clone())));
        resolver.add(GoogleFileResolver::new());
        resolver.add(Options);
        let names = self.folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let names = names.collect::<std::io::Result<Vec<_>>>()?;
        let mut compiler = protox::Compiler::with_file_resolver(resolver);
        let encoded = compiler.include_imports(true).open_files(&names)?.encode_file_descriptor_set();

        let out = PathBuf::from(std::env::var("OUT_DIR")?).join("protos");
        std::fs::create_dir_all(&out)?;
        protobuf_codegen::gen_and_write(
            &FileDescriptorSet::parse_from_bytes(&encoded)?.file,
            &names,
            &out,
            &Default::default(),
        )?;
        let modules = names.iter().map(|name| format!("pub mod {};\n", name.trim_end_matches(".proto")));
        Ok(std::fs::write(out.join("mod.rs"), String::from_iter(modules))?)
    }
}
