use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

#[allow(dead_code)]
enum Discount {
    Percent(u32),
    Fixed { cents: u64 },
}

#[allow(dead_code)]
struct Item {
    cents: u64,
    discount: Discount,
    note: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
enum Size {
    Small,
    Large,
}

fn price(menu: &HashMap<String, Item>, name: &str) -> Option<u64> {
    menu.get(name).map(|item| item.cents) // pricing
}

#[allow(unused_variables)]
fn main() {
    let mut menu = HashMap::new();
    let cents = std::env::args().count() as u64 * 405; // priced
    menu.insert("jam".to_string(), Item { cents, discount: Discount::Fixed { cents: 5 }, note: Some("sweet".into()) });
    menu.insert("tea".to_string(), Item { cents: 320, discount: Discount::Percent(10), note: None });
    let all = vec![price(&menu, "tea"), price(&menu, "nope"), price(&menu, "jam")];
    let slice = &all[1..];
    let squares: BTreeMap<u32, u32> = (0..200).map(|i| (i, i * i)).collect();
    let seen: HashSet<&str> = ["a", "b"].into();
    let mut ring = VecDeque::from([2, 3]);
    ring.push_front(1);
    let shared = Rc::new(RefCell::new(vec![(1, 'x')]));
    let locked = Arc::new(Mutex::new(Item { cents: 7, discount: Discount::Percent(1), note: None }));
    let failed: Result<u8, String> = Err("boom".into());
    let sizes = HashMap::from([(Size::Small, 1), (Size::Large, 2)]);
    let label: Rc<str> = "shared".into();
    let path = std::path::PathBuf::from("/a/b");
    let cause: Box<dyn std::error::Error> = "x".parse::<u8>().unwrap_err().into();
    println!("{}", all.len()); // ready
}
