//! Quick values change no finding, and a sample misses no poison.

use std::sync::Mutex;

use kassay_base::Digest;
use kassay_bundle::output::{Allowance, Commitment, Leaves, Rule, Summary, Tolerance, poison};
use kassay_bundle::spec::{DEFAULT_FILL, Problem, Role};
use kassay_bundle::{ArmRun, CaseSeeds, RunKind};
use kassay_definition::{DType, Definition, Evaluator, Multiplier, Reordered, Seed, Value, Values};
use kassay_device::inputs;

use super::compare::Answers;
use super::cost::Evaluation;
use super::judge::{Arms, Run};
use super::tiles::{TILE_MEMORY, Tiles};

fn product(dtype: &str, [m, n, k]: [u64; 3], tolerance: Tolerance) -> Problem {
    let text = format!(
        "in a: {dtype}[{m},{k}] ~ normal(1)\nin b: {dtype}[{k},{n}] ~ normal(1)
         out c: {dtype}[i<{m}, j<{n}] = sum(k<{k}: a[i,k] * b[k,j])"
    );
    problem(&text, tolerance)
}

fn problem(text: &str, tolerance: Tolerance) -> Problem {
    let instance = Definition::parse(text, &[].into())
        .unwrap()
        .instantiate(&[].into())
        .unwrap();
    Problem {
        instance,
        allowances: vec![Allowance::of(Rule::Derived, tolerance)],
    }
}

/// The definition's own values, as the output's type stores them.
fn right_bytes(problem: &Problem, seed: Seed) -> Vec<u8> {
    let (output, mut bytes) = (&problem.instance.outputs()[0], Vec::new());
    match Evaluator::new(&problem.instance, seed)
        .evaluate(0, 0..output.elements())
        .unwrap()
    {
        Values::Real(values) => values
            .into_iter()
            .for_each(|it| output.dtype.encode(Value::Real(it), &mut bytes)),
        Values::Int(values) => values
            .into_iter()
            .for_each(|it| output.dtype.encode(Value::Int(it), &mut bytes)),
    }
    bytes
}

/// The summary of one arm whose right output has been edited, as `compare` finds it.
fn summary(
    problem: &Problem,
    edit: &dyn Fn(&mut [u8]),
    compare: &dyn Fn(&Run, &mut Arms, Seed),
) -> Summary {
    let case_seeds = CaseSeeds::new(Digest::of(b""), 1, "", "");
    let (kind, seed) = (
        RunKind::Streams,
        case_seeds.seed(DEFAULT_FILL, RunKind::Streams),
    );
    let mut bytes = right_bytes(problem, seed);
    edit(&mut bytes);
    let outputs = vec![Commitment::new(Leaves::of(&problem.instance.outputs()[0]), bytes).unwrap()];
    let arm = ArmRun {
        memory: None,
        outputs,
        summaries: vec![],
        stray_writes: vec![],
        changed_inputs: vec![],
        order_dependent: false,
    };
    let mut arms = Arms::from([(Role::Candidate, arm)]);
    compare(
        &Run {
            problem,
            case_seeds: &case_seeds,
            fill: DEFAULT_FILL,
            kind,
        },
        &mut arms,
        seed,
    );
    arms.pop_first()
        .unwrap()
        .1
        .summaries
        .pop()
        .unwrap_or_default()
}

/// With exact values, and then with quick ones.
fn both_ways(problem: &Problem, edit: &dyn Fn(&mut [u8])) -> [Summary; 2] {
    let reordered = Reordered::new(&problem.instance, TILE_MEMORY, &[problem.needs_spreads(0)]);
    assert!(reordered.is_some());
    [
        Evaluation::default(),
        Evaluation {
            reordered,
            is_screened: true,
            nanoseconds: 0.0,
        },
    ]
    .map(|evaluation| {
        summary(problem, edit, &|run, arms, seed| {
            let inputs = inputs::make_all(&problem.instance, seed, &Default::default()).unwrap();
            run.compare_all(arms, Answers::Inputs(inputs.each(), &evaluation), &|_| ())
                .unwrap();
        })
    })
}

#[test]
fn a_large_product_is_reordered_and_a_small_one_is_not() {
    let is_reordered = |side| {
        Evaluation::of(&product("f32", [side; 3], Tolerance::default()))
            .reordered
            .is_some()
    };
    assert_eq!([64, 4096].map(is_reordered), [false, true]);
}

#[test]
fn quick_values_find_what_exact_ones_do() {
    let problem = product("f32", [70, 1100, 600], Tolerance::default());
    let spoil = |bytes: &mut [u8]| {
        [4321, 50_000, 76_999]
            .into_iter()
            .for_each(|at| bytes[4 * at + 2] ^= 0x40)
    };
    let [exact, quick] = both_ways(&problem, &|_| ());
    assert_eq!((quick.wrong, quick.uncompared), (0, 0));
    assert!(quick.worst.error > 0.0 && quick.worst.error <= exact.worst.error);
    let [exact, quick] = both_ways(&problem, &spoil);
    assert_eq!((quick.wrong, quick.first_wrong), (3, Some(4321)));
    assert_eq!(quick.wrong_places, exact.wrong_places);
    assert_eq!(quick.wrong_region, exact.wrong_region);
}

#[test]
fn an_element_between_the_cheap_bound_and_its_limit_is_right_and_one_past_it_is_wrong() {
    let problem = product("f32", [70, 1100, 600], Tolerance::default());
    let seed = CaseSeeds::new(Digest::of(b""), 1, "", "").seed(DEFAULT_FILL, RunKind::Streams);
    let (values, spreads) = Evaluator::new(&problem.instance, seed)
        .with_spreads(0, 0..77_000)
        .unwrap();
    let values = values.to_reals();
    for (step, share, wrong) in [(97, 0.9, 0), (1, 0.9, 0), (5003, 1.1, 16)] {
        let edit = |bytes: &mut [u8]| {
            for at in (0..77_000).step_by(step) {
                bytes[4 * at..][..4]
                    .copy_from_slice(&((values[at] + share * spreads[at]) as f32).to_le_bytes());
            }
        };
        assert_eq!(both_ways(&problem, &edit).map(|it| it.wrong), [wrong; 2]);
    }
}

#[test]
fn an_arm_with_the_definitions_very_bits_is_not_faulted_by_another_order_of_summing() {
    let problem = product(
        "f64",
        [40, 300, 600],
        Tolerance {
            atol: Some(0.0),
            rtol: Some(0.0),
        },
    );
    let [exact, quick] = both_ways(&problem, &|_| ());
    assert_eq!((quick.wrong, &quick), (0, &exact));
}

#[test]
fn a_sample_finds_a_single_unwritten_element() {
    for (dtype, formula) in [(DType::F16, "x[i]"), (DType::I32, "i")] {
        let text = format!("in x: f16[100000] ~ normal(1)\nout y: {dtype}[i<100000] = {formula}");
        let problem = problem(&text, Tolerance::default());
        let sampled = |edit: &dyn Fn(&mut [u8])| {
            summary(&problem, edit, &|run, arms, _| {
                assert!(run.compare_sample(arms, 16).unwrap())
            })
        };
        let (honest, leaves) = (sampled(&|_| ()), Leaves::of(&problem.instance.outputs()[0]));
        assert!(
            honest.wrong == 0 && honest.uncompared > 90_000 && honest.is_coherent(&leaves),
            "{honest:?}"
        );
        let skipped = sampled(&|bytes| {
            bytes[54_321 * dtype.size()..][..dtype.size()].copy_from_slice(&poison(dtype))
        });
        assert_eq!((skipped.unwritten, skipped.first_wrong), (1, Some(54_321)));
        summary(
            &problem,
            &|bytes| bytes.copy_from_slice(&poison(dtype).repeat(100_000)),
            &|run, arms, _| {
                assert!(!run.compare_sample(arms, 16).unwrap());
            },
        );
    }
}

#[test]
fn threads_that_want_the_same_tiles_make_each_once() {
    let reordered = Reordered::new(
        &product("f32", [4096; 3], Tolerance::default()).instance,
        TILE_MEMORY,
        &[false],
    )
    .unwrap();
    let (tiles, matmul, made) = (
        Tiles::new(reordered.matmuls(), 8),
        &reordered.matmuls()[0],
        Mutex::new(Vec::new()),
    );
    let read_all = || {
        for number in 0..matmul.tiles() {
            let tile = tiles.tile(matmul, number, &mut |number| {
                made.lock().unwrap().push(number);
                std::thread::yield_now();
                Some(vec![number as f64].into())
            });
            assert_eq!(tile.unwrap()[..], [number as f64]);
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(read_all))));
    let mut made = made.into_inner().unwrap();
    made.sort_unstable();
    assert_eq!(made, (0..16).collect::<Vec<_>>());
}
