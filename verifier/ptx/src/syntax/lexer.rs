//! Cuts PTX into tokens, one ahead of the reader.

use crate::error::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'t> {
    Word(&'t str),
    /// A directive or a modifier, without its dot.
    Dotted(&'t str),
    Number(&'t str),
    Text(&'t str),
    Mark(char),
    End,
}

#[derive(Clone)]
pub struct Lexer<'t> {
    text: &'t str,
    pub next: Token<'t>,
    /// Where `next` starts.
    pub offset: usize,
    /// The line of `next`, from 1.
    pub line: u32,
    end: usize,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

impl<'t> Lexer<'t> {
    /// `offset` is on `line`.
    pub fn at(text: &'t str, offset: usize, line: u32) -> Self {
        let mut lexer = Self {
            text,
            next: Token::End,
            offset,
            line,
            end: offset,
        };
        lexer.advance();
        lexer
    }

    /// Gives the token that was next.
    pub fn advance(&mut self) -> Token<'t> {
        let mut rest = self.text[self.end..].trim_start();
        while let Some(end) = [("//", "\n"), ("/*", "*/")]
            .iter()
            .find(|it| rest.starts_with(it.0))
        {
            rest = rest[2..]
                .split_once(end.1)
                .map_or("", |(_, after)| after.trim_start());
        }
        let offset = self.text.len() - rest.len();
        let passed = self.text.as_bytes()[self.offset..offset].iter();
        self.line = self
            .line
            .saturating_add(passed.filter(|&&byte| byte == b'\n').count() as u32);
        let (token, length) = first_token(rest);
        (self.offset, self.end) = (offset, offset + length);
        std::mem::replace(&mut self.next, token)
    }

    pub fn take(&mut self, mark: char) -> bool {
        self.next == Token::Mark(mark) && self.advance() != Token::End
    }

    pub fn expect(&mut self, mark: char) -> Result<()> {
        if self.take(mark) {
            Ok(())
        } else {
            Err(self.malformed(&format!("`{mark}`")))
        }
    }

    pub fn dotted(&mut self) -> Option<&'t str> {
        let Token::Dotted(name) = self.next else {
            return None;
        };
        self.advance();
        Some(name)
    }

    pub fn word(&mut self) -> Result<&'t str> {
        let Token::Word(word) = self.next else {
            return Err(self.malformed("a name"));
        };
        self.advance();
        Ok(word)
    }

    /// PTX writes integers as C does.
    pub fn integer(&mut self) -> Result<u64> {
        let is_negative = self.take('-');
        let Token::Number(number) = self.next else {
            return Err(self.malformed("a number"));
        };
        let number = number.trim_end_matches('U');
        let (digits, radix) = match number.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => (digits, 16),
            Some(("0b" | "0B", digits)) => (digits, 2),
            _ => (number, if number.starts_with('0') { 8 } else { 10 }),
        };
        let value =
            u64::from_str_radix(digits, radix).map_err(|_| self.malformed("a whole number"))?;
        self.advance();
        Ok(if is_negative {
            value.wrapping_neg()
        } else {
            value
        })
    }

    /// For directives that end with their line.
    pub fn skip_line(&mut self, line: u32) {
        while self.line == line && self.advance() != Token::End {}
    }

    pub fn skip_past(&mut self, mark: char) {
        while ![Token::Mark(mark), Token::End].contains(&self.advance()) {}
    }

    /// Passes the rest of a block whose `{` has been read.
    pub fn skip_block(&mut self) -> Result<()> {
        let mut depth = 1_u64;
        while depth > 0 {
            match self.advance() {
                Token::Mark('{') => depth += 1,
                Token::Mark('}') => depth -= 1,
                Token::End => return Err(self.malformed("`}`")),
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads items with commas between them, and then `close`.
    pub fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() {
                self.expect(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn malformed(&self, wanted: &str) -> Error {
        let found = match &self.text[self.offset..self.end] {
            "" => "the end".into(),
            token => format!("`{token:.40}`"),
        };
        ErrorKind::Malformed.because(format!(
            "line {} of the PTX has {found} where {wanted} should be",
            self.line
        ))
    }
}

fn first_token(text: &str) -> (Token<'_>, usize) {
    let bytes = text.as_bytes();
    let run = |from: usize, goes_on: &dyn Fn(usize) -> bool| {
        (from..bytes.len())
            .find(|&at| !goes_on(at))
            .unwrap_or(bytes.len())
    };
    match text.chars().next() {
        None => (Token::End, 0),
        Some('"') => match text[1..].split_once('"') {
            Some((inside, _)) => (Token::Text(inside), inside.len() + 2),
            None => (Token::Mark('"'), 1),
        },
        Some('.') => {
            let is_in_scope = |at: usize| {
                bytes[at] == b':' && (bytes[at - 1] == b':' || bytes.get(at + 1) == Some(&b':'))
            };
            let end = run(1, &|at| {
                is_in_word(bytes[at]) && bytes[at] != b'%' || is_in_scope(at)
            });
            (Token::Dotted(&text[1..end]), end)
        }
        Some('0'..='9') => {
            let is_decimal = !bytes.get(1).is_some_and(|byte| b"xXfFdD".contains(byte));
            let is_exponent_sign = |at: usize| {
                is_decimal && b"+-".contains(&bytes[at]) && b"eE".contains(&bytes[at - 1])
            };
            let end = run(1, &|at| {
                bytes[at].is_ascii_alphanumeric() || bytes[at] == b'.' || is_exponent_sign(at)
            });
            (Token::Number(&text[..end]), end)
        }
        Some(_) if is_in_word(bytes[0]) => {
            let end = run(1, &|at| is_in_word(bytes[at]) && bytes[at] != b'%');
            (Token::Word(&text[..end]), end)
        }
        Some(mark) => (Token::Mark(mark), mark.len_utf8()),
    }
}
