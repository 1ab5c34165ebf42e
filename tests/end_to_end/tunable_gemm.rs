//! The tunable gemm's variants: right on `cpu`, accepted by the real NVRTC, and each a different
//! kernel.

use std::collections::{BTreeMap, BTreeSet};

use kassay::spec;
use kassay_base::Digest;
use kassay_bundle::spec::Role;
use kassay_device::backend::{Fault, Source, cuda, hip};
use kassay_verifier::code_object::CodeObject;
use toml::{Table, Value};

use crate::support::{Project, repository};
use crate::workloads::initialised;

const SEED: u32 = 1;

/// Defines that differ from the spec's.
type Variant<'a> = [(&'a str, i64)];

/// Uses every part of the kernel that the spec's own defines leave out.
const STAGED: [(&str, i64); 6] = [
    ("PREDICATE", 1),
    ("TILE_K", 16),
    ("UNROLL", 4),
    ("SHARED", 1),
    ("PREFETCH", 2),
    ("SPLIT_K", 2),
];

fn tune_spec() -> Table {
    include_str!("../../collector/workloads/gemm/tune.toml")
        .parse()
        .unwrap()
}

/// The values that `[tune]` lists for each define.
fn choices() -> BTreeMap<String, Vec<i64>> {
    let spec = tune_spec();
    let fields = spec["tune"]
        .as_table()
        .unwrap()
        .values()
        .filter(|field| field.is_table());
    fields
        .map(|field| {
            (
                field["define"].as_str().unwrap().into(),
                field["values"].clone().try_into().unwrap(),
            )
        })
        .collect()
}

/// Deals each define's values like cards, and shuffles them again when they run out.
fn dealt(choices: &BTreeMap<String, Vec<i64>>, turn: usize) -> Vec<(&str, i64)> {
    let deal = |define: &str, mut values: Vec<i64>| {
        let round = turn / values.len();
        values.sort_by_key(|value| {
            Digest::of(format!("{SEED} {define} {round} {value}").as_bytes()).words()
        });
        values[turn % values.len()]
    };
    choices
        .iter()
        .map(|(define, values)| (define.as_str(), deal(define, values.clone())))
        .collect()
}

/// What the kernel's `static_assert`s allow, among the listed values.
fn can_work(variant: &Variant) -> bool {
    let defines = BTreeMap::from_iter(variant.iter().copied());
    let sums: i64 = ["TILE_M", "TILE_N"]
        .iter()
        .map(|side| (defines[side] / 16).max(4))
        .product();
    let registers = if defines["REGISTERS"] == 0 {
        255
    } else {
        defines["REGISTERS"]
    };
    sums < registers && defines["UNROLL"] <= defines["TILE_K"]
}

/// Variants that between them take every listed value, and each way of loading both with shared
/// memory and without.
fn sample(choices: &BTreeMap<String, Vec<i64>>) -> Vec<Vec<(&str, i64)>> {
    let loading = ["PREFETCH", "PREDICATE"];
    let mut seen = BTreeSet::new();
    let mut adds_a_value = |variant: &Variant| {
        let (before, shared) = (seen.len(), variant.contains(&("SHARED", 1)));
        for &(define, value) in variant {
            seen.insert((
                define.to_owned(),
                value,
                shared && loading.contains(&define),
            ));
        }
        seen.len() > before
    };
    let sample = (0..1000)
        .map(|turn| dealt(choices, turn))
        .filter(|it| can_work(it) && adds_a_value(it))
        .collect();
    let wanted = choices
        .values()
        .chain(loading.map(|define| &choices[define]))
        .map(Vec::len);
    assert_eq!(seen.len(), wanted.sum::<usize>());
    sample
}

fn source(variant: &Variant) -> Source {
    let folder = repository("collector/workloads/gemm");
    let checked_spec = spec::load(&folder.join("tune.toml")).unwrap().checked_spec;
    let mut source = Source::of(
        &checked_spec.spec().arms[&Role::Candidate],
        &Default::default(),
        folder,
    );
    source.defines.extend(
        variant
            .iter()
            .map(|&(define, value)| (define.into(), value.to_string())),
    );
    source
}

fn cubin(variant: &Variant) -> Result<Vec<u8>, Fault> {
    cuda::compile(&source(variant), "sm_90").map(|compiled| compiled.cubin)
}

fn registers(code: &[u8]) -> u32 {
    CodeObject::read(code).unwrap().kernels["gemm"]
        .registers
        .unwrap()
}

/// With the variant in `spec.toml`, and without the timed case, which is slow to emulate.
fn project(variant: &Variant) -> Project {
    let mut spec = tune_spec();
    spec["cases"]
        .as_array_mut()
        .unwrap()
        .retain(|case| case.get("timed").is_none());
    for &(define, value) in variant {
        spec["candidate"]["defines"][define] = Value::Integer(value);
    }
    initialised("gemm").with("spec.toml", spec.to_string())
}

#[test]
fn a_sample_with_every_listed_value_compiles_with_nvrtc_and_is_correct_on_cpu() {
    let choices = choices();
    for variant in sample(&choices) {
        cubin(&variant).unwrap_or_else(|fault| panic!("{variant:?}: {fault}"));
        let exit = project(&variant)
            .run("collect spec.toml -o out.zip --backend cpu --seed 1 --deny-warnings");
        assert_eq!(exit.code, 0, "{variant:?}\n{}{}", exit.stdout, exit.stderr);
    }
}

#[test]
fn each_field_changes_the_code_with_and_without_shared_memory() {
    let choices = choices();
    assert_eq!(choices.len(), 9);
    for start in [&[][..], &STAGED] {
        let (defines, code) = (source(start).defines, cubin(start).unwrap());
        let changed = |define, value| cubin(&[start, &[(define, value)]].concat()).unwrap();
        assert!(
            changed("UNUSED", 1) == code,
            "a cubin records its defines, so a difference shows nothing"
        );
        for (define, values) in &choices {
            let other = *values
                .iter()
                .find(|value| value.to_string() != defines[define])
                .unwrap();
            assert!(
                changed(define, other) != code,
                "{define} = {other} changes nothing in {defines:?}"
            );
        }
        assert!(registers(&changed("REGISTERS", 40)) <= 40 && registers(&code) > 40);
    }
}

#[test]
fn a_combination_that_cannot_work_says_why() {
    let refused: [(&Variant, _); 5] = [
        (
            &[("TILE_M", 256), ("TILE_N", 256)],
            "lower TILE_M or TILE_N",
        ),
        (&[("TILE_M", 128), ("REGISTERS", 21)], "lift the cap"),
        (&[("TILE_M", 96)], "32 or a multiple of 64"),
        (&[("PREFETCH", 3)], "a multiple of 8 and of PREFETCH"),
        (&[("UNROLL", 16)], "at most TILE_K"),
    ];
    for (variant, words) in refused {
        let fault = cubin(variant).map(drop).unwrap_err();
        assert!(
            matches!(&fault, Fault::Failed(text) if text.contains(words)),
            "{fault}"
        );
    }
}

#[test]
fn hiprtc_compiles_both_paths_and_keeps_to_the_register_cap() {
    let used =
        |variant: &Variant| registers(&hip::compile(&source(variant), "gfx90a").unwrap().code);
    let capped = [&STAGED[..], &[("REGISTERS", 40)]].concat();
    assert!(used(&[]) > 0);
    assert!(
        used(&capped) <= 40 && used(&STAGED) > 40,
        "{} and {}",
        used(&capped),
        used(&STAGED)
    );
}
