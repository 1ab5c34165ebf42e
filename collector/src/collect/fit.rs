//! Whether the cases fit in memory. Running out half-way would waste the cases before, or have the
//! worker killed as if it had crashed.

use kassay_base::wording::significant;
use kassay_bundle::spec::{Case, CheckedSpec, DEFAULT_FILL, SpecError, Timing};
use kassay_bundle::{BackendName, Lane};
use kassay_definition::{Seed, Tensor};
use kassay_device::backend::{self, Fault};
use kassay_device::worker::MOST_KEPT_BYTES;

use crate::correctness::Stop;

/// `free` and `total` are the device's bytes.
pub fn check(
    checked_spec: &CheckedSpec,
    cases: &[&Case],
    backend: BackendName,
    free: u64,
    total: u64,
) -> Result<(), Stop> {
    let gib = |bytes: f64| significant(bytes / f64::from(1 << 30), 3);
    let (is_gpu, free_on_host) = (
        matches!(backend, BackendName::Cuda | BackendName::Hip),
        backend::available_bytes(),
    );
    for case in cases {
        let is_timed = case.timed && !backend.is_emulated();
        for Need { on_device, on_host } in needs(checked_spec, case, is_timed)? {
            let on_device = if is_gpu {
                on_device
            } else {
                on_device + on_host
            };
            let lack = if on_device > free as f64 {
                let (needed, free, total) = (gib(on_device), gib(free as f64), gib(total as f64));
                format!(
                    "needs {needed} GiB and the device has {free} GiB free of {total} GiB: use \
                     a smaller case, a larger device, or one that nothing else is using."
                )
            } else if on_host > free_on_host as f64 {
                let (needed, free) = (gib(on_host), gib(free_on_host as f64));
                format!(
                    "needs {needed} GiB on the host to check its outputs, and {free} GiB is \
                     free there: use a smaller case, or ask for more memory."
                )
            } else {
                continue;
            };
            return Err(Stop::Arm(Fault::Unavailable(format!(
                "{} {lack}",
                checked_spec.spec().label(case)
            ))));
        }
    }
    Ok(())
}

/// In bytes, at one stage of a case.
struct Need {
    on_device: f64,
    on_host: f64,
}

/// For the timing, if there is one, and for the runs before it.
fn needs(checked_spec: &CheckedSpec, case: &Case, is_timed: bool) -> Result<Vec<Need>, SpecError> {
    let (spec, instance) = (
        checked_spec.spec(),
        checked_spec.problem(case, DEFAULT_FILL)?.instance,
    );
    let buffers = |lanes: &[Lane]| {
        let roles = lanes
            .iter()
            .map(|lane| lane.role())
            .filter(|role| spec.arms.contains_key(role));
        let bytes = roles.map(|role| {
            Ok(checked_spec
                .plan(case, role)?
                .buffers
                .iter()
                .map(|it| it.bytes as f64)
                .sum::<f64>())
        });
        bytes.sum::<Result<f64, SpecError>>()
    };
    let [inputs, outputs] = [instance.inputs(), instance.outputs()]
        .map(|all| all.iter().map(|it| it.bytes() as f64).sum::<f64>());
    let versions = (spec.arms.len() + usize::from(spec.reference.is_some())) as f64;
    let checking = Need {
        on_device: buffers(&[Lane::Baseline, Lane::Candidate])?,
        on_host: inputs + versions * outputs,
    };
    if !is_timed {
        return Ok(vec![checking]);
    }
    // Timing keeps a copy of each output, and of each input that is made on the host.
    let is_staged =
        |&(input, _): &(usize, &Tensor)| instance.random_fill(input, Seed([0; 32])).is_none();
    let staged: f64 = instance
        .inputs()
        .iter()
        .enumerate()
        .filter(is_staged)
        .map(|(_, it)| it.bytes() as f64)
        .sum();
    let all_kept = (spec.arms.len() * (1 + Timing::CHECKED_LAUNCHES)) as f64 * outputs;
    // A reference can run only once the timing is over, so its kept outputs all wait until then.
    let kept = match spec.reference {
        Some(_) => all_kept + inputs + outputs,
        None => all_kept.min(versions * outputs + MOST_KEPT_BYTES as f64),
    };
    Ok(vec![
        Need {
            on_device: buffers(&Lane::ALL)? + staged + outputs,
            on_host: staged + kept,
        },
        checking,
    ])
}
