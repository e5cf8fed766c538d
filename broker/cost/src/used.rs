//! What a scenario used in a stretch of time: all that a bill is made from.

use std::ops::AddAssign;

use tierlog_billing::Totals;

#[derive(Clone, Debug, Default)]
pub struct Used {
    pub ms: u64,
    /// As the ledger would have it, but with only the requests for manifests, ownership and sweeps.
    pub totals: Totals,
    /// The objects that hold segments, for each of the scenario's classes. The usual one is first.
    pub classes: Vec<Objects>,
    /// Of one copy.
    pub disk_peak: u64,
    pub risk_peak: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Objects {
    pub puts: u64,
    pub gets: u64,
    pub deletes: u64,
    pub uploaded: u64,
    pub retrieved: u64,
    /// The byte-time that they held, that which a minimum size adds, and that which a minimum
    /// duration does.
    pub byte_ms: i128,
    pub padding_byte_ms: i128,
    pub early_byte_ms: u128,
}

impl AddAssign<&Self> for Objects {
    fn add_assign(&mut self, other: &Self) {
        self.puts += other.puts;
        self.gets += other.gets;
        self.deletes += other.deletes;
        self.uploaded += other.uploaded;
        self.retrieved += other.retrieved;
        self.byte_ms += other.byte_ms;
        self.padding_byte_ms += other.padding_byte_ms;
        self.early_byte_ms += other.early_byte_ms;
    }
}

impl AddAssign<&Self> for Used {
    fn add_assign(&mut self, other: &Self) {
        self.ms += other.ms;
        self.totals += other.totals;
        self.classes.resize(other.classes.len().max(self.classes.len()), Objects::default());
        self.classes.iter_mut().zip(&other.classes).for_each(|(own, other)| *own += other);
        self.disk_peak = self.disk_peak.max(other.disk_peak);
        self.risk_peak = self.risk_peak.max(other.risk_peak);
    }
}

impl Used {
    pub fn sum(parts: &[Self]) -> Self {
        let mut sum = Self::default();
        parts.iter().for_each(|part| sum += part);
        sum
    }

    /// The mean level that this byte-time comes to.
    pub fn mean(&self, byte_ms: u128) -> u64 {
        (byte_ms / u128::from(self.ms.max(1))) as u64
    }
}
