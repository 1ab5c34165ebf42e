//! What of its C++ files an arm can be using: all but the definitions that nothing leads to from
//! its kernels.
//!
//! Whatever is in doubt counts as used. Policies store these digests, so what they cover can never
//! change.

mod items;

use std::collections::{BTreeMap, BTreeSet};

use kassay_base::Digest;
use kassay_bundle::cxx::{Token, logical_lines, tokens};
use kassay_bundle::spec::Arm;

use items::Item;

/// Of an arm's files together. Their tokens take many times as much memory.
const MOST_BYTES: usize = 4 << 20;
/// The language and its library look these up where no source names them.
const IMPLICIT: [&str; 7] = [
    "begin",
    "end",
    "get",
    "operator",
    "swap",
    "tuple_element",
    "tuple_size",
];

/// The digest of what is used of each file. `None` if the files cannot be taken apart with
/// certainty.
pub fn used<'a>(arm: &Arm, files: &BTreeMap<&'a str, &str>) -> Option<BTreeMap<&'a str, Digest>> {
    let is_cxx = !arm.source.ends_with(".ptx")
        && arm
            .options
            .iter()
            .all(|option| !option.contains(['{', '}', ';']));
    (is_cxx && files.values().map(|text| text.len()).sum::<usize>() <= MOST_BYTES).then_some(())?;
    let texts: Vec<(&str, String)> = files
        .iter()
        .map(|(&name, text)| (name, logical_lines(text)))
        .collect();
    let mut items: Vec<(&str, Item)> = Vec::new();
    for (name, text) in &texts {
        let is_own = |header: &str| {
            files
                .keys()
                .any(|file| file.rsplit('/').next() == header.rsplit('/').next())
        };
        items.extend(
            items::of(text, *name == arm.source, &is_own)?
                .into_iter()
                .map(|item| (*name, item)),
        );
    }
    let settings = arm
        .defines
        .iter()
        .flat_map(|(name, value)| [name, value])
        .chain(&arm.options);
    let mut wanted: Vec<&str> = settings
        .chain(arm.launch.iter().map(|launch| &launch.kernel))
        .flat_map(|it| words(it))
        .collect();
    let given = wanted
        .iter()
        .flat_map(|word| [*word, word.strip_prefix('D').unwrap_or(word)])
        .collect();
    let kernels: BTreeSet<&str> = arm
        .launch
        .iter()
        .flat_map(|launch| words(&launch.kernel))
        .collect();
    let macros = Macros::of(&items, &(&given - &kernels));
    wanted.extend(given.iter().chain(&IMPLICIT));

    let mut declaring: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    let mut pending = Vec::new();
    for (at, (_, item)) in items.iter().enumerate() {
        if item.names.is_empty()
            || item.names.iter().any(|name| name.starts_with('_'))
            || macros.may_disguise(item)
        {
            pending.push(at);
        }
        item.names
            .iter()
            .for_each(|name| declaring.entry(name).or_default().push(at));
    }
    let mut is_used = vec![false; items.len()];
    while !pending.is_empty() || !wanted.is_empty() {
        pending.extend(
            wanted
                .drain(..)
                .filter_map(|name| declaring.remove(name))
                .flatten(),
        );
        for at in pending
            .drain(..)
            .filter(|&at| !std::mem::replace(&mut is_used[at], true))
        {
            // Pasted tokens can spell any name.
            (!items[at].1.tokens.windows(2).any(|pair| pair == ["#", "#"])).then_some(())?;
            let tokens = &items[at].1.tokens;
            // A default for a macro that nothing else names changes nothing.
            let is_default = items
                .get(at + 1)
                .is_some_and(|(_, next)| next.is_default_under(&items[at].1))
                && items
                    .get(at + 2)
                    .is_some_and(|(_, end)| end.closes(&items[at].1));
            wanted.extend(
                tokens
                    .iter()
                    .flat_map(|token| words(token))
                    .filter(|_| !is_default),
            );
        }
    }
    let mut kept: BTreeMap<&str, Vec<&Item>> =
        files.keys().map(|&name| (name, Vec::new())).collect();
    for ((name, item), _) in items.iter().zip(is_used).filter(|(_, is_used)| *is_used) {
        let kept = kept.get_mut(name)?;
        // A frame with nothing used inside it is left out too.
        if kept.pop_if(|last| item.closes(last)).is_none() {
            kept.push(item);
        }
    }
    let digest = |items: &[&Item]| {
        let texts: Vec<String> = items.iter().map(|item| item.text()).collect();
        Digest::derive("kassay/used", texts.iter().map(String::as_bytes))
    };
    Some(
        files
            .keys()
            .map(|&name| (name, digest(&kept[name])))
            .collect(),
    )
}

/// Those inside strings count too, since inline assembly can name a function.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

struct Macros<'a> {
    all: BTreeSet<&'a str>,
    /// Those that may expand to a declaration of their own.
    declaring: BTreeSet<&'a str>,
}

impl<'a> Macros<'a> {
    /// `given` are the words of the arm's defines and options.
    fn of(items: &[(&str, Item<'a>)], given: &BTreeSet<&'a str>) -> Self {
        let definitions: Vec<(&str, &[&str])> = items
            .iter()
            .flat_map(|(_, item)| &item.macros)
            .map(|(name, body)| (*name, &body[..]))
            .collect();
        let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (name, body) in &definitions {
            body.iter()
                .for_each(|token| users.entry(token).or_default().push(name));
        }
        let (mut declaring, mut pending) = (BTreeSet::new(), vec!["{", ";", ","]);
        while let Some(token) = pending.pop() {
            pending.extend(
                users
                    .remove(token)
                    .into_iter()
                    .flatten()
                    .filter(|name| declaring.insert(*name)),
            );
        }
        Self {
            all: definitions
                .iter()
                .map(|(name, _)| *name)
                .chain(given.iter().copied())
                .collect(),
            declaring,
        }
    }

    /// Whether the compiler may see other names declared in `item` than those that it spells.
    fn may_disguise(&self, item: &Item) -> bool {
        item.macros.is_empty()
            && (item.names.iter().any(|name| self.all.contains(name))
                || item.head.iter().any(|token| self.declaring.contains(token)))
    }
}

/// Comments and runs of white space become one space, or one line break.
fn squeezed(text: &str) -> Vec<&str> {
    let mut squeezed = Vec::new();
    for (kind, token) in tokens(text) {
        match (
            kind == Token::Comment || token.trim().is_empty(),
            squeezed.last_mut(),
        ) {
            (false, _) => squeezed.push(token),
            (true, Some(last @ &mut " ")) if token == "\n" => *last = "\n",
            (true, Some(&mut (" " | "\n"))) => {}
            (true, _) => squeezed.push(if token == "\n" { "\n" } else { " " }),
        }
    }
    squeezed
}

#[cfg(test)]
mod tests {
    use kassay_bundle::spec::{ArmKind, Launch};

    use super::*;

    const FILE: &str = "#include <cmath>\n#define WIDTH 32\nnamespace ops {\nconstexpr int STEP = 1;\n\
         __device__ float twice(float x) { return 2 * x; }\nextern \"C\" __global__ void \
         base(float* y) { y[WIDTH * STEP] = twice(sqrtf(1)); }\ntemplate <int N = 4>\n\
         __global__ void __launch_bounds__(256) fast(float* y) { y[0] = twice(N); }\n}\n";

    fn digest(file: &str) -> Option<Digest> {
        let arm = Arm {
            call: None,
            kind: ArmKind::Source,
            source: "k.cu".into(),
            include: Vec::new(),
            defines: BTreeMap::new(),
            options: Vec::new(),
            scratch: BTreeMap::new(),
            zeroed: Vec::new(),
            launch: vec![Launch {
                kernel: "ops::base".into(),
                ..Launch::default()
            }],
            returns_outputs: false,
        };
        Some(used(&arm, &[("k.cu", file)].into())?["k.cu"])
    }

    fn after(from: &str, to: &str) -> Option<Digest> {
        assert!(FILE.contains(from), "{from}");
        digest(&FILE.replace(from, to))
    }

    #[test]
    fn the_other_kernel_and_what_only_it_uses_may_change() {
        let before = digest(FILE).unwrap();
        for (from, to) in [
            (
                "y[0] = twice(N);",
                "\n#pragma unroll\nfor (;;) { y[1] = '}'; }\n#if A\ny[2] = 0;\n#endif\n",
            ),
            ("fast(float* y)", "faster(float* __restrict__ y, int n)"),
            (
                "template",
                "// Tiles.\n#define TILE 8\nconstexpr int ROWS = TILE;\nstruct Pair { int a; \
                 };\ntemplate",
            ),
            (
                "template",
                "using Row = float[4];\n__device__ float thrice(float x) { return 3 * x; }\n\
                 template",
            ),
            (
                "#include <cmath>",
                "#include <cmath>\n#include <cuda_fp16.h>",
            ),
            ("{ return", "{ /* Doubled. */\n    return"),
            ("(float x) { return 2 * x; }", "( float x ){return 2*x;}"),
            (
                "template",
                "namespace cg = cooperative_groups;\nnamespace detail { void more() {} }\n\
                 template",
            ),
            (
                "template",
                "\n#ifndef TILE\n#define TILE 8\n#endif\ntemplate",
            ),
        ] {
            assert_eq!(after(from, to), Some(before), "{to}");
        }
    }

    #[test]
    fn nothing_that_could_reach_the_kernel_changes_unseen() {
        let before = digest(FILE);
        for (from, to) in [
            ("2 * x", "x + x"),
            ("WIDTH 32", "WIDTH 64"),
            ("STEP = 1", "STEP = 2"),
            ("#define WIDTH 32", "#if 0\n#define WIDTH 32\n#endif"),
            ("namespace ops", "namespace other"),
            ("y[WIDTH", "y[1 + WIDTH"),
        ] {
            assert_ne!(after(from, to), before, "{to}");
        }
        assert_ne!(after("2 * x", "x - -x"), after("2 * x", "x--x"));
        assert_ne!(
            after("WIDTH 32", "WIDTH (x)"),
            after("WIDTH 32", "WIDTH(x)")
        );
        for added in [
            "#define sqrtf slow",
            "#pragma nv_abi preserve_n_data(1)",
            "__device__ float sqrtf(int x) { return x; }",
            "__device__ float (sqrtf)(int x) { return x; }",
            "using T = float; T (sqrtf(int x)) { return x; }",
            "#define other sqrtf\n__device__ float other(int x) { return x; }",
            "#define MORE float sqrtf(int) { return 0; }\n#define ALSO MORE\nALSO void other() {}",
            "#define SHUT }\nvoid other() { SHUT float sqrtf(int) { return 0; }",
            "void other() {\n#if 0\n{\n#endif\n} float sqrtf(int) { return 0; }\n#if 0\n}\n#endif",
            "void other() {\n#define sqrtf slow\n}",
            "void other() <% %> float sqrtf(int) { return 0; }",
            "void other(), sqrtf(int);",
            "constexpr int a = 1, sqrtf = 2;",
            "struct Other { friend float sqrtf(int) { return 0; } };",
            "struct Other {} sqrtf;",
            "__device__ float4 operator*(float4 a, float4 b) { return a; }",
            "using namespace slow;",
            "#define _GLIBCXX_DEBUG",
            "#define NDEBUG\n#include <cassert>",
        ] {
            assert_ne!(
                after("extern", &format!("{added}\nextern")),
                before,
                "{added}"
            );
        }
    }
}
