// Correct uses of the standard library's threads, and then one race in unsafe code.
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, OnceLock, RwLock};
use std::thread;

struct Unchecked(UnsafeCell<u64>);
unsafe impl Sync for Unchecked {}

fn both(work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        scope.spawn(|| work(0));
        scope.spawn(|| work(1));
    });
}

// Whichever thread drops the last reference frees what the other read.
fn arcs() {
    let words = Arc::new(vec![String::from("a"), String::from("bc")]);
    let readers = [words.clone(), words].map(|own| thread::spawn(move || own[1].len()));
    assert_eq!(readers.map(|reader| reader.join().unwrap()), [2, 2]);
}

fn channels() {
    let (sender, receiver) = mpsc::channel();
    let (bounded, replies) = mpsc::sync_channel(1);
    for side in 0..2 {
        let sender = sender.clone();
        thread::spawn(move || (0..40).for_each(|i| (sender.send(vec![side; i]).unwrap(), thread::yield_now()).0));
    }
    drop(sender);
    thread::spawn(move || receiver.iter().for_each(|list: Vec<usize>| bounded.send(Box::new(list.iter().sum::<usize>())).unwrap()));
    assert_eq!(replies.iter().map(|sum| *sum).sum::<usize>(), 780);
}

fn locks() {
    let (turns, changed, table) = (Mutex::new(Vec::new()), Condvar::new(), RwLock::new(0));
    let (barrier, setting) = (Barrier::new(2), OnceLock::new());
    both(|side| {
        *table.write().unwrap() += setting.get_or_init(|| String::from("seven")).len();
        barrier.wait();
        println!("{}", table.read().unwrap());
        changed.wait_while(turns.lock().unwrap(), |turns| turns.len() != 1 - side).unwrap().push(side);
        changed.notify_all();
    });
}

static DATA: Unchecked = Unchecked(UnsafeCell::new(0));
static mut LATE: u64 = 0;

fn flag() {
    let (ready, own, other) = (AtomicBool::new(false), Mutex::new(()), Mutex::new(()));
    both(|takes| unsafe {
        if takes == 1 {
            while !ready.load(Ordering::Acquire) {
                thread::yield_now();
            }
            *DATA.0.get() += 1;
            let _held = own.lock().unwrap();
            let dropped = other.lock().unwrap();
            drop(dropped);
            LATE += 2; // races: late
        } else {
            *DATA.0.get() += 1;
            ready.store(true, Ordering::Release);
            LATE += 1; // races: late
        }
    });
    println!("{}", unsafe { LATE + *DATA.0.get() });
}

fn main() {
    arcs();
    channels();
    locks();
    flag();
}
