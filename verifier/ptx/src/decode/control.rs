//! Branches, calls and the ends of threads.

use super::body::Name;
use super::{Decoded, Decoder, Lack, lack};
use crate::instruction::{Call, Callee, Op};
use crate::kernel::Slot;
use crate::module::Symbol;
use crate::syntax::Term;
use crate::types::Type;

impl Decoder<'_> {
    pub(super) fn control(&mut self) -> Decoded {
        self.skip(&["uni"]);
        let opcode = self.statement.opcode;
        let op = match opcode {
            "bra" => self.label().map(|()| Op::Branch(0))?,
            "brx" if self.take("idx") => {
                let index = self.source(Type::B32)?;
                self.label().map(|()| Op::Jump(index, Vec::new()))?
            }
            "call" => Op::Call(Box::new(self.call()?)),
            "ret" => Op::Return,
            "exit" => Op::Exit,
            "trap" | "brkpt" => Op::Trap,
            "nanosleep" => self.ignore().map(|()| Op::Sleep)?,
            // A launch starts only when the one before it has ended, and registers are not counted.
            "griddepcontrol" | "setmaxnreg" | "pmevent" => return self.ignore(),
            _ => return lack(),
        };
        self.emit(op);
        Ok(())
    }

    fn label(&mut self) -> Decoded {
        let Term::Name(label, 0) = self.term()? else {
            return lack();
        };
        self.branch_to(label);
        Ok(())
    }

    fn call(&mut self) -> Decoded<Call> {
        let results = self.slots(true)?;
        let Term::Name(name, 0) = self.term()? else {
            return lack();
        };
        let callee = match (self.register(name), self.module.symbols.get(name), name) {
            (Some(pointer), ..) => {
                let functions = self.module.functions.iter().enumerate();
                if self.waiting.len() < self.module.functions.len() {
                    self.waiting.extend(
                        functions
                            .filter(|(_, it)| !it.is_kernel)
                            .map(|(index, _)| index),
                    );
                }
                // The last operand is the prototype.
                self.statement.operands.pop_back();
                Callee::Pointer(pointer)
            }
            (_, Some(&Symbol::Function(index)), _)
                if self.module.functions[index].body.is_some()
                    && !self.module.functions[index].is_kernel =>
            {
                self.waiting.push(index);
                Callee::Function(index)
            }
            (.., "vprintf") => Callee::Print,
            (.., "__assertfail") => Callee::FailAssertion,
            _ => return Err(Lack(format!("the function `{name}`"))),
        };
        Ok(Call {
            callee,
            caller: self.function,
            arguments: self.slots(false)?,
            results,
        })
    }

    /// The list in brackets, if one comes next.
    fn slots(&mut self, are_results: bool) -> Decoded<Vec<Slot>> {
        if !matches!(self.statement.operands.front(), Some(Term::List(_))) {
            return Ok(Vec::new());
        }
        let terms = self.terms()?;
        let slot = |term: &Term| match *term {
            Term::Name(name, 0) if let Some(Name::Local(bytes)) = self.lookup(name) => {
                Ok(Slot::Bytes(bytes))
            }
            _ if are_results => self.destination_of(term).map(Slot::Register),
            _ => self.source_of(term, Type::B64).map(Slot::Register),
        };
        terms.iter().map(slot).collect()
    }
}
