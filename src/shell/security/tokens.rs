//! JSON Web Tokens: making them with a shared key, and checking them against that or a login service's keys.

use super::Fresh;
use super::fresh::read_file;
use anyhow::{Context, Result, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, EncodingKey, Header, Validation, get_current_timestamp};
use pvw_proxy::{TokenCheck, Verdict};
use pvw_role::settings::Auth;
use pvw_world::SessionId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt;
use std::time::Duration;

const KEY_BYTES_MIN: usize = 32;
/// Of each source. A token that names no key is tried against them all.
const KEYS_MAX: usize = 16;
const CLOCKS_DIFFER_SECONDS: u64 = 60;
/// No home knows an observer's ticket, so its token must run out in the end.
const OBSERVER_RESUMES_FOR_SECONDS: u64 = 3600;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Plays
    #[default]
    Player,
    /// Watches, and changes nothing
    Observer,
    /// Watches, and reads the admin API and the inspector
    Reader,
    /// Is a secondary engine
    Engine,
    /// May do anything
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Play,
    Observe,
    Read,
    Change,
    RunEngine,
}

impl Role {
    pub fn allows(self, deed: Deed) -> Result<(), String> {
        let (needed, doing): (&[Self], _) = match deed {
            Deed::Play => (&[Self::Player], "playing needs the role player"),
            Deed::Observe => (&[Self::Observer, Self::Reader], "observing needs the role observer or reader"),
            Deed::Read => (&[Self::Reader], "this needs the role reader or admin"),
            Deed::Change => (&[], "a change needs the role admin"),
            Deed::RunEngine => (&[Self::Engine], "an engine needs the role engine"),
        };
        let is_allowed = self == Self::Admin || needed.contains(&self);
        is_allowed.then_some(()).ok_or_else(|| format!("{doing}, and the token has {}", json!(self)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claims {
    #[serde(rename = "sub")]
    pub name: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

#[derive(Debug)]
pub enum Denial {
    Refused(String),
    /// The login service has not answered yet.
    NoKeys,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Refused(reason) = self { reason } else { "auth.jwks has not answered yet; try again" })
    }
}

pub fn are_required(auth: &Auth) -> bool {
    !auth.key.is_empty() || !auth.jwks.is_empty()
}

/// Each with its id, if it has one.
type Keys = Vec<(Option<String>, DecodingKey)>;

fn lines(text: &[u8]) -> Result<Vec<&[u8]>> {
    let lines = str::from_utf8(text).context("it is not UTF-8 text")?.trim_start_matches('\u{feff}').lines();
    let keys: Vec<_> = lines.map(|line| line.trim().as_bytes()).filter(|line| !line.is_empty()).collect();
    ensure!(
        (1..=KEYS_MAX).contains(&keys.len()) && keys.iter().all(|key| key.len() >= KEY_BYTES_MIN),
        "it must have 1 to {KEYS_MAX} keys, one a line, of at least {KEY_BYTES_MIN} bytes; `openssl rand -hex 32` makes one"
    );
    Ok(keys)
}

fn parse_shared(texts: &[Vec<u8>]) -> Result<Keys> {
    lines(&texts[0])?.into_iter().map(|key| Ok((None, DecodingKey::from_secret(key)?))).collect()
}

/// Keys of other kinds are passed over. So is a shared one, since anyone can read a key set.
fn parse_set(texts: &[Vec<u8>]) -> Result<Keys> {
    let text = texts[0].strip_prefix("\u{feff}".as_bytes()).unwrap_or(&texts[0]);
    let set: Value = serde_json::from_slice(text).context("it is not JSON")?;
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

#[derive(Clone)]
pub struct Gate {
    sources: Vec<Fresh<Keys>>,
    auth: Auth,
}

impl Gate {
    /// `None` if no tokens are required. Call it inside a runtime.
    pub fn open(auth: &Auth) -> Result<Option<Self>> {
        let shared =
            (!auth.key.is_empty()).then(|| Fresh::of_files("auth.key", vec![(&auth.key).into()], parse_shared));
        let set = (!auth.jwks.is_empty()).then(|| match auth.jwks.contains("://") {
            true => Fresh::of_url("auth.jwks", &auth.jwks, parse_set),
            false => Fresh::of_files("auth.jwks", vec![(&auth.jwks).into()], parse_set),
        });
        let sources = shared.into_iter().chain(set).collect::<Result<Vec<_>>>()?;
        Ok((!sources.is_empty()).then(|| Self { sources, auth: auth.clone() }))
    }

    pub fn check(&self, token: &str) -> Result<Claims, Denial> {
        self.check_with(token, Some(CLOCKS_DIFFER_SECONDS))
    }

    /// `grace` is for how many seconds an expired one is good. `None` is for ever.
    fn check_with(&self, token: &str, grace: Option<u64>) -> Result<Claims, Denial> {
        let refused = |reason: &str| Denial::Refused(reason.into());
        if token.is_empty() {
            return Err(refused("this world needs a token, from its login service or from `pvw token`"));
        }
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("the token is not a signed JWT"))?;
        let mut rules = Validation::new(header.alg);
        (rules.leeway, rules.validate_exp, rules.validate_nbf) = (grace.unwrap_or(0), grace.is_some(), grace.is_some());
        rules.validate_aud = !self.auth.audience.is_empty();
        for (claim, wanted, rule) in
            [("aud", &self.auth.audience, &mut rules.aud), ("iss", &self.auth.issuer, &mut rules.iss)]
        {
            if !wanted.is_empty() {
                *rule = Some([wanted.clone()].into());
                rules.required_spec_claims.insert(claim.into());
            }
        }
        let sources: Vec<_> = self.sources.iter().map(Fresh::get).collect();
        let fits = |(id, key): &&(Option<String>, DecodingKey)| {
            key.family().algorithms().contains(&header.alg)
                && (id.is_none() || header.kid.is_none() || *id == header.kid)
        };
        for (_, key) in sources.iter().flat_map(|keys| keys.iter()).filter(fits) {
            return match jsonwebtoken::decode::<Claims>(token, key, &rules).map_err(|error| error.into_kind()) {
                Ok(data) => Ok(data.claims),
                Err(ErrorKind::ExpiredSignature) => Err(refused("the token has expired; get a new one")),
                Err(ErrorKind::ImmatureSignature) => Err(refused("the token is not valid yet")),
                Err(ErrorKind::InvalidAudience) => Err(refused("the token's aud is not this world's auth.audience")),
                Err(ErrorKind::InvalidIssuer) => Err(refused("the token's iss is not this world's auth.issuer")),
                Err(ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim)) => {
                    Err(refused(&format!("the token lacks a good {claim} claim")))
                }
                Err(ErrorKind::Json(fault)) => Err(refused(&format!("the token's claims are wrong: {fault}"))),
                Err(_) => continue,
            };
        }
        let is_shared = AlgorithmFamily::Hmac.algorithms().contains(&header.alg);
        let may_come = !is_shared && sources.iter().any(|keys| keys.is_empty());
        Err(if may_come { Denial::NoKeys } else { refused("the token is not signed with this world's key") })
    }

    pub fn judge(&self, TokenCheck { name, token, observes, resumes, .. }: &TokenCheck) -> Verdict {
        let admit =
            |groups| getrandom::u64().map_or(Verdict::Unable, |it| Verdict::Admit(groups, SessionId(it.max(1))));
        // A player's resume also needs its session's ticket, which its home checks, and can never be a new join.
        let has_ticket = *resumes && !observes;
        let grace = if *resumes { OBSERVER_RESUMES_FOR_SECONDS } else { CLOCKS_DIFFER_SECONDS };
        match self.check_with(token, (!has_ticket).then_some(grace)) {
            Ok(claims) if claims.name != *name => {
                Verdict::Refuse(format!("the token is for {:?}; join under that name", claims.name))
            }
            Ok(Claims { role, groups, .. }) => role
                .allows(if *observes { Deed::Observe } else { Deed::Play })
                .map_or_else(Verdict::Refuse, |()| admit(groups)),
            Err(Denial::Refused(reason)) => Verdict::Refuse(reason),
            Err(Denial::NoKeys) if has_ticket => admit(Vec::new()),
            Err(Denial::NoKeys) => Verdict::Unable,
        }
    }
}

/// Signs with the first key of `auth.key`.
pub struct Mint {
    key: EncodingKey,
    auth: Auth,
}

impl Mint {
    pub fn open(auth: &Auth) -> Result<Self> {
        ensure!(!auth.key.is_empty(), "there is no key to sign with; name its file with --set auth.key=FILE");
        let key = read_file(&(&auth.key).into()).and_then(|text| Ok(EncodingKey::from_secret(lines(&text)?[0])?));
        Ok(Self { key: key.context("cannot use auth.key")?, auth: auth.clone() })
    }

    pub fn sign(&self, claims: &Claims, lasting: Duration) -> Result<String> {
        let (mut all, now) = (json!(claims), get_current_timestamp());
        (all["iat"], all["exp"]) = (now.into(), now.saturating_add(lasting.as_secs()).into());
        for (claim, value) in [("aud", &self.auth.audience), ("iss", &self.auth.issuer)] {
            if !value.is_empty() {
                all[claim] = value.as_str().into();
            }
        }
        Ok(jsonwebtoken::encode(&Header::default(), &all, &self.key)?)
    }
}
