// Branches and calls in Rust.
struct Cart {
    items: Vec<u32>,
    total: u32,
}

enum Coupon {
    None,
    Percent(u32),
    Flat(u32),
}

fn discount(total: u32, coupon: &Coupon) -> u32 {
    match coupon {
        Coupon::None => 0,
        Coupon::Percent(rate) => total * rate / 100,
        Coupon::Flat(amount) => *amount,
    }
}

fn checkout(cart: &mut Cart, coupon: Coupon) -> u32 {
    let sum: u32 = cart.items.iter().map(|item| item * 2).sum();
    cart.total = sum;
    if sum > 100 && cart.items.len() > 5 {
        println!("bulk");
    }
    sum - discount(sum, &coupon)
}

fn main() {
    let mut cart = Cart { items: vec![30, 40], total: 0 };
    let _unused = (Coupon::None, Coupon::Flat(1));
    println!("{}", checkout(&mut cart, Coupon::Percent(10)));
}
