//! Turns what an instruction does in one lane into what it does in a warp.

use std::array;

use crate::instruction::{Flow, Function};
use crate::types::Type;

impl Flow {
    pub const ALL: Self = Self::Any(u64::MAX);

    pub fn of(ty: Type) -> Self {
        if ty.is_pair {
            Self::Halves
        } else {
            Self::Any(ty.mask())
        }
    }
}

/// Every lane is worked out, so `function` must take any bits.
pub fn narrow(function: impl Fn(u32, u32, u32) -> u32 + Send + Sync + 'static) -> Function {
    Function::Narrow(Box::new(move |a, b, c| {
        array::from_fn(|lane| function(a[lane], b[lane], c[lane]))
    }))
}

pub fn wide(function: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Function {
    Function::Wide(Box::new(move |rows| {
        let mut result = [[0; 32]; 2];
        for lane in 0..32 {
            // An array's `map` is not inlined here, and a call for each lane costs more than the work.
            let operand =
                |low: usize| u64::from(rows[low][lane]) | u64::from(rows[low + 1][lane]) << 32;
            let value = function(operand(0), operand(2), operand(4));
            (result[0][lane], result[1][lane]) = (value as u32, (value >> 32) as u32);
        }
        result
    }))
}

pub fn scalar(function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Function {
    Function::Scalar(Box::new(function))
}
