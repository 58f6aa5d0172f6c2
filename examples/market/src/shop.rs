//! The world outside: the studio's shop, its backend's gifts, and an operator's look into a bag.

use crate::{Bag, Event, Market};
use pvw::prelude::*;
use pvw::{Answer, Key, Request};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub struct Charge {
    pub player: String,
    pub gems: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    paid: bool,
}

impl Message for Charge {
    const NAME: &'static str = "charge";
}

impl Request for Charge {
    type Reply = Receipt;
}

/// `market admin send player/ann gift 5 --key order-17`
#[derive(Serialize, Deserialize)]
pub struct Gift(pub u64);

impl Message for Gift {
    const NAME: &'static str = "gift";
}

/// `market admin run bag --to player/ann`
#[derive(Serialize, Deserialize)]
pub struct ShowBag;

impl Message for ShowBag {
    const NAME: &'static str = "bag";
}

pub fn declare(rules: &mut Rules<Market>) {
    rules.service(charge, charged);
    rules.message(|_, player, Gift(gems)| give(player, gems));
    rules.command(|_, player, ShowBag| player.need::<Bag>());
}

async fn charge(market: Arc<Market>, key: Key, charge: Charge) -> Result<Receipt> {
    pvw::http::post(&market.0.shop_url, &key, &charge).await
}

fn charged(_: &Market, player: &mut Context<Market>, answer: Answer<Charge>) -> Result {
    match answer.reply {
        Ok(Receipt { paid: true }) => give(player, answer.request.gems),
        Ok(Receipt { paid: false }) => player.tell(player.id(), &Event::Failed("the payment was declined".into())),
        // The card may have been charged, so ask until that is known.
        Err(_) => player.call_again(&answer.key, &answer.request),
    }
}

fn give(player: &mut Context<Market>, gems: u64) -> Result {
    player.update(|bag: &mut Bag| bag.gems = bag.gems.saturating_add(gems))?;
    player.tell(player.id(), &Event::Gems(gems))
}
