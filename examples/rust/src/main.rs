//! Prints the value of the book at each spot price that it is given.
use portfolio::{Contract, CONTRACTS};

fn main() {
    for spot in std::env::args().skip(1) {
        let spot = spot.parse().expect("each argument is a price");
        let prices = (0..CONTRACTS).map(|number| Contract::numbered(number).price(spot));
        println!("{}", prices.sum::<f32>());
    }
}
