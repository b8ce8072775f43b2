//! Passes Postgres's notifications on to the requests that wait. One only says "look again": the
//! look itself is made under the waiting user's token.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::watch;
use uuid::Uuid;

/// One for each start of three hex digits, as `auth.wake` sends them.
const BUCKETS: usize = 1 << 12;

pub struct Wakes {
    buckets: Vec<watch::Sender<()>>,
    is_closed: AtomicBool,
}

impl Default for Wakes {
    fn default() -> Self {
        Self {
            buckets: (0..BUCKETS).map(|_| watch::Sender::new(())).collect(),
            is_closed: AtomicBool::new(false),
        }
    }
}

impl Wakes {
    pub(super) fn subscribe(&self, workspace: Uuid) -> watch::Receiver<()> {
        self.buckets[(workspace.as_u128() >> 116) as usize].subscribe()
    }

    /// Without a bucket, it wakes all.
    pub fn wake(&self, bucket: Option<&str>) {
        let one = bucket.and_then(|digits| self.buckets.get(usize::from_str_radix(digits, 16).ok()?));
        one.map_or(&self.buckets[..], std::slice::from_ref).iter().for_each(|bucket| bucket.send_replace(()));
    }

    /// Ends every wait, so that the server can stop.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.wake(None);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::SeqCst)
    }
}
