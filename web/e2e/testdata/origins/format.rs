fn twice(x: i64) -> i64 {
    x + 2
}

fn half(x: f64) -> f64 {
    x / 4.0
}

fn main() {
    let count = std::env::args().count() as i64;
    let n = twice(count + 1233);
    let h = half(count as f64);
    println!("n={n:>6}");
    println!("h={h}");
    let line = format!("text: {:?}", n);
    println!("{line}");
    let whole = half(count as f64 + 983.0);
    println!("total {:.2}", whole);
}
