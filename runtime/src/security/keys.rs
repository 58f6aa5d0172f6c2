//! Reads the files of `auth.key` and `auth.jwks`.

use anyhow::{Context, Result, bail, ensure};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde::Deserialize;
use serde_json::Value;

const KEY_BYTES_MIN: usize = 32;
/// Of each source. A token that names no key is tried against them all.
const KEYS_MAX: usize = 16;

/// Each with its id, if it has one.
pub type Keys = Vec<(Option<String>, DecodingKey)>;

fn text_of(file: &[u8]) -> Result<&str> {
    let text = str::from_utf8(file).ok().filter(|text| !text.contains('\0'));
    Ok(text.context("it is not UTF-8 text; save it as UTF-8")?.trim_start_matches('\u{feff}'))
}

/// There is at least one. Whoever can guess a key can make an admin's token, so no title or comment may pass for one.
pub fn secrets(file: &[u8]) -> Result<Vec<&str>> {
    let text = text_of(file)?;
    let lines = (1..).zip(text.lines()).flat_map(|(number, line)| line.split('\r').map(move |it| (number, it.trim())));
    let keys: Vec<_> = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with("# ")).collect();
    let advice = "`openssl rand -hex 32` makes one";
    for &(number, key) in &keys {
        if key.contains("\"kty\"") || key.starts_with("-----BEGIN") || key == "{" {
            bail!("it holds PEM or JSON, and not shared secrets; give a login service's public keys as auth.jwks");
        } else if keys.len() > 1 && key.contains(char::is_whitespace) {
            bail!("line {number} has spaces, so it may be a title and no secret; start a comment with \"# \"");
        }
        ensure!(key.len() >= KEY_BYTES_MIN, "line {number} is no key of at least {KEY_BYTES_MIN} bytes; {advice}");
    }
    ensure!((1..=KEYS_MAX).contains(&keys.len()), "it must have 1 to {KEYS_MAX} keys, one a line; {advice}");
    Ok(keys.into_iter().map(|(_, key)| key).collect())
}

pub fn parse_shared(files: &[Vec<u8>]) -> Result<Keys> {
    secrets(&files[0])?.into_iter().map(|key| Ok((None, DecodingKey::from_secret(key.as_bytes())?))).collect()
}

/// Keys of other kinds are passed over. So is a shared one, since anyone can read a key set.
pub fn parse_set(files: &[Vec<u8>]) -> Result<Keys> {
    let set: Value = serde_json::from_str(text_of(&files[0])?).context("it is not JSON")?;
    if let Some(url) = set["jwks_uri"].as_str() {
        bail!("it describes the login service, and has no keys; set auth.jwks to its jwks_uri, {url:?}");
    }
    let usable = |jwk: &Value| {
        let jwk = Jwk::deserialize(jwk).ok().filter(|it| it.common.public_key_use != Some(PublicKeyUse::Encryption))?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        Some((jwk.common.key_id, key))
    };
    let keys: Keys = set["keys"].as_array().into_iter().flatten().filter_map(usable).collect();
    ensure!(
        (1..=KEYS_MAX).contains(&keys.len()),
        "it must have 1 to {KEYS_MAX} RSA, EC or Ed25519 keys under \"keys\""
    );
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: &str = "0123456789abcdef0123456789abcdef";
    const OLD: &str = "fedcba9876543210fedcba9876543210";

    #[test]
    fn a_key_file_as_people_save_it_gives_the_same_keys() {
        for text in [
            format!("{NEW}\n{OLD}"),
            format!("\u{feff}{NEW} \r\n\r\n\t{OLD}\r\n"),
            format!("{NEW}\r{OLD}\r"),
            format!("# The keys of our world, the newest first\n{NEW}\n{OLD}\n"),
        ] {
            assert_eq!(secrets(text.as_bytes()).unwrap(), [NEW, OLD], "{text:?}");
        }
        let phrase = "a single long phrase is a key, spaces and all";
        assert_eq!(secrets(phrase.as_bytes()).unwrap(), [phrase]);
    }

    #[test]
    fn what_anyone_could_guess_is_never_taken_for_a_key() {
        let utf16 = Vec::from_iter(NEW.encode_utf16().flat_map(u16::to_le_bytes));
        for (file, cause) in [
            (format!("The keys of our world, the newest first\n{NEW}").into_bytes(), "line 1 has spaces"),
            (format!("{NEW}\nsecret").into(), "line 2 is no key"),
            (format!(r#"{{"keys":[{{"kty":"OKP","x":"{NEW}"}}]}}"#).into(), "as auth.jwks"),
            ("# There is nothing here but this long comment".into(), "1 to 16 keys"),
            (utf16, "save it as UTF-8"),
        ] {
            assert!(secrets(&file).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
