//! `kassay init`.

use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use kassay_base::wording::{list, printable};
use kassay_bundle::{Files, to_json};
use serde_json::json;

use super::{Format, print};
use crate::outline::Functions;
use crate::{files, outline, workloads};

#[derive(Args)]
pub struct Init {
    #[arg(value_name = "WORKLOAD|FILE.cu", help = format!("Your own .cu or .hip file, or one of: {}", list(workloads::names())))]
    workload: String,
    /// The folder to write to [default: the workload's name, or the file's own folder]
    dir: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

impl Init {
    pub fn run(self) -> Result<ExitCode> {
        if workloads::names().any(|name| name == self.workload) {
            return self.of_a_workload();
        }
        let file = Path::new(&self.workload);
        ensure!(
            file.extension()
                .is_some_and(|it| ["cu", "cuh", "hip", "cpp"]
                    .iter()
                    .any(|known| it.eq_ignore_ascii_case(known))),
            "`{}` is no .cu or .hip file, and the workloads are: {}",
            self.workload,
            list(workloads::names())
        );
        self.of_a_file(file)
    }

    fn of_a_file(&self, file: &Path) -> Result<ExitCode> {
        files::read(file)?;
        let functions = Functions::of(&outline::with_own_headers(file, &mut Default::default()));
        let folder = self.dir.clone().unwrap_or_else(|| file.with_file_name(""));
        let source = pathdiff::diff_paths(
            path::absolute(file)?,
            path::absolute(Path::new(".").join(&folder))?,
        )
        .unwrap_or_else(|| file.into());
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let text = functions.spec(&name, &source.to_string_lossy()).with_context(|| {
format!("{} defines no __global__ function and launches none: give the file that does, saved as UTF-8", file.display())
})?;
        files::write_tree(
            &folder,
            &Files::from([(format!("{name}.toml"), text.into_bytes())]),
        )?;
        let spec = folder.join(format!("{name}.toml")).display().to_string();
        print(&match self.format {
            Format::Json => to_json(
                &json!({ "spec": spec, "files": [spec], "kernels": functions.kernels, "launchers": functions.launchers }),
            ),
            Format::Text => {
                let lists = [
                    ("Kernels", &functions.kernels),
                    ("Launchers", &functions.launchers),
                ]
                .into_iter()
                .filter(|it| !it.1.is_empty());
                let lists = lists.map(|(title, all)| {
                    format!(
                        "{title}:\n{}",
                        String::from_iter(all.iter().map(|it| format!("  {it}\n")))
                    )
                });
                let next =
                    shlex::try_join(["kassay", "collect", &spec, "-o", &format!("{name}.zip")])?;
                printable(&format!(
                    "{}Wrote {spec}\nNext: replace each TODO in it, and run {next}\n",
                    lists.collect::<String>()
                ))
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn of_a_workload(self) -> Result<ExitCode> {
        let folder = self.dir.unwrap_or_else(|| self.workload.clone().into());
        let files = workloads::files(&self.workload);
        files::write_tree(&folder, &files)?;
        let path = |name: &str| folder.join(name).display().to_string();
        let (written, spec) = (
            files.keys().map(|name| path(name)).collect::<Vec<_>>(),
            path("spec.toml"),
        );
        print(&match self.format {
            Format::Json => to_json(&json!({ "spec": spec, "files": written })),
            Format::Text => {
                let bundle = format!("{}.zip", self.workload);
                let policy = files
                    .contains_key("policy.toml")
                    .then(|| path("policy.toml"));
                let command = |spec: &str| {
                    let policy = policy
                        .iter()
                        .flat_map(|policy| ["--policy", policy.as_str()]);
                    shlex::try_join(
                        ["kassay", "collect", spec, "-o", &bundle]
                            .into_iter()
                            .chain(policy),
                    )
                };
                let mut text = format!("Wrote {}\nNext: {}\n", written.join(", "), command(&spec)?);
                if files.contains_key("small.toml") {
                    text += &format!("With no GPU: {}\n", command(&path("small.toml"))?);
                }
                text
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
