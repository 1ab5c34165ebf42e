//! Finds the kernels and launchers that a CUDA or HIP file defines, with no compiler.

use kassay_bundle::cxx::{Token, tokens};
use serde::Serialize;

use crate::spec::directives::code_of;

/// The namespaces of header libraries that make launches.
const LIBRARIES: [&str; 3] = ["cub", "cutlass", "thrust"];

#[derive(Debug, Clone, Serialize)]
pub struct Function {
    /// With its namespaces.
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub is_template: bool,
    #[serde(skip)]
    is_kernel: bool,
    #[serde(skip)]
    body: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Parameter {
    pub name: String,
    /// The words and marks before the name.
    #[serde(rename = "type")]
    pub ty: Vec<String>,
}

#[derive(Serialize)]
pub struct Functions {
    pub kernels: Vec<Function>,
    /// The host functions that launch a kernel, or call one that does. `main` is not among them.
    pub launchers: Vec<Function>,
}

impl Functions {
    pub fn of(file: &str) -> Self {
        let code = code_of(file);
        let code = code
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .collect::<Vec<_>>()
            .join("\n");
        let words: Vec<&str> = tokens(&code)
            .filter(|(kind, text)| *kind != Token::Comment && !text.trim().is_empty())
            .map(|it| it.1)
            .collect();
        let (kernels, hosts): (Vec<_>, Vec<_>) =
            definitions(&words).into_iter().partition(|it| it.is_kernel);
        let mut launchers: Vec<Function> = Vec::new();
        // C++ defines or declares a function before its callers, so one pass finds nearly all.
        for function in hosts.into_iter().filter(|it| it.name != "main") {
            let has_buffers = function.parameters.iter().any(|it| it.has("*"));
            let is_a_launch = |word: &String| {
                word.contains("LaunchKernel")
                    || word.contains("LaunchCooperative")
                    || has_buffers && LIBRARIES.contains(&word.as_str())
            };
            let is_a_launcher = |word: &String| {
                launchers
                    .iter()
                    .any(|it| it.name.rsplit("::").next() == Some(word))
            };
            if function.body.windows(3).any(|three| three == ["<"; 3])
                || function
                    .body
                    .iter()
                    .any(|it| is_a_launch(it) || is_a_launcher(it))
            {
                launchers.push(function);
            }
        }
        Self { kernels, launchers }
    }
}

/// The place of the bracket that closes the one at `start`, or the end.
fn closing(words: &[&str], start: usize) -> usize {
    let mut depth = 0;
    let closes = |word: &&str| {
        depth +=
            i64::from(["(", "{", "["].contains(word)) - i64::from([")", "}", "]"].contains(word));
        depth == 0
    };
    words[start..]
        .iter()
        .position(closes)
        .map_or(words.len(), |length| start + length)
}

fn definitions(words: &[&str]) -> Vec<Function> {
    let (mut found, mut scopes, mut start, mut at) = (Vec::new(), Vec::<String>::new(), 0, 0);
    while let Some(&word) = words.get(at) {
        let head = &words[start..at];
        match (word, head) {
            ("(", _) => at = closing(words, at),
            ("{", [.., "namespace"] | ["extern", _]) => scopes.push(String::new()),
            ("{", ["namespace", name @ ..] | ["inline", "namespace", name @ ..]) => {
                scopes.push(name.concat() + "::")
            }
            ("{", _) => {
                let end = closing(words, at);
                found.extend(function(head, &words[at..end], &scopes.concat()));
                at = end;
            }
            ("}", _) => _ = scopes.pop(),
            _ => {}
        }
        at += 1;
        if ["{", "}", ";"].contains(&word) {
            start = at;
        }
    }
    found
}

/// `head` is all that stands before a body. Attributes have brackets too, and the parameters come last.
fn function(head: &[&str], body: &[&str], scope: &str) -> Option<Function> {
    let open = (0..head.len()).find(|&at| {
        head[at] == "("
            && head
                .get(closing(head, at) + 1..)
                .is_some_and(|rest| !rest.contains(&"(") && !rest.contains(&")"))
    })?;
    let name = head[..open]
        .last()
        .filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_'))?;
    let mut depth = 0;
    let is_between = |word: &&str| {
        depth +=
            i64::from(["(", "<", "{"].contains(word)) - i64::from([")", ">", "}"].contains(word));
        *word == "," && depth == 0
    };
    let parameters = head[open + 1..closing(head, open)]
        .split(is_between)
        .filter_map(|words| {
            let (name, ty) = words
                .split(|word| ["=", "["].contains(word))
                .next()?
                .split_last()
                .filter(|it| !it.1.is_empty())?;
            let ty = ty
                .iter()
                .copied()
                .filter(|word| !word.starts_with("__restrict"))
                .chain(words.contains(&"[").then_some("*"));
            Some(Parameter {
                name: (*name).into(),
                ty: ty.map(String::from).collect(),
            })
        });
    Some(Function {
        name: format!("{scope}{name}"),
        parameters: parameters.collect(),
        is_template: head.contains(&"template"),
        is_kernel: head.contains(&"__global__"),
        body: body.iter().map(|&word| word.into()).collect(),
    })
}

impl std::fmt::Display for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tidy = |it: &Parameter| {
            format!(
                "{} {}",
                it.ty.join(" ").replace(" *", "*").replace(" : : ", "::"),
                it.name
            )
        };
        let parameters: Vec<String> = self.parameters.iter().map(tidy).collect();
        write!(
            f,
            "{}{}({})",
            self.name,
            if self.is_template { "<...>" } else { "" },
            parameters.join(", ")
        )
    }
}
