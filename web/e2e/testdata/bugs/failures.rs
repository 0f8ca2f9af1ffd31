// Panics in the way that its argument names.
fn find(id: u32) -> Option<u32> {
    if id > 3 {
        return None;
    }
    Some(id)
}

fn remaining(stock: u32, sold: u32) -> u32 {
    stock - sold
}

fn sum_to(limit: u64) -> (u64, bool) {
    let mut sum = 0;
    for n in 1..=limit {
        sum += n;
    }
    (sum, sum > 5)
}

fn main() {
    let sold = sum_to(3).0 as u32;
    match std::env::args().nth(1).unwrap().as_str() {
        "unwrap" => {
            let found = find(sold);
            println!("{}", found.unwrap());
        }
        "overflow" => println!("{}", remaining(2, sold)),
        _ => {
            let worker = std::thread::spawn(move || remaining(1, sold));
            worker.join().unwrap();
        }
    }
}
