//! How soon, and in how much memory, a file past each limit is refused, and a crafted one within them judged.

use crate::crafted::CRAFTED;
use crate::oversized::{DEFINITIONS, OUTSIDE_FILES, RECORDS, ZIPS, measure};
use crate::support::against_target;

pub fn run() -> bool {
    // Compiles the module.
    measure(b"");
    let files = [ZIPS, RECORDS, DEFINITIONS, OUTSIDE_FILES].concat();
    let missed = files.into_iter().filter(|(limit, file)| {
        let runs = measure(&file());
        let met = runs.iter().all(|run| run.is_refusal_in_little_memory(limit) && run.seconds <= 2.0);
        !against_target(limit, &format!("{}; natively {}", runs[0], runs[1]), "exit 2 in 2 s and 512 MB", met)
    });
    let missed = missed.count();
    for (content, bundle) in CRAFTED {
        let [wasm, native] = measure(&bundle());
        println!("  {content}: {wasm}; natively {native}");
    }
    missed == 0
}
