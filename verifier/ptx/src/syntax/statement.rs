//! One instruction as it is written.

use std::collections::VecDeque;

use super::{Lexer, Token};
use crate::error::Result;
use crate::float::{Format, Rounding};
use crate::types::Type;

/// An address holds a list of coordinates, and nothing lies deeper.
const DEEPEST_TERM: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Term<'t> {
    /// A register or a symbol, with what is added to it.
    Name(&'t str, u64),
    /// Such as `%tid.x`.
    Component(&'t str, &'t str),
    Not(&'t str),
    Integer(u64),
    Real(Format, u64),
    /// In square brackets.
    Address(Vec<Term<'t>>),
    /// In braces or round brackets.
    List(Vec<Term<'t>>),
    /// `a|b`.
    Both(&'t str, &'t str),
}

#[derive(Debug, Default)]
pub struct Statement<'t> {
    pub opcode: &'t str,
    pub modifiers: Vec<&'t str>,
    pub operands: VecDeque<Term<'t>>,
}

impl<'t> Statement<'t> {
    /// Reads up to its semicolon. Also says whether the operands were in a form that is known.
    pub fn read(opcode: &'t str, lexer: &mut Lexer<'t>) -> (Self, bool) {
        let modifiers = std::iter::from_fn(|| lexer.dotted()).collect();
        let operands = lexer.list(';', |lexer| Term::read(lexer, 0));
        let is_whole = operands.is_ok();
        if !is_whole {
            lexer.skip_past(';');
        }
        (
            Self {
                opcode,
                modifiers,
                operands: operands.unwrap_or_default().into(),
            },
            is_whole,
        )
    }

    pub fn name(&self) -> String {
        self.modifiers
            .iter()
            .fold(self.opcode.to_owned(), |name, modifier| {
                name + "." + modifier
            })
    }
}

impl<'t> Term<'t> {
    pub fn read(lexer: &mut Lexer<'t>, depth: u32) -> Result<Self> {
        if depth > DEEPEST_TERM {
            return Err(lexer.malformed("an operand"));
        }
        let mut enclosed = |open, close| {
            lexer
                .take(open)
                .then(|| lexer.list(close, |lexer| Self::read(lexer, depth + 1)))
        };
        if let Some(terms) = enclosed('[', ']') {
            return terms.map(Self::Address);
        }
        if let Some(terms) = enclosed('{', '}').or_else(|| enclosed('(', ')')) {
            return terms.map(Self::List);
        }
        if lexer.take('!') {
            return lexer.word().map(Self::Not);
        }
        if !matches!(lexer.next, Token::Word(_)) {
            return Self::number(lexer);
        }
        let name = lexer.word()?;
        if let Some(component) = lexer.dotted() {
            return Ok(Self::Component(name, component));
        }
        if lexer.take('|') {
            return Ok(Self::Both(name, lexer.word()?));
        }
        Ok(Self::Name(name, Self::offset(lexer)?))
    }

    /// The sum of any numbers that are added or taken away next.
    pub fn offset(lexer: &mut Lexer) -> Result<u64> {
        let mut offset = 0_u64;
        while lexer.take('+') || lexer.next == Token::Mark('-') {
            offset = offset.wrapping_add(lexer.integer()?);
        }
        Ok(offset)
    }

    fn number(lexer: &mut Lexer<'t>) -> Result<Self> {
        let mut ahead = lexer.clone();
        let is_negative = ahead.take('-');
        let Token::Number(number) = ahead.advance() else {
            return Err(lexer.malformed("an operand"));
        };
        let hexadecimal = |format, digits| {
            u64::from_str_radix(digits, 16)
                .ok()
                .map(|bits| (format, bits))
        };
        let real = match number.split_at_checked(2) {
            Some(("0f" | "0F", digits)) => hexadecimal(Format::F32, digits),
            Some(("0d" | "0D", digits)) => hexadecimal(Format::F64, digits),
            _ if number.contains(['.', 'e', 'E']) => number
                .parse()
                .ok()
                .map(|value: f64| (Format::F64, value.to_bits())),
            _ => None,
        };
        let Some((format, bits)) = real else {
            return Ok(Self::Integer(
                lexer.integer()?.wrapping_add(Self::offset(lexer)?),
            ));
        };
        *lexer = ahead;
        Ok(Self::Real(
            format,
            if is_negative {
                bits ^ format.sign()
            } else {
                bits
            },
        ))
    }

    /// The bits of a literal that stands where a value of type `ty` should.
    pub fn literal(&self, ty: Type) -> Option<u64> {
        match (self, ty.format()) {
            (&Self::Real(given, bits), Some(wanted @ (Format::F32 | Format::F64)))
                if given != wanted =>
            {
                Some(wanted.encode(given.decode(bits), Rounding::NearestEven))
            }
            (&Self::Integer(integer), Some(wanted @ (Format::F32 | Format::F64))) => {
                Some(wanted.encode(integer.cast_signed() as f64, Rounding::NearestEven))
            }
            (&Self::Integer(bits), _) if ty == Type::PREDICATE => Some((bits != 0).into()),
            (&Self::Real(_, bits) | &Self::Integer(bits), _) => Some(bits),
            _ => None,
        }
    }
}
