//! The thread that wakes futures. Neither wgpu nor CUDA reports progress unless it is polled, so this thread polls, at
//! an interval that grows with the time waited. It starts with the first pending future, and blocks while there is
//! none.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, LazyLock, Weak};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

const MIN_INTERVAL: Duration = Duration::from_micros(20);
const MAX_INTERVAL: Duration = Duration::from_millis(2);
/// The polling interval is the time waited divided by this, which bounds the relative latency of a wakeup.
const INTERVALS_PER_WAIT: u32 = 8;

type Condition = dyn Fn() -> bool + Send + Sync;

/// A handle to a pending wakeup. Dropping it cancels the wakeup.
#[derive(Clone)]
pub(super) struct Registration {
    _condition: Arc<Condition>,
}

struct Waiter {
    condition: Weak<Condition>,
    waker: Waker,
}

static WAITERS: LazyLock<Sender<Waiter>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel();
    // If the thread cannot start, the receiver is dropped and every send fails.
    let _ = thread::Builder::new().name("opsmith-waker".into()).spawn(move || wake_waiters(&receiver));
    sender
});

/// Wakes `waker` once `is_ready` returns true. `is_ready` must not block.
pub(super) fn wake_when(is_ready: impl Fn() -> bool + Send + Sync + 'static, waker: &Waker) -> Registration {
    let condition: Arc<Condition> = Arc::new(is_ready);
    if WAITERS.send(Waiter { condition: Arc::downgrade(&condition), waker: waker.clone() }).is_err() {
        waker.wake_by_ref();
    }
    Registration { _condition: condition }
}

fn wake_waiters(receiver: &Receiver<Waiter>) {
    let (mut waiters, mut last_registration_time) = (Vec::new(), Instant::now());
    loop {
        let interval = (last_registration_time.elapsed() / INTERVALS_PER_WAIT).clamp(MIN_INTERVAL, MAX_INTERVAL);
        let new_waiter = if waiters.is_empty() { receiver.recv().ok() } else { receiver.recv_timeout(interval).ok() };
        if let Some(waiter) = new_waiter {
            waiters.extend([waiter].into_iter().chain(receiver.try_iter()));
            last_registration_time = Instant::now();
        }
        waiters.retain(|waiter| {
            // The condition is released before the wakeup, so that the woken task drops the last handle of its device.
            let is_ready = waiter.condition.upgrade().map(|is_ready| is_ready());
            if is_ready == Some(true) {
                waiter.waker.wake_by_ref();
            }
            is_ready == Some(false)
        });
    }
}
