//! What a run shows of its user's files and machine, in the bundle and in the temporary folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::resume::{Running, wait_until};
use crate::slurm::signal;
use crate::support::{KERNEL, Project, SPEC, edited};

const FOLDER: &str = "users/ann-lee/project";

/// A project in a home folder, whose kernel starts with `includes`.
fn at_home(includes: &str) -> Project {
    let spec = edited(SPEC, &[("launch", "include = [\"../../../opt\"]\nlaunch")]);
    let project = Project::empty()
        .with(&format!("{FOLDER}/spec.toml"), spec)
        .with("opt/vendor.h", "// Theirs.\n");
    let home = project.path("users/ann-lee");
    project
        .with(
            &format!("{FOLDER}/kernel.cu"),
            format!("{includes}\n{KERNEL}"),
        )
        .with_environment([("HOME", home)])
}

/// What the command said, and the bundle's paths and contents.
fn collected(project: &Project, options: &str) -> (String, String) {
    let exit = project.run(&format!(
        "collect {FOLDER} -o out.zip --backend cpu {options}"
    ));
    assert_eq!(exit.code, 0, "{exit:?}");
    let files = project.unpack("out.zip").into_iter();
    (
        exit.stderr,
        files
            .map(|(path, content)| path + &String::from_utf8_lossy(&content))
            .collect(),
    )
}

#[test]
fn an_include_folder_above_the_home_folder_does_not_name_it() {
    let project = at_home("#include <vendor.h>\n#include \"../../../opt/vendor.h\"");
    for options in ["--withhold-source", ""] {
        let (_, bundle) = collected(&project, options);
        assert!(
            bundle.contains("opt/vendor.h")
                && !bundle.contains("ann-lee")
                && !bundle.contains("users")
        );
    }
    assert_eq!(project.run("reproduce out.zip --yes").code, 0);
}

#[test]
fn headers_from_outside_are_announced_and_those_that_are_not_compiled_are_left_out() {
    let unused = "/*\n#include \"../private.h\"\n*/\n#if 0\n#include \"../private.h\"\n#endif\n#include \
         \"own.h\"";
    let project = at_home(unused).with("users/ann-lee/private.h", "// Unpublished.\n");
    project.write(&format!("{FOLDER}/own.h"), "");
    let (said, bundle) = collected(&project, "");
    assert!(
        !said.contains("outside") && bundle.contains("own.h") && !bundle.contains("Unpublished"),
        "{said}"
    );

    project.write(
        &format!("{FOLDER}/own.h"),
        "#include <vendor.h>\n#include \"link.h\"\n",
    );
    symlink("../private.h", project.path(&format!("{FOLDER}/link.h"))).unwrap();
    let (said, _) = collected(&project, "");
    assert!(
        [
            "2 files from outside",
            "opt: vendor.h",
            "ann-lee: private.h"
        ]
        .iter()
        .all(|it| said.contains(it)),
        "{said}"
    );
}

#[test]
fn an_interrupt_ends_the_compiler_and_leaves_no_source_behind() {
    let compiler = "#!/bin/sh\n[ \"$1\" = --version ] && exec echo slow\necho $$ > \"$STARTED\"\nexec \
         sleep 150\n";
    for name in ["INT", "TERM", "KILL"] {
        let project = Project::new(SPEC, KERNEL)
            .with_program("slow", compiler)
            .with("started", "");
        let (temporary, started) = (project.path("temporary"), project.path("started"));
        fs::create_dir(&temporary).unwrap();
        // Tests that a shell starts in the background inherit an ignored interrupt.
        let mut command = project.command("env");
        command
            .args(["--default-signal=INT", env!("CARGO_BIN_EXE_kassay")])
            .args("collect spec.toml -o out.zip --backend cpu".split(' '))
            .stdout(Stdio::null());
        let job = Running(
            command
                .env("CXX", "slow")
                .env("TMPDIR", &temporary)
                .env("STARTED", started)
                .spawn()
                .unwrap(),
        );
        wait_until(|| project.read("started").ends_with('\n'));
        let modes = || {
            let entries = fs::read_dir(&temporary)
                .unwrap()
                .filter_map(|entry| entry.ok()?.metadata().ok());
            entries
                .map(|entry| entry.permissions().mode() & 0o777)
                .collect::<Vec<_>>()
        };
        assert_eq!(modes(), [0o700]);
        signal(name, &job.0.id().to_string());
        // A process that has ended has no command line, even if nothing has reaped it.
        let command_line = format!("/proc/{}/cmdline", project.read("started").trim());
        wait_until(|| modes().is_empty() && fs::read(&command_line).unwrap_or_default().is_empty());
    }
}
