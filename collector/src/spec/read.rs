//! From a spec file's TOML to the spec that a bundle stores.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use kassay_bundle::output::{Rule, Tolerance, Tolerances};
use kassay_bundle::spec::{
    Arm, ArmKind, Cache, Call, Case, Claim, Fallback, Fill, Launch, LibraryForm, Megakernel,
    Profiling, Role, Spec, SyncMode, Timing,
};
use kassay_bundle::{BackendName, Files};
use kassay_definition::Precision;
use kassay_device::backend::ptx::Architecture;

use super::cases::Cases;
use super::node::{Located, Node, Table};
use super::project::Project;
use super::sources::{self, Tree};
use super::{call, cases, kernel_name};

pub const TOP_KEYS: [&str; 15] = [
    "name",
    "definition",
    "backend",
    "arch",
    "tolerance",
    "claim",
    "fallback",
    "megakernel",
    "timing",
    "profile",
    "cases",
    "fills",
    "baseline",
    "candidate",
    "tune",
];

/// What `--backend auto` means for this spec. A bundle records the backend that was used instead.
pub fn backend(top: Node) -> Result<Option<BackendName>, Located> {
    let choices = [
        ("cuda", BackendName::Cuda),
        ("hip", BackendName::Hip),
        ("ptx", BackendName::Ptx),
        ("cpu", BackendName::Cpu),
        ("host", BackendName::Host),
    ];
    top.table(&TOP_KEYS)?
        .optional("backend", |node| node.choice(&choices))
}

pub fn architecture(top: Node) -> Result<Option<Architecture>, Located> {
    top.table(&TOP_KEYS)?.optional("arch", |node| {
        node.text()?
            .parse()
            .map_err(|message: String| node.fault(message))
    })
}

/// The spec with no arms.
pub fn outline(top: Node) -> Result<Spec, Located> {
    let table = top.table(&TOP_KEYS)?;
    let sizeless = || Cases {
        cases: vec![Case::default()],
        ..Cases::default()
    };
    let Cases {
        sizes,
        reals,
        cases,
    } = table
        .optional("cases", cases::read)?
        .unwrap_or_else(sizeless);
    Ok(Spec {
        name: table.required("name")?.text()?,
        definition: table.required("definition")?.text()?,
        reference: None,
        rule: Rule::Derived,
        reals,
        added_fills: Vec::new(),
        tolerance: table.or_default("tolerance", tolerances)?,
        claim: table.optional("claim", claim)?,
        fallback: table.optional("fallback", fallback)?,
        megakernel: table.optional("megakernel", megakernel)?,
        timing: table.or_default("timing", timing)?,
        profile: table.optional("profile", profile)?,
        sizes,
        cases,
        fills: table.or_default("fills", |fills| fills.map(fill))?,
        arms: BTreeMap::new(),
    })
}

/// A spec with the files that it names.
pub struct Gathered {
    pub spec: Spec,
    pub sources: BTreeMap<Role, Files>,
    /// Where those that are not the project's came from.
    pub outside: BTreeSet<PathBuf>,
}

pub fn spec(top: Node, project: &Project) -> Result<Gathered, Located> {
    let (table, mut spec) = (top.table(&TOP_KEYS)?, outline(top)?);
    let (mut sources, mut outside) = (BTreeMap::new(), BTreeSet::new());
    let baseline = table.get("baseline").map(|node| (Role::Baseline, node));
    for (role, node) in baseline
        .into_iter()
        .chain([(Role::Candidate, table.required("candidate")?)])
    {
        let (arm, tree) = arm(node, project)?;
        spec.arms.insert(role, arm);
        sources.insert(role, tree.files);
        outside.extend(tree.outside);
    }
    Ok(Gathered {
        spec,
        sources,
        outside,
    })
}

/// A key that holds a table names an output.
fn tolerances(node: Node) -> Result<Tolerances, Located> {
    let named: Vec<_> = node
        .entries()?
        .into_iter()
        .filter(|(_, value)| value.entries().is_ok())
        .collect();
    let known: Vec<&str> = ["atol", "rtol", "arithmetic", "accumulate"]
        .into_iter()
        .chain(named.iter().map(|&(name, _)| name))
        .collect();
    let table = node.table(&known)?;
    // An output may have the name of a declaration.
    let declared = |key| {
        table
            .get(key)
            .filter(|it| it.entries().is_err())
            .map(precision)
            .transpose()
    };
    Ok(Tolerances {
        atol: table.optional("atol", Node::real)?,
        rtol: table.optional("rtol", Node::real)?,
        arithmetic: declared("arithmetic")?,
        accumulate: declared("accumulate")?,
        outputs: named
            .into_iter()
            .map(|(name, node)| Ok((name.into(), tolerance(node)?)))
            .collect::<Result<_, _>>()?,
    })
}

fn precision(node: Node) -> Result<Precision, Located> {
    node.choice(&[
        ("f32", Precision::F32),
        ("tf32", Precision::Tf32),
        ("f16", Precision::F16),
        ("bf16", Precision::BF16),
    ])
}

fn tolerance(node: Node) -> Result<Tolerance, Located> {
    let table = node.table(&["atol", "rtol"])?;
    Ok(Tolerance {
        atol: table.optional("atol", Node::real)?,
        rtol: table.optional("rtol", Node::real)?,
    })
}

fn claim(node: Node) -> Result<Claim, Located> {
    Ok(Claim {
        speedup: node.table(&["speedup"])?.required("speedup")?.real()?,
    })
}

fn fallback(node: Node) -> Result<Fallback, Located> {
    let table = node.table(&["when", "reason"])?;
    Ok(Fallback {
        when: table.required("when")?.text()?,
        reason: table.required("reason")?.text()?,
    })
}

fn megakernel(node: Node) -> Result<Megakernel, Located> {
    let table = node.table(&["nodes", "edges", "repetitions"])?;
    let size = |key| table.required(key)?.expression();
    Ok(Megakernel {
        nodes: size("nodes")?,
        edges: size("edges")?,
        repetitions: size("repetitions")?,
    })
}

fn timing(node: Node) -> Result<Timing, Located> {
    let table = node.table(&["cache", "blocks"])?;
    let cache = table.optional("cache", |node| {
        node.choice(&[("cold", Cache::Cold), ("warm", Cache::Warm)])
    })?;
    let blocks = table
        .optional("blocks", Node::size)?
        .map(|blocks| blocks.try_into().unwrap_or(u32::MAX));
    let default = Timing::default();
    Ok(Timing {
        cache: cache.unwrap_or(default.cache),
        blocks: blocks.unwrap_or(default.blocks),
    })
}

fn profile(node: Node) -> Result<Profiling, Located> {
    let table = node.table(&["tokens", "layers", "sync"])?;
    let modes = [SyncMode::Each, SyncMode::None].map(|mode| (mode.name(), mode));
    Ok(Profiling {
        tokens: table.required("tokens")?.expression()?,
        layers: table.optional("layers", Node::expression)?,
        sync: table
            .optional("sync", |node| node.choice(&modes))?
            .unwrap_or(SyncMode::Each),
    })
}

fn fill(node: Node) -> Result<Fill, Located> {
    let mut fill = Fill::default();
    for (key, value) in node.entries()? {
        if key == "tolerance" {
            fill.tolerance = tolerances(value)?;
        } else {
            fill.inputs.insert(key.into(), value.expression()?);
        }
    }
    Ok(fill)
}

fn arm(node: Node, project: &Project) -> Result<(Arm, Tree), Located> {
    if let Some((_, callable)) = node
        .entries()?
        .into_iter()
        .find(|&(key, _)| key == "callable")
    {
        return Err(callable.fault(
            "a spec cannot name a Python callable, and none can be tuned: call `kassay.compare`",
        ));
    }
    let table = node.table(&[
        "source", "library", "include", "defines", "options", "scratch", "zeroed", "launch",
        "call", "setup",
    ])?;
    let (kind, source) = main_file(node, &table)?;
    let include = table.or_default("include", |include| {
        include.list(|node| include_folder(node, &project.folder))
    })?;
    let tree = sources::gather(project, &source.text()?, &include)
        .map_err(|message| source.fault(message))?;
    let arm = Arm {
        kind,
        source: tree.main.clone(),
        include: tree.include.clone(),
        defines: table.or_default("defines", |defines| defines.map(Node::expression))?,
        options: table.or_default("options", |options| options.list(option))?,
        scratch: table.or_default("scratch", |scratch| scratch.map(Node::text))?,
        zeroed: table.or_default("zeroed", |zeroed| zeroed.list(Node::text))?,
        launch: match kind {
            ArmKind::Source => table
                .required("launch")?
                .list(|node| launch(node, &tree.main))?,
            ArmKind::Library | ArmKind::Callable => Vec::new(),
        },
        call: launcher(&table)?,
        returns_outputs: false,
    };
    Ok((arm, tree))
}

fn launcher(table: &Table) -> Result<Option<Call>, Located> {
    // TOML's long strings may break a call over lines, and a copied one ends in a semicolon.
    let expression = |node: Node| {
        let text = node
            .text()?
            .trim()
            .trim_end_matches(';')
            .lines()
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
            .replace('\t', " ");
        call::check(&text)
            .map(|()| text)
            .map_err(|message| node.fault(message))
    };
    match (table.optional("call", expression)?, table.get("setup")) {
        (None, Some(setup)) => Err(setup.fault("`setup` goes with `call`")),
        (call, setup) => {
            let setup = setup.map(expression).transpose()?;
            Ok(call.map(|expression| Call { expression, setup }))
        }
    }
}

fn main_file<'a>(arm: Node, table: &Table<'a>) -> Result<(ArmKind, Node<'a>), Located> {
    if let Some(call) = table.get("call") {
        let (Some(source), None, None) = (
            table.get("source"),
            table.get("library"),
            table.get("launch"),
        ) else {
            return Err(call.fault("`call` goes with `source`, and takes the place of `launch`"));
        };
        return match LibraryForm::of(&source.text()?) {
Ok(LibraryForm::Cuda | LibraryForm::Hip | LibraryForm::Cpp) => Ok((ArmKind::Library, source)),
_ => Err(source.fault("a launcher is in a .cu, .hip or .cpp file: for a header, write a .cu file that includes it")),
};
    }
    match (
        table.get("source"),
        table.get("library"),
        table.get("launch"),
    ) {
        (Some(source), None, _) => Ok((ArmKind::Source, source)),
        (None, Some(library), None) => {
            LibraryForm::of(&library.text()?).map_err(|message| library.fault(message))?;
            Ok((ArmKind::Library, library))
        }
        (None, Some(_), Some(launch)) => {
            Err(launch.fault("a library makes its own launches: leave this out"))
        }
        (Some(_), Some(library), _) => {
            Err(library.fault("an arm has `source` or `library`, not both"))
        }
        (None, None, _) => {
            Err(arm
                .fault("`source` is missing: give it with `launch` or `call`, or give `library`"))
        }
    }
}

fn include_folder(node: Node, folder: &Path) -> Result<String, Located> {
    let path = node.text()?;
    if !folder.join(&path).is_dir() {
        return Err(node.fault(format!(
            "there is no folder {}: paths are relative to the spec",
            folder.join(&path).display()
        )));
    }
    Ok(path)
}

/// A file that an option pulled in would be compiled without being in the bundle.
fn option(node: Node) -> Result<String, Located> {
    let option = node.text()?;
    if [
        "-I",
        "--include-path",
        "-include",
        "--pre-include",
        "-isystem",
    ]
    .iter()
    .any(|flag| option.trim().starts_with(flag))
    {
        return Err(node
            .fault("list header folders under `include`, so that the headers go into the bundle"));
    }
    Ok(option)
}

fn launch(node: Node, source: &str) -> Result<Launch, Located> {
    let table = node.table(&[
        "kernel",
        "grid",
        "block",
        "shared",
        "cooperative",
        "args",
        "for",
        "then",
        "operation",
    ])?;
    let kernel = table.required("kernel")?;
    kernel_name::check(&kernel.text()?, source).map_err(|message| kernel.fault(message))?;
    Ok(Launch {
        kernel: kernel.text()?,
        grid: table.required("grid")?.list(Node::expression)?,
        block: table.required("block")?.list(Node::expression)?,
        shared: table
            .optional("shared", Node::expression)?
            .unwrap_or_else(|| "0".into()),
        cooperative: table.or_default("cooperative", Node::flag)?,
        args: table.required("args")?.list(|it| {
            it.flag()
                .map(|flag| flag.to_string())
                .or_else(|_| it.expression())
        })?,
        r#for: table.or_default("for", |loops| loops.list(Node::text))?,
        then: table.or_default("then", |calls| calls.list(Node::text))?,
        operation: table.optional("operation", Node::text)?,
    })
}
