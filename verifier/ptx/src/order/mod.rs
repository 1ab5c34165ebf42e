//! Which accesses happen before which. Only real synchronisation orders them: that the machine runs
//! one warp after another, or a warp's lanes together, orders nothing.

mod clock;
mod shadow;
mod stamp;
mod view;

pub use clock::{Clock, Fact, Knowledge, Timeline};
pub use shadow::{Conflict, Judge, Shadow};
pub use stamp::{Channel, Stamp};
pub use view::View;
