//! What a token says of its bearer, and what each role may do.

use pvw_feed::frame::NAME_BYTES_MAX;
use pvw_role::settings::Auth;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
pub enum Permission {
    Play,
    Observe,
    Read,
    Change,
    RunEngine,
}

/// Those of a token that is signed with `auth.key`, and so was made for pvw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claims {
    #[serde(rename = "sub")]
    pub name: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

/// Who a token is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bearer {
    /// The subject. The stored player, bans and the audit log all go by it.
    pub name: String,
    /// Only for showing, since it may change and need not be unique. Empty if there is none.
    pub display_name: String,
    pub groups: Vec<String>,
    roles: Vec<Role>,
}

impl Bearer {
    /// Of a token that is signed with `auth.key`.
    pub fn of_own(all: &Value, auth: &Auth) -> Result<Self, String> {
        let Claims { name, role, groups } =
            Claims::deserialize(all).map_err(|fault| format!("the token's claims are wrong: {fault}"))?;
        Ok(Self { name, display_name: display_name(all, auth), groups, roles: vec![role] })
    }

    /// Of a token from `auth.jwks`. A login service has its own uses for `role` and `groups`, so only the claims that the
    /// settings name count, and a role that pvw does not know is passed over.
    pub fn of_foreign(all: &Value, auth: &Auth) -> Result<Self, String> {
        let name = match find(all, &auth.subject_claim) {
            Some(Value::String(name)) if !name.is_empty() => name.clone(),
            Some(Value::Number(id)) if id.is_u64() => id.to_string(),
            _ => return Err(format!("the token lacks a good {} claim", auth.subject_claim)),
        };
        let mut roles: Vec<_> = list(all, &auth.role_claim).filter_map(|role| Role::deserialize(role).ok()).collect();
        if roles.is_empty() {
            roles.push(Role::Player);
        }
        let groups = list(all, &auth.groups_claim).filter_map(Value::as_str).map(String::from).collect();
        Ok(Self { name, display_name: display_name(all, auth), groups, roles })
    }

    pub fn may(&self, permission: Permission) -> Result<(), String> {
        let (needed, doing): (&[Role], _) = match permission {
            Permission::Play => (&[Role::Player], "playing needs the role player"),
            Permission::Observe => (&[Role::Observer, Role::Reader], "observing needs the role observer or reader"),
            Permission::Read => (&[Role::Reader], "this needs the role reader or admin"),
            Permission::Change => (&[], "a change needs the role admin"),
            Permission::RunEngine => (&[Role::Engine], "an engine needs the role engine"),
        };
        if self.roles.iter().any(|role| *role == Role::Admin || needed.contains(role)) {
            return Ok(());
        }
        let held = Vec::from_iter(self.roles.iter().map(|role| json!(role).to_string()));
        Err(format!("{doing}, and the token has {}", held.join(" and ")))
    }
}

/// `name` is a claim's whole name, which may be a URL with dots in it, or else a path such as `app_metadata.role`.
fn find<'a>(all: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = || name.match_indices('.').find_map(|(at, _)| find(all.get(&name[..at])?, &name[at + 1..]));
    all.get(name).filter(|_| !name.is_empty()).or_else(nested)
}

/// Services give a single value bare, or in a list.
fn list<'a>(all: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let values = find(all, name).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.into_iter().flatten().filter(|value| value.is_string())
}

/// Players choose it themselves, so one that will not do is left out and keeps nobody from playing.
fn display_name(all: &Value, auth: &Auth) -> String {
    let given = find(all, &auth.display_name_claim).and_then(Value::as_str).unwrap_or_default();
    let tidy = Vec::from_iter(given.split_whitespace()).join(" ");
    let short = tidy[..tidy.floor_char_boundary(NAME_BYTES_MAX)].trim_end();
    pvw_world::check_new_name(short).map(|()| short.into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_services_own_claims_give_no_power_and_stop_nobody() {
        for role in [json!("admin"), json!("authenticated"), json!(["admin"]), json!({"a": 1}), json!(null)] {
            let all = json!({"sub": "7", "role": role, "groups": role, "name": "Ann", "": "admin"});
            let player =
                Bearer { name: "7".into(), display_name: "".into(), groups: vec![], roles: vec![Role::Player] };
            assert_eq!(Bearer::of_foreign(&all, &Auth::default()), Ok(player));
        }
    }

    #[test]
    fn the_settings_name_claims_that_are_nested_or_are_urls() {
        let auth = Auth {
            subject_claim: "uid".into(),
            role_claim: "realm_access.roles".into(),
            groups_claim: "https://game.example/pvw.team".into(),
            display_name_claim: "user_metadata.name".into(),
            ..Auth::default()
        };
        let all = json!({
            "uid": 42,
            "role": "admin",
            "realm_access": {"roles": ["offline_access", "player", "reader"]},
            "https://game.example/pvw": {"team": "red"},
            "user_metadata": {"name": " Ann\u{a0} Lee "},
        });
        let ann = Bearer::of_foreign(&all, &auth).unwrap();
        assert_eq!((&*ann.name, &*ann.display_name, &ann.groups[..]), ("42", "Ann Lee", &["red".to_owned()][..]));
        assert_eq!(
            [Permission::Play, Permission::Read, Permission::Change].map(|permission| ann.may(permission).is_ok()),
            [true, true, false]
        );
        assert_eq!(Bearer::of_foreign(&json!({"sub": "ann"}), &auth), Err("the token lacks a good uid claim".into()));
    }

    #[test]
    fn a_display_name_is_cut_to_fit_or_left_out() {
        let auth = Auth { display_name_claim: "name".into(), ..Auth::default() };
        let shown = |name: Value| Bearer::of_foreign(&json!({"sub": "7", "name": name}), &auth).unwrap().display_name;
        assert_eq!(shown(json!("山".repeat(30))), "山".repeat(21));
        assert_eq!([json!("ann\u{200b}"), json!(5), json!(" ")].map(shown), ["", "", ""]);
    }
}
