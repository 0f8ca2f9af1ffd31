// The slot after the last one should wrap around to the first.
struct Ring {
    slots: Vec<u32>,
    next: usize,
}

impl Ring {
    fn advance(&mut self) {
        self.next = (self.next + 1) % (self.slots.len() + 1);
    }

    fn push(&mut self, sample: u32) {
        let at = self.next;
        self.slots[at] = sample;
        self.advance();
    }
}

fn main() {
    let mut ring = Ring { slots: vec![0; 4], next: 0 };
    for sample in 1..10 {
        ring.push(sample);
    }
    println!("{:?}", ring.slots);
}
