//! A guild is a thing with no place: it has a treasury that anyone can watch, and a channel.

use crate::{Bag, Event, Market};
use pvw::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guild {
    pub members: u32,
    pub treasury: u64,
}

impl Component for Guild {
    const NAME: &'static str = "guild";
    const AUDIENCE: Audience = Audience::Public;
}

#[derive(Serialize, Deserialize)]
enum Post {
    Joined,
    Left,
    Donated(u64),
}

impl Message for Post {
    const NAME: &'static str = "post";
}

pub fn guild(name: &str) -> Thing {
    Thing::new("guild", name)
}

pub fn declare(rules: &mut Rules<Market>) {
    rules.component::<Guild>();
    rules.message(|_, thing, post: Post| {
        thing.update(|guild: &mut Guild| match post {
            Post::Joined => guild.members += 1,
            Post::Left => guild.members = guild.members.saturating_sub(1),
            Post::Donated(coins) => guild.treasury += coins,
        })
    });
    rules.returned(|_, player, returned: Returned<Post>| match returned.message {
        Post::Donated(coins) => player.update(|bag: &mut Bag| bag.coins += coins),
        Post::Joined | Post::Left => Ok(()),
    });
}

fn guild_of(player: &Context<Market>) -> Result<String> {
    Ok(player.channels().next().ok_or("you are in no guild")?.into())
}

pub fn join(player: &mut Context<Market>, name: String) -> Result {
    if let Ok(old) = guild_of(player) {
        player.stop_listening(&old);
        player.send(guild(&old), &Post::Left)?;
    }
    player.listen(&name)?;
    player.send(guild(&name), &Post::Joined)
}

pub fn donate(player: &mut Context<Market>, coins: u64) -> Result {
    player.update(|bag: &mut Bag| bag.pay(coins))??;
    player.send(guild(&guild_of(player)?), &Post::Donated(coins))
}

pub fn say(player: &mut Context<Market>, text: String) -> Result {
    player.tell(Listeners::Channel(guild_of(player)?), &Event::Guild { from: player.name().into(), text })
}
