//! `pvw token` and `pvw key`, and what the commands that connect to a world show it.

use super::print;
use crate::cli;
use crate::config::TOKEN_VARIABLE;
use crate::shell::security::tls;
use crate::shell::security::tokens::{Claims, Mint, Role};
use anyhow::{Context, Result, ensure};
use pvw_bench::access::{Access, Entrant, Tokens};
use pvw_feed::frame::{NAME_BYTES_MAX, TOKEN_BYTES_MAX};
use pvw_role::Settings;
use serde_json::json;
use std::io::Write;
use std::time::Duration;

const OWN_TOKENS_LAST: Duration = Duration::from_secs(600);

pub fn print_token(
    cli::Token { name, role, groups, valid }: cli::Token,
    settings: &Settings,
    as_json: bool,
) -> Result<()> {
    let is_name = (1..=NAME_BYTES_MAX).contains(&name.len()) && !name.contains(char::is_control);
    ensure!(is_name, "a name has 1 to {NAME_BYTES_MAX} bytes, and no control characters");
    let token = Mint::open(&settings.auth)?.sign(&Claims { name, role, groups }, valid)?;
    ensure!(token.len() <= TOKEN_BYTES_MAX, "the token would be over {TOKEN_BYTES_MAX} bytes; give fewer groups");
    if as_json { print(json!({"token": token})) } else { print(token) }
}

/// Whoever can read the key needs no token, since they could make any.
fn own_tokens(mint: Mint) -> Tokens {
    let user = ["USER", "USERNAME", "HOSTNAME"].iter().find_map(|name| std::env::var(name).ok());
    let operator = format!("{} (with the key)", user.as_deref().unwrap_or("someone"));
    Box::new(move |entrant| {
        let (name, role) = match entrant {
            Entrant::Player(name) => (name, Role::Player),
            Entrant::Observer(name) => (name, Role::Observer),
            Entrant::Operator => (&*operator, Role::Admin),
        };
        mint.sign(&Claims { name: name.into(), role, groups: Vec::new() }, OWN_TOKENS_LAST).unwrap_or_default()
    })
}

pub fn install(token: Option<String>, Settings { tls, auth, connect, .. }: &Settings) -> Result<()> {
    let tokens: Option<Tokens> = match token.or_else(|| std::env::var(TOKEN_VARIABLE).ok()) {
        Some(token) => Some(Box::new(move |_| token.trim().into())),
        None if auth.key.is_empty() => None,
        None => Some(own_tokens(Mint::open(auth)?)),
    };
    let trust = tls::for_dialling(&connect.trust)?;
    let proxies = trust.map(|trust| if connect.name.is_empty() { trust } else { trust.named(&connect.name) });
    Access { proxies, admin: tls::for_operator(tls)?, tokens }.install();
    Ok(())
}

/// Makes the file unless it is there, and prints the public half of its key.
pub fn print_key(file: &str, as_json: bool) -> Result<()> {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    if !std::fs::exists(file)? {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).context("the system gives no random numbers")?;
        let mut new = options.write(true).create_new(true).open(file).with_context(|| format!("cannot make {file}"))?;
        writeln!(new, "{}", hex::encode(secret)).and_then(|()| new.sync_all())?;
    }
    let key = pvw_proxy::Federation::public_key(&crate::shell::read_secret(file)?);
    if as_json { print(json!({"key": key})) } else { print(key) }
}
