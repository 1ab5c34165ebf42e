//! Building an arm of any kind.

use std::rc::Rc;

use kassay_bundle::spec::ArmKind;
use serde_bytes::ByteBuf;

use super::ArmBuild;
use super::callable::{Callable, Loans};
use crate::backend::library::Library;
use crate::backend::{Backend, Fault, ProgramId, Source};

/// The C library's words for ENOSPC, EDQUOT, EFBIG and SIGXFSZ. A compiler has no other way to tell
/// of them.
const NO_ROOM: [&str; 4] = [
    "No space left on device",
    "Disk quota exceeded",
    "File too large",
    "File size limit exceeded",
];

/// A built arm.
#[derive(Clone)]
pub enum Program {
    Kernels(ProgramId),
    Library(Library),
    Callable(Rc<dyn Callable>, Loans),
}

impl Program {
    pub fn build(
        backend: &mut dyn Backend,
        kind: ArmKind,
        source: &Source,
    ) -> Result<(Self, ArmBuild), Fault> {
        let (program, record, code) = match kind {
            ArmKind::Source => {
                let built = backend.build(source).map_err(blame_full_disk)?;
                (Self::Kernels(built.program), built.record, built.code)
            }
            ArmKind::Library => {
                let (library, record, code) =
                    backend.build_library(source).map_err(blame_full_disk)?;
                (Self::Library(library), record, Some(code))
            }
            ArmKind::Callable => {
                return Err(Fault::Failed(
                    "A callable runs only in the Python that has it.".into(),
                ));
            }
        };
        Ok((
            program,
            ArmBuild {
                record,
                code: code.map(ByteBuf::from),
            },
        ))
    }
}

/// A compiler that cannot write its files has found nothing wrong with the arm.
fn blame_full_disk(fault: Fault) -> Fault {
    let said = fault.to_string();
    NO_ROOM
        .iter()
        .find(|cause| said.contains(*cause))
        .map_or(fault, |cause| {
            Fault::Unavailable(format!(
                "the compiler cannot write its files ({cause}). Point TMPDIR at a folder with \
                 room."
            ))
        })
}
