//! The inner loops of a contraction. Each sum adds its terms one at a time and in order, and
//! nothing is fused, so every instruction set gives the same bits. Vector units work across sums.

/// Compiles its statements for each of x86's instruction sets, and runs the widest that this
/// processor has. Other targets have one set.
macro_rules! with_widest_vectors {
    ($work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        {
            static LEVEL: std::sync::LazyLock<fearless_simd::Level> = std::sync::LazyLock::new(fearless_simd::Level::new);
            fearless_simd::dispatch!(*LEVEL, _ => $work)
        }
        #[cfg(not(target_arch = "x86_64"))]
        $work
    }};
}

/// Sums that are kept in registers together.
const DOTS_AT_ONCE: usize = if cfg!(target_feature = "simd128") {
    8
} else {
    4
};
const COLUMNS_AT_ONCE: usize = 16;
/// Terms that are read from one address in each row. WebAssembly pays for every address that it
/// works out.
const TERMS_AT_ONCE: usize = 4;

type Terms = [f64; TERMS_AT_ONCE];

#[inline(always)]
fn add_terms(total: &mut f64, factors: &[f64], row: &[f64]) {
    factors
        .iter()
        .zip(row)
        .for_each(|(factor, term)| *total += factor * term);
}

#[cfg(not(target_feature = "simd128"))]
#[inline(always)]
fn add_to_pair(totals: &mut [f64; 2], factors: &Terms, rows: [&Terms; 2]) {
    totals
        .iter_mut()
        .zip(rows)
        .for_each(|(total, row)| add_terms(total, factors, row));
}

/// Multiplies along the rows and adds across them, which the optimiser does not find.
#[cfg(target_feature = "simd128")]
#[inline(always)]
fn add_to_pair(totals: &mut [f64; 2], factors: &Terms, [one, other]: [&Terms; 2]) {
    use std::arch::wasm32::*;
    let mut sums = f64x2(totals[0], totals[1]);
    for at in (0..TERMS_AT_ONCE).step_by(2) {
        let two = |terms: &Terms| f64x2(terms[at], terms[at + 1]);
        let (a, b) = (
            f64x2_mul(two(factors), two(one)),
            f64x2_mul(two(factors), two(other)),
        );
        sums = f64x2_add(
            f64x2_add(sums, u64x2_shuffle::<0, 2>(a, b)),
            u64x2_shuffle::<1, 3>(a, b),
        );
    }
    *totals = [f64x2_extract_lane::<0>(sums), f64x2_extract_lane::<1>(sums)];
}

/// Each row is the terms of one sum.
#[inline(always)]
pub fn add_dots<const N: usize>(rows: [&[f64]; N], factors: &[f64], sums: &mut [f64]) {
    let (groups, rest) = factors.as_chunks::<TERMS_AT_ONCE>();
    let grouped: [_; N] =
        std::array::from_fn(|n| &rows[n].as_chunks::<TERMS_AT_ONCE>().0[..groups.len()]);
    let mut totals: [f64; N] = std::array::from_fn(|n| sums[n]);
    for (group, factors) in groups.iter().enumerate() {
        let ((pairs, odd), (paired, odd_row)) = (totals.as_chunks_mut(), grouped.as_chunks::<2>());
        for (totals, [one, other]) in pairs.iter_mut().zip(paired) {
            add_to_pair(totals, factors, [&one[group], &other[group]]);
        }
        for (total, row) in odd.iter_mut().zip(odd_row) {
            add_terms(total, factors, &row[group]);
        }
    }
    for (total, row) in totals.iter_mut().zip(rows) {
        add_terms(total, rest, &row[factors.len() - rest.len()..]);
    }
    sums.copy_from_slice(&totals);
}

/// Each row is one term of every sum.
pub fn add_scaled<const N: usize>(rows: [&[f64]; N], factors: &[f64], sums: &mut [f64]) {
    with_widest_vectors!({
        let rows: [_; N] = std::array::from_fn(|n| &rows[n][..sums.len()]);
        let factors: [f64; N] = std::array::from_fn(|n| factors[n]);
        for (column, sum) in sums.iter_mut().enumerate() {
            for (factor, row) in factors.iter().zip(rows) {
                *sum += factor * row[column];
            }
        }
    })
}

/// [`add_dots`] for rows that adjoin. Wider vectors would have to gather from the rows, which is
/// slower.
pub fn add_dots_of_block(block: &[f64], factors: &[f64], sums: &mut [f64]) {
    let width = factors.len();
    let (groups, rest) = sums.as_chunks_mut::<DOTS_AT_ONCE>();
    let (grouped, left) = block.split_at(groups.len() * DOTS_AT_ONCE * width);
    for (sums, rows) in groups
        .iter_mut()
        .zip(grouped.chunks_exact(DOTS_AT_ONCE * width))
    {
        add_dots::<DOTS_AT_ONCE>(std::array::from_fn(|n| &rows[n * width..]), factors, sums);
    }
    for (sum, row) in rest.chunks_mut(1).zip(left.chunks_exact(width)) {
        add_dots([row], factors, sum);
    }
}

/// [`add_scaled`] for rows that adjoin.
pub fn add_scaled_of_block(block: &[f64], factors: &[f64], sums: &mut [f64]) {
    with_widest_vectors!({
        let width = sums.len();
        let (groups, rest) = sums.as_chunks_mut::<COLUMNS_AT_ONCE>();
        for (group, sums) in groups.iter_mut().enumerate() {
            let mut totals = *sums;
            for (factor, row) in factors.iter().zip(block.chunks_exact(width)) {
                let terms = &row.as_chunks::<COLUMNS_AT_ONCE>().0[group];
                totals
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(total, term)| *total += factor * term);
            }
            *sums = totals;
        }
        let first = width - rest.len();
        for (factor, row) in factors.iter().zip(block.chunks_exact(width)) {
            rest.iter_mut()
                .zip(&row[first..])
                .for_each(|(sum, term)| *sum += factor * term);
        }
    })
}
