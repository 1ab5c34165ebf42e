//! The tensor cores' instructions, and the loads and stores that feed them.

use super::{Decoded, Decoder, lack, require};
use crate::float::Format;
use crate::instruction::{Collective, Factor, Fragment, Matrix, Operand, Product};
use crate::syntax::Term;
use crate::types::Type;

/// M, N and K.
type Shape = [usize; 3];

fn shape(modifier: &str) -> Option<Shape> {
    let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let shape: Shape = [m.parse().ok()?, n.parse().ok()?, k.parse().ok()?];
    let is_tiled = [8, 16, 32, 64].contains(&shape[0]) && shape[1].is_multiple_of(8);
    (is_tiled && shape.iter().all(|side| (4..=256).contains(side))).then_some(shape)
}

/// `registers` may repeat the matrix, as wmma's fragments of `f16` do.
fn fragment(
    registers: Vec<Operand>,
    ty: Type,
    [rows, columns]: [usize; 2],
    is_sum: bool,
) -> Decoded<Fragment> {
    let in_a_register = (32 / ty.bits as usize).max(1);
    let run = if is_sum { 2 } else { in_a_register };
    let needed = rows * columns / 32 / in_a_register;
    let fits = rows.is_power_of_two()
        && columns.is_multiple_of(4 * run)
        && run >= in_a_register
        && !ty.is_pair;
    require(fits && !registers.is_empty() && registers.len().is_multiple_of(needed))?;
    Ok(Fragment {
        registers,
        ty,
        rows,
        columns,
        run,
    })
}

impl Decoder<'_> {
    pub(super) fn matrix(&mut self) -> Decoded {
        self.skip(&["sync", "aligned"]);
        let opcode = self.statement.opcode;
        let matrix = match opcode {
            "ldmatrix" | "stmatrix" => self.tiles()?,
            "movmatrix" => {
                require(self.take("m8n8") && self.take("trans") && self.take("b16"))?;
                Matrix::Transpose {
                    to: self.destination()?,
                    from: self.source(Type::B32)?,
                }
            }
            "wmma" if !self.take("mma") => self.whole()?,
            "wgmma" => match self
                .one_of(&["fence", "commit_group", "wait_group", "mma_async"])
                .map_or_else(lack, Ok)?
            {
                "fence" => return self.ignore(),
                "commit_group" => Matrix::Commit,
                "wait_group" => Matrix::Wait(self.immediate()?),
                _ => Matrix::Product(self.group_product()?.into()),
            },
            _ => Matrix::Product(self.product()?.into()),
        };
        self.emit_for_the_warp(Collective::Matrix(matrix));
        Ok(())
    }

    fn tiles(&mut self) -> Decoded<Matrix> {
        require(self.take("m8n8") && self.take("b16"))?;
        let (count, space) = (
            self.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]),
            self.space(),
        );
        let stores = self.statement.opcode == "stmatrix";
        let loaded = if stores {
            Vec::new()
        } else {
            self.destinations()?
        };
        let address = self.address(space)?;
        let registers = if stores {
            self.vector(Type::B32)?
        } else {
            loaded
        };
        require(count == Some(registers.len()))?;
        self.site.element_bytes = 2;
        Ok(Matrix::Tiles {
            address,
            registers,
            transposes: self.take("trans"),
            stores,
        })
    }

    fn whole(&mut self) -> Decoded<Matrix> {
        let (stores, part) = (
            self.one_of(&["load", "store"]) == Some("store"),
            self.one_of(&["a", "b", "c", "d"]),
        );
        let ([m, n, k], ty, space) = (
            self.take_with(shape).map_or_else(lack, Ok)?,
            self.ty()?,
            self.space(),
        );
        let is_row_major = self.one_of(&["row", "col"]).map_or_else(lack, Ok)? == "row";
        let (sides, is_by_rows) = match part.map_or_else(lack, Ok)? {
            "a" => ([m, k], is_row_major),
            "b" => ([n, k], !is_row_major),
            _ => ([m, n], is_row_major),
        };
        require(is_by_rows || ty.bits >= 8)?;
        let loaded = if stores {
            Vec::new()
        } else {
            self.destinations()?
        };
        let address = self.address(space)?;
        let registers = if stores { self.vector(ty)? } else { loaded };
        let stride = self.source_or(sides[usize::from(is_by_rows)] as u64)?;
        self.site.element_bytes = ty.bytes();
        let fragment = fragment(registers, ty, sides, matches!(part, Some("c" | "d")))?;
        Ok(Matrix::Whole {
            address,
            stride,
            fragment,
            is_by_rows,
            stores,
        })
    }

    /// `mma` and `wmma.mma`. The fragments of wmma lie the same way, whatever memory they came from.
    fn product(&mut self) -> Decoded<Product> {
        let [m, n, k] = self.take_with(shape).map_or_else(lack, Ok)?;
        let layouts = [(); 2].map(|()| self.one_of(&["row", "col"]));
        require(self.statement.opcode == "wmma" || layouts == [Some("row"), Some("col")])?;
        let types: Vec<Type> = std::iter::from_fn(|| self.ty().ok()).collect();
        let [d, a, b, c] = match types[..] {
            [d, c] => [d, Type::F16, Type::F16, c],
            [d, a, b, c] => [d, a, b, c],
            _ => return lack(),
        };
        self.skip(&["rn", "popc"]);
        let d = fragment(self.destinations()?, d, [m, n], true)?;
        let a = Factor::Registers(fragment(self.vector(a)?, a, [m, k], false)?);
        let b = Factor::Registers(fragment(self.vector(b)?, b, [n, k], false)?);
        let c = fragment(self.vector(c)?, c, [m, n], true)?;
        let (accumulates, uses_xor) = (
            self.constant(1),
            self.one_of(&["xor", "and"]) == Some("xor"),
        );
        Product {
            d,
            a,
            b,
            c,
            depth: k,
            accumulates,
            negates: false,
            saturates: self.take("satfinite"),
            uses_xor,
        }
        .checked()
    }

    /// Each warp of the four has 16 rows of the product.
    fn group_product(&mut self) -> Decoded<Product> {
        self.kernel.uses_descriptors = true;
        let [m, n, k] = self.take_with(shape).map_or_else(lack, Ok)?;
        let (d, a, b) = (self.ty()?, self.ty()?, self.ty()?);
        require(
            m == 64
                && [a, b]
                    .iter()
                    .all(|ty| ty.bits as usize * k == 256 && ty.bits >= 8),
        )?;
        let sums = self.destinations()?;
        let read = sums.iter().map(|it| it.readable());
        let (c, d) = (
            fragment(read.collect(), d, [16, n], true)?,
            fragment(sums, d, [16, n], true)?,
        );
        let is_in_registers = matches!(self.statement.operands.front(), Some(Term::List(_)));
        let (first, second) = (self.vector(Type::B64)?, self.source(Type::B64)?);
        let accumulates = self.source(Type::PREDICATE)?;
        let mut next_is = |value: u64| Ok(self.has_operand() && self.immediate()? == value);
        let negates = next_is(u64::MAX)? != next_is(u64::MAX)?;
        let transposes = [!is_in_registers && next_is(1)?, next_is(1)?];
        require(a.bits == 16 || transposes == [false; 2])?;
        let a = match is_in_registers {
            true => Factor::Registers(fragment(first, a, [16, k], false)?),
            false => Factor::Shared {
                descriptor: first[0],
                ty: a,
                is_transposed: transposes[0],
            },
        };
        self.site.element_bytes = b.bytes();
        let b = Factor::Shared {
            descriptor: second,
            ty: b,
            is_transposed: transposes[1],
        };
        Product {
            d,
            a,
            b,
            c,
            depth: k,
            accumulates,
            negates,
            saturates: self.take("satfinite"),
            uses_xor: false,
        }
        .checked()
    }
}

impl Factor {
    pub fn ty(&self) -> Type {
        match self {
            Self::Registers(fragment) => fragment.ty,
            Self::Shared { ty, .. } => *ty,
        }
    }
}

impl Product {
    /// All four must be integers, or `f64`, or narrower reals.
    fn checked(self) -> Decoded<Self> {
        let kind = |ty: Type| ty.format().map(|format| format == Format::F64);
        let are_alike = [self.a.ty(), self.b.ty(), self.c.ty]
            .iter()
            .all(|&ty| kind(ty) == kind(self.d.ty));
        require(are_alike && (!self.saturates || self.d.ty.format().is_none())).map(|()| self)
    }
}
