// A Rust suite with one failing test of each kind.
fn parse_price(text: &str) -> u64 {
    let (whole, cents) = text.split_once('.').unwrap();
    whole.parse::<u64>().unwrap() * 100 + cents.parse::<u64>().unwrap()
}
fn price(text: &str) -> Option<u64> {
    Some(text).map(parse_price)
}
fn half(n: u32) -> u32 {
    n / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expect_half(n: u32, want: u32) {
        assert_eq!(half(n), want, "half of {n}");
    }

    #[test]
    #[should_panic]
    fn a_panics_as_it_should() {
        expect_half(2, 7);
    }
    #[test]
    fn passes() {
        assert_eq!(half(4), 2);
    }
    #[test]
    fn jam() {
        println!("pricing jam");
        assert_eq!(price("4.5"), Some(450));
    }
    #[test]
    fn reversed() {
        assert_eq!(16, half(30));
    }
    #[test]
    fn helper_first() {
        expect_half(4, 2);
        expect_half(6, 4);
    }
    #[test]
    fn helper_second() {
        expect_half(10, 4);
    }
    #[test]
    fn truth() {
        let count = half(14);
        assert!(count > 10);
    }
    #[test]
    fn unwraps() {
        parse_price("free");
    }
    #[test]
    fn returns_err() -> Result<(), std::num::ParseIntError> {
        "1".parse::<u32>()?;
        "x".parse::<u32>()?;
        Ok(())
    }
    #[test]
    #[should_panic]
    fn does_not_panic() {
        half(2);
    }
    #[test]
    #[should_panic(expected = "overflow")]
    fn wrong_panic() {
        parse_price("none");
    }
    #[test]
    fn in_a_thread() {
        std::thread::spawn(|| assert_eq!(half(8), 5)).join().unwrap();
    }
    #[test]
    #[ignore]
    fn crashes() {
        unsafe { std::ptr::read_volatile(half(16) as usize as *const u64) };
    }
}
