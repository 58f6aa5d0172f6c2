//! Strolls about, offers all that it has, and buys from anyone in sight and at the auction house.

use crate::auctions::Search;
use crate::trades::Stall;
use crate::{GOODS, Input, Market};
use pvw::Random;
use pvw::client::{Bot, Error, Event, Session, Watch};
use pvw::prelude::*;

const SQUARE_METRES: f64 = 20.0;

pub struct Trader {
    random: Random,
    goal: DVec3,
    pub buys_gems: bool,
    search: Option<Watch<Search>>,
}

impl Trader {
    pub fn new(number: usize) -> Self {
        Self { random: Random::new(number as u64), goal: DVec3::ZERO, buys_gems: false, search: None }
    }
}

impl Bot<Market> for Trader {
    fn options(&self) {}

    fn hear(&mut self, client: &mut Session<Market>, event: Event<Market>) {
        if let Event::Ready = event {
            let offers = GOODS.map(|item| Input::Offer { item: item.into(), price: 1 + self.random.below(9) });
            let guild = Input::JoinGuild(format!("guild {}", self.random.below(3)));
            offers.iter().chain([&guild]).for_each(|input| _ = client.send(input));
            let item = GOODS[self.random.below(3) as usize].into();
            self.search = client.watch_query("", &Search { item, at_most: 9, after: None }).ok();
        }
    }

    fn act(&mut self, client: &mut Session<Market>) -> Result<(), Error> {
        if client.position().is_some_and(|here| here.distance(self.goal) < 1.0) {
            let [x, z] = [(); 2].map(|()| self.random.within(-SQUARE_METRES..SQUARE_METRES));
            self.goal = DVec3::new(x, 0.0, z);
        }
        client.move_to(Pose::at(self.goal))?;
        if client.open_inputs() > 0 {
            return Ok(());
        }
        let stalls = client.view().with::<Stall>().filter(|(seller, _)| Some(seller.id()) != client.id());
        let offers: Vec<_> = stalls
            .flat_map(|(seller, Stall(prices))| prices.into_iter().map(move |offer| (seller.name(), offer)))
            .collect();
        let input = match (self.random.below(100), self.random.pick(&offers).cloned()) {
            (0, _) => Input::Donate(1),
            (1, _) if self.buys_gems => Input::BuyGems(1),
            (2..40, Some((seller, (item, price)))) => Input::Buy { seller: seller.into(), item, price },
            (40, _) => {
                Input::List { item: GOODS[self.random.below(3) as usize].into(), price: 1 + self.random.below(9) }
            }
            (41, _)
                if let Some(Ok(found)) = self.search.as_ref().and_then(|search| client.rows(search))
                    && let Some(cheapest) = found.first() =>
            {
                Input::BuyListing(cheapest.id)
            }
            (42, _) => Input::Collect,
            _ => return Ok(()),
        };
        client.send(&input).map(drop)
    }
}
