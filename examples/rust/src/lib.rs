//! Black-Scholes prices of a book of options. `main.rs` calls this natively, and `value.py` launches its kernel.
#![no_std]
use ruda::prelude::*;

pub const CONTRACTS: usize = 256;
const RATE: f32 = 0.03;
const VOLATILITY: f32 = 0.25;

pub enum Payoff {
    Call,
    Put,
    Digital { cash: f32 },
}

pub struct Contract {
    pub payoff: Payoff,
    pub strike: f32,
    pub years: f32,
}

fn normal(x: f32) -> f32 {
    0.5 * Float::erfc(-x * core::f32::consts::FRAC_1_SQRT_2)
}

impl Contract {
    pub fn numbered(number: usize) -> Self {
        let payoff = match number % 3 {
            0 => Payoff::Call,
            1 => Payoff::Put,
            _ => Payoff::Digital { cash: 10.0 },
        };
        Self {
            payoff,
            strike: (68 + number % 64) as f32,
            years: [0.25, 0.5, 1.0, 2.0][number / 64],
        }
    }

    pub fn price(&self, spot: f32) -> f32 {
        let spread = VOLATILITY * self.years.sqrt();
        let discount = (-RATE * self.years).exp();
        let owed = self.strike * discount;
        let low = (spot / owed).ln() / spread - spread / 2.0;
        match self.payoff {
            Payoff::Call => spot * normal(low + spread) - owed * normal(low),
            Payoff::Put => owed * normal(-low) - spot * normal(-low - spread),
            Payoff::Digital { cash } => cash * discount * normal(low),
        }
    }
}

/// A row of prices for each spot price.
#[ruda]
pub fn price_all(spots: &[f32], mut prices: DisjointSlice<f32>) {
    let i = thread_index();
    if let Some(price) = prices.get_mut(&i) {
        *price = Contract::numbered(i.get() % CONTRACTS).price(spots[i.get() / CONTRACTS]);
    }
}
