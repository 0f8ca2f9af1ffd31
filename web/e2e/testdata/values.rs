use std::collections::HashMap;

fn main() {
    let name = String::from("rrscope");
    let numbers = vec![1, 2, 3];
    let maybe: Option<i32> = Some(5);
    let ages = HashMap::from([("ada", 36)]);
    println!("{name} {numbers:?} {maybe:?} {ages:?}"); // ready
}
