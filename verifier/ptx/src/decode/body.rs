//! The body of one function: its scopes, declarations and labels.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Decoder;
use crate::error::{ErrorKind, Result};
use crate::instruction::{Op, Operand};
use crate::kernel::{Frame, SharedVariable, Slot, plain_name};
use crate::syntax::{Declaration, Lexer, SourceLines, Statement, Token};

/// Inline assembly nests a few levels at most, and each name is looked for in all of them.
const DEEPEST_SCOPE: usize = 32;
const MOST_PARAMETER_BYTES: u64 = 32_764;

#[derive(Clone)]
pub enum Name {
    Register(Operand),
    /// `%r<5>`: so many registers of so many bits, which get rows when they are used.
    Registers(u64, u32),
    Local(Range<u64>),
    /// Among the kernel's parameters.
    Parameter(Range<u64>),
    Shared(usize),
    Label(u32),
    Labels(Vec<String>),
}

#[derive(Default)]
pub struct Scopes {
    names: BTreeMap<(usize, String), Name>,
    /// The scopes that are open, from the outermost.
    open: Vec<usize>,
    made: usize,
    /// Each branch with the scopes that were open at it, and its label.
    branches: Vec<(usize, Vec<usize>, String)>,
}

impl Scopes {
    fn find_in(&self, scopes: &[usize], name: &str) -> Option<(usize, &Name)> {
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit());
        scopes.iter().rev().find_map(|&scope| {
            let is_among = |found: &&Name| matches!(found, Name::Registers(count, _) if name[family.len()..].parse().is_ok_and(|n: u64| n < *count));
            let member = || self.names.get(&(scope, format!("{family}<"))).filter(is_among);
            Some((scope, self.names.get(&(scope, name.into())).or_else(member)?))
        })
    }

    fn declare(&mut self, name: &str, meaning: Name) {
        self.names.insert(
            (self.open.last().copied().unwrap_or_default(), name.into()),
            meaning,
        );
    }

    fn enter(&mut self) {
        self.open.push(self.made);
        self.made += 1;
    }
}

impl<'m> Decoder<'m> {
    pub(super) fn decode_function(&mut self, index: usize) -> Result<()> {
        let function = &self.module.functions[index];
        let Some((offset, line)) = function.body else {
            return Ok(());
        };
        (self.function, self.scopes, self.carry) = (index, Scopes::default(), None);
        self.frame = Frame {
            start: self.kernel.instructions.len() as u32,
            ..Frame::default()
        };
        self.frame.pointer = self.new_register(64);
        self.scopes.enter();
        if self.is_kernel() {
            self.declare_kernel_parameters(&function.parameters)?;
        } else {
            self.frame.parameters = function
                .parameters
                .iter()
                .filter_map(|it| self.declare(it))
                .collect();
            self.frame.results = function
                .results
                .iter()
                .filter_map(|it| self.declare(it))
                .collect();
        }
        let (mut lexer, mut lines) = (
            Lexer::at(&self.module.text, offset, line),
            SourceLines::new(&self.module.files),
        );
        self.set_line(lines.current(line));
        while !self.scopes.open.is_empty() {
            self.read_item(&mut lexer, &mut lines)?;
        }
        self.guard = None;
        self.emit(Op::Return);
        self.resolve_branches();
        self.kernel
            .functions
            .insert(index, std::mem::take(&mut self.frame));
        Ok(())
    }

    fn declare_kernel_parameters(&mut self, parameters: &[Declaration]) -> Result<()> {
        let mut end = 0_u64;
        for parameter in parameters {
            let start = end.next_multiple_of(parameter.alignment);
            end = start + parameter.bytes;
            if end > MOST_PARAMETER_BYTES {
                return Err(ErrorKind::Refused.because(format!(
                    "its parameters are past a GPU's {MOST_PARAMETER_BYTES} bytes"
                )));
            }
            self.scopes
                .declare(&parameter.name, Name::Parameter(start..end));
            self.kernel.parameters.push(Slot::Bytes(start..end));
        }
        Ok(())
    }

    fn read_item(&mut self, lexer: &mut Lexer<'m>, lines: &mut SourceLines) -> Result<()> {
        let line = lexer.line;
        if let Some(directive) = lexer.dotted() {
            return match directive {
                "loc" => lines.read(lexer),
                "pragma" => {
                    if let Token::Text(text) = lexer.next
                        && let Some(mask) = text.strip_prefix("used_bytes_mask")
                    {
                        self.used_bytes = Lexer::at(mask, 0, line).integer().ok();
                    }
                    lexer.skip_past(';');
                    Ok(())
                }
                space => Declaration::read_all(space, lexer)
                    .map(|all| all.iter().for_each(|it| _ = self.declare(it))),
            };
        }
        if self.scopes.open.len() < DEEPEST_SCOPE && lexer.take('{') {
            self.scopes.enter();
        } else if lexer.take('}') {
            self.scopes.open.pop();
        } else if !lexer.take(';') {
            let guard = if lexer.take('@') {
                Some((!lexer.take('!'), lexer.word()?))
            } else {
                None
            };
            let word = lexer.word()?;
            if lexer.take(':') {
                return self.read_label(word, lexer);
            }
            self.set_line(lines.current(line));
            let predicate =
                guard.map(|(holds, name)| self.register(name).map(|it| (it.low, holds)));
            let (statement, is_whole) = Statement::read(word, lexer);
            self.guard = predicate.flatten();
            self.decode_statement(statement, is_whole && predicate != Some(None))?;
        }
        Ok(())
    }

    fn read_label(&mut self, name: &str, lexer: &mut Lexer) -> Result<()> {
        match lexer.next {
            Token::Dotted("callprototype" | "calltargets") => lexer.skip_past(';'),
            Token::Dotted("branchtargets") => {
                lexer.advance();
                let labels = lexer.list(';', |lexer| lexer.word().map(String::from))?;
                self.scopes.declare(name, Name::Labels(labels));
            }
            _ => self
                .scopes
                .declare(name, Name::Label(self.kernel.instructions.len() as u32)),
        }
        Ok(())
    }

    fn set_line(&mut self, line: String) {
        let lines = &mut self.kernel.lines;
        self.site.line = *self.line_numbers.entry(line).or_insert_with_key(|line| {
            lines.push(line.clone());
            lines.len() as u32 - 1
        });
    }

    /// What is of a type or a space that the machine lacks stays unknown, and so its uses do.
    fn declare(&mut self, declared: &Declaration) -> Option<Slot> {
        let (name, bits) = (&declared.name, declared.ty?.width());
        match (declared.space.as_str(), declared.count) {
            ("reg", Some(count)) => self
                .scopes
                .declare(&format!("{name}<"), Name::Registers(count, bits)),
            ("reg", None) => {
                let register = self.new_register(bits);
                self.scopes.declare(name, Name::Register(register));
                return Some(Slot::Register(register));
            }
            ("local" | "param", None) => {
                let slot = self.reserve(declared.bytes, declared.alignment);
                self.scopes.declare(name, Name::Local(slot.bytes()));
                return Some(slot);
            }
            ("shared", None) => {
                let variable = self.add_shared(declared);
                self.scopes.declare(name, Name::Shared(variable));
            }
            _ => {}
        }
        None
    }

    /// Every array of unstated size is the one dynamic shared memory.
    pub(super) fn add_shared(&mut self, declared: &Declaration) -> usize {
        if declared.bytes == 0 {
            return 0;
        }
        let bytes = Some(declared.bytes.try_into().unwrap_or(u32::MAX));
        self.kernel.shared.push(SharedVariable {
            name: format!("{:.80}", plain_name(&declared.name)),
            bytes,
        });
        self.kernel.shared.len() - 1
    }

    pub(super) fn lookup(&mut self, name: &str) -> Option<Name> {
        match self.scopes.find_in(&self.scopes.open, name)? {
            (scope, &Name::Registers(_, bits)) => {
                let register = Name::Register(self.new_register(bits));
                self.scopes
                    .names
                    .insert((scope, name.into()), register.clone());
                Some(register)
            }
            (_, other) => Some(other.clone()),
        }
    }

    /// The next instruction goes to `label`, which may come later.
    pub(super) fn branch_to(&mut self, label: &str) {
        self.scopes.branches.push((
            self.kernel.instructions.len(),
            self.scopes.open.clone(),
            label.into(),
        ));
    }

    fn resolve_branches(&mut self) {
        for (pc, open, label) in &self.scopes.branches {
            let target = |label: &String| match self.scopes.find_in(open, label) {
                Some((_, &Name::Label(pc))) => Some(pc),
                _ => None,
            };
            let op = &mut self.kernel.instructions[*pc].op;
            let resolved = match (&*op, self.scopes.find_in(open, label)) {
                (Op::Branch(_), _) => target(label).map(Op::Branch),
                (&Op::Jump(index, _), Some((_, Name::Labels(labels))))
                    if labels.len() <= 1 << 12 =>
                {
                    labels
                        .iter()
                        .map(target)
                        .collect::<Option<_>>()
                        .map(|targets| Op::Jump(index, targets))
                }
                (Op::Jump(..), _) => None,
                _ => continue,
            };
            *op = resolved.unwrap_or_else(|| Op::Unsupported(format!("the label `{label:.80}`")));
        }
    }
}
