//! What the checks of memory find.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    Bounds,
    Uninitialized,
    Race,
}

/// What one thread did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    /// As `file:line`.
    pub line: String,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

/// The first fault of its kind at its lines. The same lines may be at fault in other threads too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    /// The buffer or the variable with the index, such as `part[4]`.
    pub element: String,
    /// One, or the two of a race with the later one first.
    pub accesses: Vec<Access>,
    /// All of that, in a sentence.
    pub message: String,
}

impl Finding {
    /// A kernel with more has a fault that the first ones show.
    pub const MOST_OF_A_KIND: usize = 4;

    /// Adds this to `findings`, unless they have enough of its kind or one at its lines.
    pub fn add_to(self, findings: &mut Vec<Self>) {
        let alike = || findings.iter().filter(|it| it.kind == self.kind);
        fn lines(finding: &Finding) -> std::collections::BTreeSet<&String> {
            finding.accesses.iter().map(|it| &it.line).collect()
        }
        if alike().count() < Self::MOST_OF_A_KIND && alike().all(|it| lines(it) != lines(&self)) {
            findings.push(self);
        }
    }
}

/// Such as `thread 5 of block (1, 2)`.
impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [thread, block] = [self.thread, self.block].map(|place| match place {
            [x, 0, 0] => x.to_string(),
            [x, y, 0] => format!("({x}, {y})"),
            [x, y, z] => format!("({x}, {y}, {z})"),
        });
        write!(f, "thread {thread} of block {block}")
    }
}
