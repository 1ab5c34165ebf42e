//! What the Python package needs of the collector.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use kassay_bundle::Files;
use kassay_bundle::spec::{Arm, ArmKind, Role};
pub use kassay_device::worker::Returned;
use kassay_device::worker::callable::Callables;
pub use kassay_device::worker::callable::{Allocation, Bound, Callable, Loan};

use crate::cli::progress;
use crate::collect::{self, Options};
pub use crate::files::read;
use crate::output::Output;
use crate::spec;

const SOURCE: &str = "callable.py";

/// A callable, with what a bundle says of it before it has run.
pub struct Described {
    pub callable: Rc<dyn Callable>,
    pub source: String,
    pub returns_outputs: bool,
}

pub struct Comparison {
    /// A spec file's text, less the arms.
    pub outline: String,
    pub arms: BTreeMap<Role, Described>,
    pub reference: Option<Described>,
    pub seed: u64,
    pub nonce: String,
}

impl Comparison {
    /// Runs the callables on this thread. An earlier bundle at `output` is set aside before the
    /// first call.
    pub fn collect(self, output: Option<&Path>) -> Result<Collected> {
        let arms = self
            .arms
            .iter()
            .map(|(&role, it)| (role, it.arm()))
            .collect();
        let (reference, source) = self.reference.map(|it| (it.callable, it.source)).unzip();
        let mut spec = spec::of_callables(self.outline, arms, source)?;
        let output = output.map(Output::claim).transpose()?;
        let mut callables = Callables {
            arms: BTreeMap::new(),
            reference,
        };
        for (role, arm) in self.arms {
            spec.sources.insert(
                role,
                Files::from([(SOURCE.into(), arm.source.into_bytes())]),
            );
            callables.arms.insert(role, arm.callable);
        }
        let backend = Some(callables.backend());
        spec.callables = Some(callables);
        let options = Options {
            backend,
            architecture: Default::default(),
            seed: self.seed,
            nonce: self.nonce,
            time_limit: Duration::MAX,
            profile: None,
        };
        Ok(Collected {
            bundle: collect::collect(&spec, &options, &progress::bar("collecting"))?,
            output,
        })
    }
}

/// A bundle that has yet to be written. One that was interrupted is dropped instead.
pub struct Collected {
    bundle: Vec<u8>,
    output: Option<Output>,
}

impl Collected {
    /// Writes the bundle, if it has an output, and gives its bytes.
    pub fn deliver(self, policy: Option<Vec<u8>>) -> Result<Vec<u8>> {
        self.output
            .map(|output| output.judged_by(policy).deliver(&self.bundle))
            .transpose()?;
        Ok(self.bundle)
    }
}

impl Described {
    fn arm(&self) -> Arm {
        Arm {
            kind: ArmKind::Callable,
            source: SOURCE.into(),
            include: Vec::new(),
            defines: BTreeMap::new(),
            options: Vec::new(),
            scratch: BTreeMap::new(),
            zeroed: Vec::new(),
            launch: Vec::new(),
            call: None,
            returns_outputs: self.returns_outputs,
        }
    }
}
