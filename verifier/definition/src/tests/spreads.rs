//! The error that an honest kernel may have, and the choices that it may make.

use super::*;

const U: f64 = 1.0 / (1 << 24) as f64;

fn spreads(text: &str) -> Vec<f64> {
    let instance = instance(text, &[]);
    Evaluator::new(&instance, SEED)
        .with_spreads(0, 0..instance.outputs()[0].elements())
        .unwrap()
        .1
}

#[test]
fn the_manuals_example_comes_out_as_it_says() {
    let spread = spreads(
        "in a: f32[4] ~ [3, 4, -3, -4]\nin b: f32[4] ~ 1\nout y: f32 = sum(i<4: a[i] * b[i])",
    )[0];
    assert!(
        (spread / (4.0 * U * 282f64.sqrt()) - 1.0).abs() < 1e-9,
        "{}",
        spread / U
    );
}

#[test]
fn a_large_neighbour_adds_nothing_and_a_copy_has_no_error() {
    let found =
        spreads("in x: f32[3] ~ [1, 1e9, 1]\nout y: f32[i<3] = select(i == 2, x[i], 3 * x[i])");
    assert_eq!(found, [12.0 * U, 12e9 * U, 0.0]);
}

#[test]
fn a_condition_of_any_admits_both_sides_and_nothing_far_from_them() {
    let text = "in x: f32[2] ~ [3, 5]\nout y: f32[i<2] = select(any, x[0], x[i])";
    assert_eq!(spreads(text), [0.0, 2.0]);
    assert!(!instance(text, &[]).may_not_matter(0));
    assert!(instance(&text.replace("x[0]", "any"), &[]).may_not_matter(0));
}

#[test]
fn only_a_declaration_lets_f32_be_narrow() {
    let plain = instance(GEMM, &[("M", 1), ("N", 1), ("K", 64)]);
    let spread = |arithmetic, accumulate| {
        let instance = plain.clone().with_arithmetic(Declared {
            arithmetic,
            accumulate,
        });
        Evaluator::new(&instance, SEED)
            .with_spreads(0, 0..1)
            .unwrap()
            .1[0]
    };
    let f16 = Some(Precision::F16);
    assert!(
        1000.0 * spread(None, None) < spread(f16, None)
            && 1.5 * spread(f16, None) < spread(None, f16)
    );
}

#[test]
fn only_a_rounding_or_a_comparison_that_is_in_doubt_may_go_either_way() {
    let inputs = "in x: f32[2] ~ [7.5, 7.4]\n";
    assert_eq!(
        spreads(&format!("{inputs}out y: i8[i<2] = i8(round(x[i] / 3))")),
        [1.0, 0.0]
    );
    assert_eq!(
        spreads(&format!(
            "{inputs}out y: f32[i<2] = select(x[i] / 3 < 2.5, 10, 0)"
        )),
        [10.0, 0.0]
    );
    assert_eq!(
        spreads(&format!(
            "{inputs}out y: f32[i<2] = select(x[i] < 7.5, 10, 0)"
        )),
        [0.0, 0.0]
    );
    assert_eq!(
        spreads(&format!(
            "{inputs}out y: f32[i<2] = select(i == 0, any, x[i])"
        )),
        [f64::INFINITY, 0.0]
    );
}

#[test]
fn an_index_that_is_in_doubt_lets_in_its_neighbour() {
    for dtype in ["f32", "i32"] {
        let text = format!(
            "in x: f32[2] ~ [3, 4]\nin t: {dtype}[2] ~ [10, 17]\nout y: {dtype}[i<2] = t[i32(x[i] / 3)]"
        );
        assert_eq!(spreads(&text), [7.0, 0.0]);
    }
}

#[test]
fn f32_arithmetic_on_constants_and_at_the_end_of_its_range_is_allowed_for() {
    let of = |formula: &str| spreads(&format!("in x: f32 ~ -90\nout y: f32 = {formula}"))[0];
    assert!(of("(1 - 0.999) * x") > 90.0 * (f64::from(1.0 - 0.999f32) - 0.001).abs());
    assert!(of("x / (1 + exp(-x))") > 90.0 * libm::exp(-90.0));
}

#[test]
fn declaring_f32_arithmetic_allows_no_narrow_intermediate() {
    let instance = instance("in x: bf16 ~ 3\nout y: bf16 = x * x", &[]);
    let spread = |arithmetic| {
        let instance = instance.clone().with_arithmetic(Declared {
            arithmetic,
            accumulate: None,
        });
        Evaluator::new(&instance, SEED)
            .with_spreads(0, 0..1)
            .unwrap()
            .1[0]
    };
    assert_eq!(
        [None, Some(Precision::F32)].map(spread),
        [36.0 / 256.0, 36.0 * U]
    );
}

#[test]
fn a_scans_spread_is_the_same_however_it_is_reached() {
    let text =
        "in x: f32[5000] ~ normal(1)\nout y: f32[i<5000] = sum(j<5000: select(j <= i, x[j], 0))";
    let instance = instance(text, &[]);
    let mut evaluator = Evaluator::new(&instance, SEED);
    for first in [4090, 1023, 3072] {
        let (_, found) = evaluator
            .with_spreads(0, first as u64..first as u64 + 9)
            .unwrap();
        assert_eq!(found, spreads(text)[first..first + 9]);
    }
}

#[test]
fn an_interpolation_weight_may_be_narrow_and_its_position_may_not() {
    let of = |formula: &str| {
        spreads(&format!(
            "let s[i<2] = i * 100.99\nout y: bf16[i<2] = {formula}"
        ))[1]
    };
    assert!(of("1 - (s[i] - floor(s[i]))") > 0.99 / 256.0 && of("s[i] - 100") < 1e-4);
}

#[test]
fn any_of_the_terms_that_tie_is_right_but_none_twice() {
    let instance = instance(
        "in x: f32[5] ~ [2, 9, 1, 9, 2]\nout y: i32[k<3] = argtopk(k, j<5: x[j])",
        &[],
    );
    let is_right = |got: [i128; 3]| {
        let mut expected = [1, 3, 0];
        Evaluator::new(&instance, SEED)
            .break_ties(0, 0, &mut expected, &got)
            .unwrap();
        expected == got
    };
    assert_eq!(
        [[1, 3, 0], [3, 1, 4], [3, 3, 0], [1, 3, 2], [1, 3, 5]].map(is_right),
        [true, true, false, false, false]
    );
}

#[test]
fn the_newer_functions_have_their_values() {
    let value = |formula: &str| {
        outputs(
            &format!("in x: f32[4] ~ [4, -1, 0.25, 4]\nout y: f64 = {formula}"),
            &[],
        )[0]
        .to_reals()[0]
    };
    for (formula, expected) in [
        ("rsqrt(x[0])", 0.5),
        ("sigmoid(0 * x[0])", 0.5),
        ("log1p(1e-20)", 1e-20),
        ("exp2(x[1])", 0.5),
        ("argmax(j<4: x[j])", 0.0),
        ("argmin(j<4: x[j])", 1.0),
        ("topk(2, j<4: x[j])", 0.25),
        ("sort(0, j<4: x[j])", -1.0),
        ("argsort(1, j<4: x[j])", 2.0),
        ("bitcast(u32, f32(x[0]))", f64::from(4f32.to_bits())),
        ("bitcast(f32, u32(0x3fc00000))", 1.5),
        (
            "e2m1(2.6) + e8m0(5) + i4(9) + u4(17) + bool(7)",
            3.0 + 4.0 - 7.0 + 1.0 + 1.0,
        ),
    ] {
        assert_eq!(value(formula), expected, "{formula}");
    }
}

const AFTER_A_PRODUCT: &str = "in a: f32[M,K] ~ normal(1)\nin b: f32[K,N] ~ normal(1)
let product[i<M, j<N] = sum(k<K: a[i,k] * b[k,j])
let relu[i<M, j<N] = max(product[i,j], 0)
out shifted: f32[i<M, j<N] = relu[i,j] - 1
out clamped: f32[i<M, j<N] = min(max(product[i,j], -1), 2) + 3
out pooled: f32[i<M] = max(j<N: product[i,j]) + 1";

#[test]
fn a_cheap_bound_reaches_through_a_relu_a_clamp_and_a_pool() {
    let instance = instance(AFTER_A_PRODUCT, &[("M", 8), ("N", 8), ("K", 64)]);
    let (inputs, loops) = (input_bytes(&instance), reordered::Loops::default());
    let reordered = Reordered::new(&instance, u64::MAX, &[true; 3]).unwrap();
    let mut quick = Evaluator::reordered(&reordered, &inputs, &loops);
    for (output, tensor) in instance.outputs().iter().enumerate() {
        let exact =
            Evaluator::with_inputs(&instance, &inputs).with_spreads(output, 0..tensor.elements());
        let (values, spreads) = exact.unwrap();
        let least = quick
            .least_spreads(output, 0, &values.to_reals(), 0.0)
            .unwrap();
        let [least, spreads] = [least, spreads].map(|it| it.iter().sum::<f64>());
        assert!(
            least > 0.03 * spreads,
            "{}: {least} of {spreads}",
            tensor.name
        );
    }
}

/// A collector passes an element that is within the bound, so it must never be above the spread.
#[test]
fn a_cheap_bound_is_never_above_the_spread_and_spreads_change_no_value() {
    let sizes = [
        "B", "C", "D", "E", "F", "H", "K", "M", "N", "P", "R", "S", "T", "V", "W",
    ]
    .map(|name| (name, 5));
    for text in manual::examples().chain([ATTENTION, AFTER_A_PRODUCT]) {
        let instance = instance(text, &sizes);
        let (inputs, relative) = (input_bytes(&instance), instance.least_relative_spreads());
        let loops = reordered::Loops::default();
        let reordered = Reordered::new(&instance, u64::MAX, &vec![true; relative.len()]);
        for (output, tensor) in instance.outputs().iter().enumerate() {
            let mut exact = Evaluator::with_inputs(&instance, &inputs);
            let (values, spreads) = exact.with_spreads(output, 0..tensor.elements()).unwrap();
            assert_eq!(
                values,
                exact.evaluate(output, 0..tensor.elements()).unwrap(),
                "{text}"
            );
            let mut quick = reordered
                .as_ref()
                .map_or(exact, |it| Evaluator::reordered(it, &inputs, &loops));
            let least = quick
                .least_spreads(output, 0, &values.to_reals(), relative[output])
                .unwrap();
            assert!(
                least
                    .iter()
                    .zip(spreads)
                    .all(|(least, spread)| *least <= spread * (1.0 + 1e-9)),
                "{text}"
            );
        }
    }
}

#[test]
fn an_input_that_becomes_an_index_is_never_varied_and_others_keep_their_sign() {
    let text = "in at: f32[8] ~ uniform(0, 7)\nin x: f32[8] ~ uniform(1, 2)\nout y: f32 = sum(i<8: x[i32(at[i])])";
    let (definition, sizes) = parse(text, &[]).unwrap();
    let variations = instance(text, &[]).variations().concat();
    assert!(variations.len() > 10);
    for variation in variations {
        assert_eq!(variation.input, "x");
        let varied = definition
            .clone()
            .with_variation(variation)
            .instantiate(&sizes)
            .unwrap();
        let values = Evaluator::new(&varied, SEED)
            .input(1, 0..8)
            .unwrap()
            .to_reals();
        assert!(
            values.iter().all(|&it| it > 0.0) && values.iter().any(|it| !(1.0..=2.0).contains(it))
        );
    }
}
