//! The collector's spec reader, compiled in from its source: the collector as a whole would bring
//! wasmtime.

#![allow(dead_code)] // What is read here, only the collector uses.

#[path = "../../../collector/src/spec/call.rs"]
mod call;
#[path = "../../../collector/src/spec/cases.rs"]
mod cases;
#[path = "../../../collector/src/spec/kernel_name.rs"]
mod kernel_name;
#[path = "../../../collector/src/spec/node.rs"]
mod node;
#[path = "../../../collector/src/spec/project.rs"]
mod project;
#[path = "../../../collector/src/spec/read.rs"]
mod read;
mod sources;
#[path = "../../../collector/src/spec/tune.rs"]
mod tune;

use std::path::Path;

use kassay_bundle::spec::CheckedSpec;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::targets::{Target, seeds};
use node::Node;
use project::Project;

pub const TARGET: Target = Target {
    name: "spec",
    run,
    seeds: seeds::toml,
};

fn run(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Ok(table) = DeTable::parse(&text) else {
        return;
    };
    let document = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    let top = Node(&document);
    let project = Project::of(Path::new(env!("CARGO_MANIFEST_DIR")));
    let Ok(read::Gathered { spec, .. }) = read::spec(top, &project) else {
        return;
    };
    drop((read::backend(top), tune::read(top, &spec)));
    if let Err(error) = CheckedSpec::new(spec) {
        assert!(top.locate(&text, error).span.end <= text.len());
    }
}
