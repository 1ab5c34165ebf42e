//! Collecting in pieces: shards, jobs that resume, and Slurm arrays.

mod deal;
mod folder;
mod kept;
mod merge;
mod queue;
pub mod slurm;

use kassay_verifier::Digest;
use kassay_verifier::bundle::Subject;

pub use deal::deal;
pub use folder::Folder;
pub use kept::Kept;
pub use merge::merge;

/// The seed of shards that are given none. They cannot ask each other, so it follows from what they share.
pub fn common_seed(subject: Subject, nonce: &str) -> u64 {
    let subject = kassay_verifier::bundle::to_json(&subject);
    Digest::derive("kassay/common-seed", [subject.as_bytes(), nonce.as_bytes()]).words()[0] >> 11
}
