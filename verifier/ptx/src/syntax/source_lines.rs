//! Which line of the user's source each instruction came from.

use std::collections::BTreeMap;

use super::{Lexer, Token};
use crate::error::Result;

/// A file's number, a line and a column.
type Location = [u64; 3];

/// Follows the `.loc` directives of one function.
pub struct SourceLines<'m> {
    files: &'m BTreeMap<u64, String>,
    /// The user's own line that each location was last inlined into.
    owners: BTreeMap<Location, Location>,
    own: Option<Location>,
    library: Option<Location>,
}

impl<'m> SourceLines<'m> {
    pub fn new(files: &'m BTreeMap<u64, String>) -> Self {
        Self {
            files,
            owners: BTreeMap::new(),
            own: None,
            library: None,
        }
    }

    /// Reads what follows `.loc`.
    pub fn read(&mut self, lexer: &mut Lexer) -> Result<()> {
        let location =
            |lexer: &mut Lexer| Ok([lexer.integer()?, lexer.integer()?, lexer.integer()?]);
        let (line, here) = (lexer.line, location(lexer)?);
        let mut caller = None;
        while lexer.line == line && lexer.next != Token::End {
            if lexer.advance() == Token::Word("inlined_at") {
                caller = Some(location(lexer)?);
            }
        }
        let inherited = |caller| {
            self.is_own(caller)
                .then_some(caller)
                .or(self.owners.get(&caller).copied())
        };
        let owner = self
            .is_own(here)
            .then_some(here)
            .or(caller.and_then(inherited));
        self.owners.extend(owner.map(|owner| (here, owner)));
        self.own = owner.or(self.own);
        self.library = Some(here);
        Ok(())
    }

    /// A library's file has an absolute path, or lies in a hidden folder or one named `external0`
    /// and so on. Line 0 is code that the compiler made up.
    fn is_own(&self, [file, line, _]: Location) -> bool {
        let is_foreign = |path: &String| {
            let numbered = path
                .strip_prefix("external")
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            numbered || path.starts_with(['/', '.'])
        };
        line != 0 && self.files.get(&file).is_some_and(|path| !is_foreign(path))
    }

    /// As `file:line`. Code from a library is put down to the user's line that called it.
    pub fn current(&self, ptx_line: u32) -> String {
        let named =
            |[file, line, _]: Location| Some(format!("{:.200}:{line}", self.files.get(&file)?));
        self.own
            .or(self.library)
            .and_then(named)
            .unwrap_or_else(|| format!("PTX:{ptx_line}"))
    }
}
