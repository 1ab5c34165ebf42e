//! Loads a spec file and the sources that it names.

mod added_fills;
mod apply;
pub(crate) mod call;
mod cases;
pub(crate) mod directives;
pub(crate) mod kernel_name;
mod node;
mod project;
mod read;
mod sources;
mod tune;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result, anyhow, ensure};
use kassay_base::limits;
use kassay_base::wording::{count, list, printable};
use kassay_bundle::output::Rule;
use kassay_bundle::spec::{Arm, CheckedSpec, Role, Spec, SpecError};
use kassay_bundle::{BackendName, Files};
use kassay_device::backend::ptx::Architecture;
use kassay_device::worker::callable::Callables;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use node::{Located, Node};
use project::Project;
use read::Gathered;
pub use tune::{Knob, Space};

/// A spec that is ready to collect.
pub struct LoadedSpec {
    pub checked_spec: CheckedSpec,
    pub sources: BTreeMap<Role, Files>,
    /// What `--backend auto` means, if the spec says.
    pub backend: Option<BackendName>,
    /// What `--arch` is if it is not given.
    pub architecture: Option<Architecture>,
    /// Absent for a spec that came from a bundle.
    pub file: Option<SpecFile>,
    /// Files that go into the bundle as they are.
    pub carried: Files,
    pub tune: Option<Space>,
    pub callables: Option<Callables>,
}

impl LoadedSpec {
    /// With `other`'s candidate as the baseline. The claim and the megakernel gate go with the
    /// spec's own baseline.
    pub fn against(mut self, mut other: Self) -> Result<Self> {
        let [own, theirs] = [&self, &other].map(|loaded| loaded.checked_spec.spec());
        ensure!(
            own.definition_digest() == theirs.definition_digest(),
            "it has another definition, so its candidate solves another problem"
        );
        let mut spec = Spec {
            claim: None,
            megakernel: None,
            ..own.clone()
        };
        spec.arms
            .insert(Role::Baseline, theirs.arms[&Role::Candidate].clone());
        self.sources.extend(
            other
                .sources
                .remove(&Role::Candidate)
                .map(|files| (Role::Baseline, files)),
        );
        Ok(Self {
            checked_spec: CheckedSpec::new(spec)?,
            file: None,
            ..self
        })
    }

    /// Shows a fault at its place.
    pub fn explain(&self, error: SpecError) -> anyhow::Error {
        match &self.file {
            Some(file) => file.explain(error),
            None => error.into(),
        }
    }
}

/// The text that the user wrote, kept for pointing at.
pub struct SpecFile {
    path: PathBuf,
    text: String,
}

pub fn load(path: &Path) -> Result<LoadedSpec> {
    let path = if path.is_dir() {
        path.join("spec.toml")
    } else {
        path.to_owned()
    };
    let unreadable = || format!("cannot read the spec {}", path.display());
    // One kind of line end, so that a definition has one digest whoever checked it out.
    let text = String::from_utf8_lossy(&crate::files::read(&path)?).replace("\r\n", "\n");
    let project = Project::of(
        &path
            .canonicalize()
            .with_context(unreadable)?
            .with_file_name(""),
    );
    let file = SpecFile { path, text };
    let Gathered {
        spec,
        sources,
        outside,
    } = read::spec(Node(&file.document()?), &project).map_err(|fault| file.point_at(fault))?;
    let backend = read::backend(Node(&file.document()?)).map_err(|fault| file.point_at(fault))?;
    let architecture =
        read::architecture(Node(&file.document()?)).map_err(|fault| file.point_at(fault))?;
    let tune = tune::read(Node(&file.document()?), &spec).map_err(|fault| file.point_at(fault))?;
    let checked_spec = CheckedSpec::new(spec)
        .map(added_fills::add)
        .map_err(|error| file.explain(error))?;
    announce(&outside, &project);
    Ok(LoadedSpec {
        checked_spec,
        sources,
        backend,
        architecture,
        file: Some(file),
        carried: Files::new(),
        tune,
        callables: None,
    })
}

/// An author knows what the project holds, but may not know what its headers bring along.
fn announce(outside: &BTreeSet<PathBuf>, project: &Project) {
    if outside.is_empty() {
        return;
    }
    let mut folders: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
    for (folder, name) in outside
        .iter()
        .filter_map(|file| file.parent().zip(file.file_name()))
    {
        folders.entry(folder).or_default().push(name.display());
    }
    let (files, root) = (count(outside.len(), "file"), project.root().display());
    let mut note = format!(
        "note: the bundle takes {files} from outside {root}, unless the source is withheld:"
    );
    for (folder, names) in folders {
        note += &format!("\n      {}: {}", folder.display(), list(names));
    }
    eprintln!("{}", printable(&note));
}

/// Reads a spec's text that has no arms, and adds them. The caller adds their sources and the
/// callables themselves.
pub fn of_callables(
    text: String,
    arms: BTreeMap<Role, Arm>,
    reference: Option<String>,
) -> Result<LoadedSpec> {
    let file = SpecFile {
        path: "kassay.compare".into(),
        text,
    };
    let outline = read::outline(Node(&file.document()?)).map_err(|fault| file.point_at(fault))?;
    let checked_spec = CheckedSpec::new(Spec {
        arms,
        rule: if reference.is_some() {
            Rule::Row
        } else {
            Rule::Derived
        },
        reference,
        ..outline
    })
    .map(added_fills::add)
    .map_err(|error| file.explain(error))?;
    let (sources, carried) = Default::default();
    Ok(LoadedSpec {
        checked_spec,
        sources,
        backend: None,
        architecture: None,
        file: Some(file),
        carried,
        tune: None,
        callables: None,
    })
}

impl SpecFile {
    /// Shows a fault at its line and column.
    pub fn explain(&self, error: SpecError) -> anyhow::Error {
        match self.document() {
            Ok(document) => self.point_at(Node(&document).locate(&self.text, error)),
            Err(unparsable) => unparsable,
        }
    }

    fn document(&self) -> Result<Spanned<DeValue<'_>>> {
        ensure!(
            self.text.len() <= limits::TOML_BYTES,
            "{} is past the limit of {} MiB for a spec",
            self.path.display(),
            limits::TOML_BYTES >> 20
        );
        let table = DeTable::parse(&self.text).map_err(|error| {
            self.point_at(Located {
                message: error.message().into(),
                span: error.span().unwrap_or_default(),
            })
        })?;
        Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    fn point_at(&self, Located { message, span }: Located) -> anyhow::Error {
        let span =
            self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end);
        let snippet = Snippet::source(&self.text).path(self.path.to_string_lossy());
        let group = Level::ERROR
            .no_name()
            .primary_title(message)
            .element(snippet.annotation(AnnotationKind::Primary.span(span)));
        anyhow!(Renderer::plain().render(&[group]))
    }
}
