//! Opens the Minecraft gateway, as the settings say.

use anyhow::{Context, Result, ensure};
use pvw_gateway::Options;
use pvw_proxy::FrontEnd;
use pvw_role::Settings;
use pvw_runtime::hooks::Gateway;
use serde::Deserialize;
use serde_json::Value;

pub struct Minecraft;

fn read_secret(file: &str) -> Result<Vec<u8>> {
    let secret = pvw_runtime::security::read_secret_line(file)?;
    ensure!(!secret.is_empty(), "{file} is empty; it should be a copy of Velocity's forwarding.secret");
    Ok(secret.into())
}

impl Gateway for Minecraft {
    fn version(&self) -> &str {
        pvw_gateway::VERSION
    }

    fn what_would_guard(&self, settings: &Settings) -> Option<&'static str> {
        settings.minecraft.velocity_secret.is_empty().then_some("set minecraft.velocity_secret")
    }

    fn open(&self, Settings { minecraft, session, .. }: &Settings, game: &Value) -> Result<Box<dyn FrontEnd>> {
        let secret = Some(minecraft.velocity_secret.as_str()).filter(|file| !file.is_empty()).map(read_secret);
        Ok(Box::new(pvw_gateway::Gateway::new(Options {
            title: minecraft.title.clone(),
            players_max: session.clients_max,
            is_creative: pvw_sandbox::Settings::deserialize(game)?.creative,
            velocity_secret: secret.transpose().context("minecraft.velocity_secret")?,
        })))
    }
}
