//! PTX text as tokens, declarations and statements.
//!
//! No parser crate serves: those that know wgmma and TMA grow a 256 MiB stack, which wasm32 cannot.

mod declaration;
mod lexer;
mod source_lines;
mod statement;

pub use declaration::{Declaration, Initial};
pub use lexer::{Lexer, Token};
pub use source_lines::SourceLines;
pub use statement::{Statement, Term};
