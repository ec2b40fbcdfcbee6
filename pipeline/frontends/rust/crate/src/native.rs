//! Runs a kernel in a native program, to test it: one block at a time, with a system thread for each of its threads.

extern crate std;

use std::cell::OnceCell;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

const WARP: usize = 32;

#[derive(Default)]
struct Meeting {
    waiting: usize,
    round: usize,
    /// A thread has ended, so that no round can be completed.
    deserted: bool,
    offers: [[u8; 8]; WARP],
    gathered: [[u8; 8]; WARP],
}

#[derive(Default)]
struct Group(Mutex<Meeting>, Condvar);

impl Group {
    fn lock(&self) -> MutexGuard<'_, Meeting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn meet(&self, threads: usize, offer: [u8; 8]) -> [[u8; 8]; WARP] {
        let mut meeting = self.lock();
        let round = meeting.round;
        meeting.offers[lane()] = offer;
        meeting.waiting += 1;
        if meeting.waiting == threads {
            (meeting.waiting, meeting.round) = (0, round + 1);
            meeting.gathered = meeting.offers;
            self.1.notify_all();
        }
        let woken = self
            .1
            .wait_while(meeting, |m| m.round == round && !m.deserted);
        let meeting = woken.unwrap_or_else(PoisonError::into_inner);
        assert!(
            meeting.round != round,
            "a thread ended while others wait for it"
        );
        meeting.gathered
    }
}

struct Thread {
    /// The thread, the block, the block's size and the grid's.
    places: [[usize; 3]; 4],
    number: usize,
    absolute: usize,
    block: Arc<Group>,
    warp: Arc<Group>,
}

struct Leaving([Arc<Group>; 2]);

impl Drop for Leaving {
    fn drop(&mut self) {
        for group in &self.0 {
            group.lock().deserted = true;
            group.1.notify_all();
        }
    }
}

std::thread_local!(static THREAD: OnceCell<Thread> = const { OnceCell::new() });

fn current<R>(ask: impl FnOnce(&Thread) -> R) -> R {
    THREAD.with(|own| ask(own.get().expect("call kernels inside ruda::native::launch")))
}

fn unravel(number: usize, [x, y, _]: [usize; 3]) -> [usize; 3] {
    [number % x, number / x % y, number / x / y]
}

/// Calls `body` once for each thread of a grid of `blocks`, each of `threads`. Warps have 32 lanes.
pub fn launch(blocks: [usize; 3], threads: [usize; 3], body: impl Fn() + Sync) {
    let size: usize = threads.iter().product();
    for index in 0..blocks.iter().product() {
        let block = Arc::<Group>::default();
        let warps: Vec<Arc<Group>> = (0..size.div_ceil(WARP)).map(|_| Arc::default()).collect();
        std::thread::scope(|scope| {
            for number in 0..size {
                let own = Thread {
                    places: [
                        unravel(number, threads),
                        unravel(index, blocks),
                        threads,
                        blocks,
                    ],
                    number,
                    absolute: index * size + number,
                    block: block.clone(),
                    warp: warps[number / WARP].clone(),
                };
                scope.spawn(|| {
                    let _leaving = Leaving([own.block.clone(), own.warp.clone()]);
                    THREAD.with(|cell| drop(cell.set(own)));
                    body()
                });
            }
        });
    }
}

pub(crate) fn place(what: usize, axis: usize) -> usize {
    current(|own| own.places[what][axis])
}

pub(crate) fn absolute() -> usize {
    current(|own| own.absolute)
}

pub(crate) fn barrier() {
    current(|own| own.block.meet(own.places[2].iter().product(), [0; 8]));
}

pub(crate) fn warp_size() -> usize {
    WARP
}

pub(crate) fn lane() -> usize {
    current(|own| own.number % WARP)
}

/// Every lane's bytes.
pub(crate) fn gather<const N: usize>(bytes: [u8; N]) -> [[u8; N]; WARP] {
    let mut offer = [0; 8];
    offer[..N].copy_from_slice(&bytes);
    current(|own| own.warp.meet(WARP, offer)).map(|lane| core::array::from_fn(|k| lane[k]))
}

/// A bit for each lane whose `bytes` are those wanted.
pub(crate) fn lanes_with<const N: usize>(bytes: [u8; N], wanted: [u8; N]) -> u64 {
    let lanes = gather(bytes).into_iter().enumerate();
    lanes.map(|(k, lane)| u64::from(lane == wanted) << k).sum()
}
