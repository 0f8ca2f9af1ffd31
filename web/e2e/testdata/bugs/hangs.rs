use std::sync::{Barrier, Mutex, RwLock};

fn main() {
    let (ledger, table, both) = (Mutex::new(0), RwLock::new(0), Barrier::new(2));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let rows = table.read().unwrap(); // keeps reading
            both.wait();
            *ledger.lock().unwrap() += *rows;
        });
        let total = ledger.lock().unwrap(); // keeps the ledger
        both.wait();
        *table.write().unwrap() += *total;
    });
}
