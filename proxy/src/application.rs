//! A client's hello, and who it shows the client to be.

use crate::federation::Federation;
use crate::session::Session;
use crate::token_checks::{CheckTicket, Credentials, Occasion, TokenCheck};
use pvw_feed::frame::{NAME_BYTES_MAX, Ticket};
use std::time::Duration;

/// What a hello asked for, until the client is let in.
#[derive(Debug)]
pub(crate) struct Application {
    pub ticket: Ticket,
    pub session: Session,
    pub token: String,
    pub papers: Vec<u8>,
    /// While its token is being checked.
    pub check: Option<CheckTicket>,
}

/// What says who a client is, in a world that has tokens.
pub(crate) enum Proof {
    /// It is another cluster's player or federation link, and so has no token of this one.
    Papers,
    Token,
}

impl Application {
    pub fn check_papers(&mut self, federation: Option<&Federation>, date: Duration) -> Result<Proof, String> {
        let session = &mut self.session;
        if self.papers.is_empty() && federation.is_some_and(|it| it.is_visitors(&session.name)) {
            return Err("that name is for a visitor from another cluster, who must come from there".into());
        } else if self.papers.is_empty() {
            return Ok(Proof::Token);
        }
        let federation = federation.ok_or("this world takes nobody from another")?;
        let papers = federation.open(date, &self.papers, session.is_resuming)?;
        match &mut session.camera {
            Some(camera) if papers.player.is_empty() => (camera.is_federation_link, session.bound_for) = (true, None),
            None if !papers.player.is_empty() => {
                let player = papers.player.clone();
                session.name = if papers.homeward { player } else { format!("{player}@{}", papers.from) };
                check_name(&session.name)?;
                session.papers = Some(papers.into());
            }
            _ => return Err("those papers are for another kind of visit".into()),
        }
        // A peer can sign papers for whoever is abroad there, so they cannot show that this is one of this world's own.
        Ok(if session.is_federation_link() || federation.is_visitors(&session.name) {
            Proof::Papers
        } else {
            Proof::Token
        })
    }

    pub fn start_check(&mut self, ticket: CheckTicket) -> TokenCheck {
        self.check = Some(ticket);
        let (name, token) = (self.session.name.clone(), self.token.clone());
        let occasion = match self.ticket.world {
            0 if self.papers.is_empty() => Occasion::Join,
            0 => Occasion::Homecoming,
            _ => Occasion::Resume,
        };
        TokenCheck { ticket, name, token, observes: self.session.camera.is_some(), occasion }
    }

    pub fn take_credentials(&mut self, Credentials { groups, display_name, session }: Credentials) {
        if self.session.id == Default::default() {
            self.session.id = session;
        }
        // One who comes home may show a token of any age, so the groups are those that the home has kept.
        if self.papers.is_empty() {
            (self.session.groups, self.session.display_name) = (groups.into(), display_name.into());
        }
    }
}

/// Only a player's home knows whether a name is new, so the stricter `check_new_name` is left to the home.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
        return Err(format!("a name needs 1 to {NAME_BYTES_MAX} bytes of text, with no control characters"));
    }
    Ok(())
}
