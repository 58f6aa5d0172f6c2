//! Tokens from a login service, which has its own uses for its claims.

use super::security::await_event;
use super::*;
use base64::prelude::*;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp as now};
use pvw_client::{Client, Event};
use pvw_sandbox::Sandbox;
use rcgen::{KeyPair, PublicKeyData};

/// `pvw dev` with the service's keys in a file, and no `auth.key`.
struct World {
    dev: Dev,
    key: KeyPair,
    _folder: TempDir,
}

impl World {
    fn start(flags: &str) -> Self {
        let (folder, key) = (tempfile::tempdir().unwrap(), KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap());
        let set =
            json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": BASE64_URL_SAFE_NO_PAD.encode(key.der_bytes())}]});
        std::fs::write(folder.path().join("keys.json"), format!("\u{feff}{set:#}\n").replace('\n', "\r\n")).unwrap();
        let mut command = pvw(&format!("dev --port 0 --json --tethered --log warn --sims 1 {flags}"));
        // As in a developer's shell. It is for `pvw client`, and `pvw dev` must not take it for its own.
        command.args(["--set", "auth.jwks=keys.json"]).env("PVW_TOKEN", "a.player's.token");
        Self { dev: Dev::from(command.current_dir(folder.path())), key, _folder: folder }
    }

    fn token(&self, mut claims: Value) -> String {
        (claims["aud"], claims["exp"]) = ("pvw".into(), (now() + 999).into());
        let key = EncodingKey::from_ed_der(&self.key.serialize_der());
        jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &key).unwrap()
    }

    fn join(&self, name: &str, claims: Value) -> Result<Client<Sandbox>, String> {
        let builder = Client::builder(self.dev.address("proxy"), name).token(&self.token(claims));
        let mut client = builder.connect(&Default::default()).unwrap();
        await_event(&mut client, |event| matches!(event, Event::Ready)).map(|()| client)
    }

    fn admin_with(&self, claims: Value, command: &str) -> Command {
        let mut command = pvw(&format!("admin --addr {} {command}", self.dev.address("admin")));
        command.env("PVW_TOKEN", self.token(claims));
        command
    }

    /// With the key that `pvw dev` has made.
    fn admin(&self, command: &str) -> Value {
        self.dev.admin(&format!("{command} --set auth.key={}", self.dev.address("key")))
    }
}

#[test]
fn dev_runs_with_its_bots_on_a_login_services_keys_alone() {
    for flags in ["--bots 2", "--bots 2 --processes"] {
        let world = World::start(flags);
        wait_until("the bots were in", || world.admin("players")["players"].as_array().unwrap().len() == 2);
        world.join("ann", json!({"sub": "ann"})).unwrap();
        let stranger = Process::start(pvw("client --name eve --addr").arg(world.dev.address("proxy")));
        assert!(stranger.event("disconnected")["reason"].as_str().unwrap().contains("needs a token"));
    }
}

#[test]
fn a_login_services_keys_vouch_for_players_alone() {
    let world = World::start("");
    for (name, role) in [("ann", "admin"), ("bob", "authenticated")] {
        let claims = json!({"sub": name, "role": role, "groups": ["staff"]});
        let _player = world.join(name, claims.clone()).unwrap();
        assert_eq!(world.admin(&format!("player show {name}"))["groups"], json!([]));
        assert!(failure_of(&mut world.admin_with(claims.clone(), "ban cy")).contains("needs the role admin"));
        assert!(failure_of(&mut world.admin_with(claims, "tree")).contains("needs the role reader"));
    }
}

#[test]
fn the_settings_name_the_claims_and_an_avatar_goes_by_its_subject_and_not_its_display_name() {
    let world = World::start(
        "--set auth.role_claim=app.roles --set auth.groups_claim=app.team --set auth.display_name_claim=name",
    );
    json_of(&mut world.admin_with(json!({"sub": "op", "app": {"roles": ["billing", "admin"]}}), "ban cy"));
    assert!(failure_of(&mut world.admin_with(json!({"sub": "op", "role": "admin"}), "ban cy")).contains("role admin"));

    let first = world.join("u1", json!({"sub": "u1", "name": "Ann", "app": {"team": "red"}})).unwrap();
    assert_eq!(world.admin("player show u1")["groups"], json!(["red"]));
    let namesake = world.join("u2", json!({"sub": "u2", "name": "Ann"})).unwrap();
    assert_ne!(first.id(), namesake.id());
    let impostor = world.join("u1", json!({"sub": "u3", "name": "u1"}));
    assert!(impostor.err().unwrap().contains("the token is for \"u3\""));

    let mut renamed = world.join("u1", json!({"sub": "u1", "name": "Anna"})).unwrap();
    assert_eq!(renamed.id(), first.id());
    wait_until("she was shown under her new name", || {
        renamed.pump(Duration::ZERO);
        renamed.view().entities().any(|it| it.name() == "u1" && it.display_name() == "Anna")
    });
}
