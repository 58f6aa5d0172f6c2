//! The files that are part of every program: the inspector, the JavaScript client, and the manual of the settings.

use pvw_cli::Distribution;
use pvw_runtime::hooks::Pages;
use rust_embed::Embed;
use std::borrow::Cow;

#[derive(Embed)]
#[folder = "tools/web/inspector"]
struct Inspector;

#[derive(Embed)]
#[folder = "tools/web/shared"]
struct Shared;

#[derive(Embed)]
#[folder = "sdk/js/src"]
struct Client;

#[cfg(feature = "sandbox")]
#[derive(Embed)]
#[folder = "tools/web/play"]
pub struct Play;

pub fn files<Folder: Embed>(name: &str) -> Option<Cow<'static, [u8]>> {
    Folder::get(name).map(|file| file.data)
}

pub fn pages() -> Pages {
    Pages { inspector: files::<Inspector>, shared: files::<Shared>, client: files::<Client>, game: None }
}

pub fn distribution() -> Distribution {
    Distribution { source: env!("CARGO_MANIFEST_DIR"), settings_manual: include_str!("../docs/settings.md") }
}
