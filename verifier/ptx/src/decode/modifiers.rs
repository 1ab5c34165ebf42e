//! Takes modifiers from the statement in hand. They are independent fields, in any order.

use super::{Decoded, Decoder, lack};
use crate::float::Rounding;
use crate::instruction::{Space, Strength};
use crate::memory::window;
use crate::types::Type;

impl<'m> Decoder<'m> {
    /// Takes the first modifier that `read` knows.
    pub(super) fn take_with<T>(&mut self, read: impl Fn(&'m str) -> Option<T>) -> Option<T> {
        let (place, value) = self
            .statement
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(place, it)| Some((place, read(it)?)))?;
        self.statement.modifiers.remove(place);
        Some(value)
    }

    pub(super) fn one_of(&mut self, names: &[&str]) -> Option<&'m str> {
        self.take_with(|modifier| names.contains(&modifier).then_some(modifier))
    }

    pub(super) fn take(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub(super) fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_with(|modifier| Some(choices.iter().find(|it| it.0 == modifier)?.1))
    }

    /// Takes those that change nothing which the machine has.
    pub(super) fn skip(&mut self, names: &[&str]) {
        self.statement
            .modifiers
            .retain(|modifier| !names.contains(modifier));
    }

    pub(super) fn ty(&mut self) -> Decoded<Type> {
        self.take_with(Type::named).map_or_else(lack, Ok)
    }

    pub(super) fn rounding(&mut self) -> Option<Rounding> {
        use Rounding::*;
        self.choice(&[
            ("rn", NearestEven),
            ("rna", NearestAway),
            ("rz", Zero),
            ("rm", Down),
            ("rp", Up),
        ])
    }

    /// With one block to a cluster, a cluster's shared memory is the block's.
    pub(super) fn space(&mut self) -> Space {
        let space = self.take_with(|modifier| match modifier {
            "global" => Some((Space::Global, None)),
            "const" => Some((Space::Global, Some(window::CONSTANTS))),
            "shared" | "shared::cta" | "shared::cluster" => {
                Some((Space::Shared, Some(window::SHARED)))
            }
            "local" => Some((Space::Generic, Some(window::LOCAL))),
            "param" | "param::entry" | "param::func" => {
                Some((Space::Generic, Some(window::PARAMETERS)))
            }
            _ => None,
        });
        self.window = space.and_then(|it| it.1);
        space.map_or(Space::Generic, |it| it.0)
    }

    pub(super) fn scope(&mut self) -> Option<Strength> {
        use Strength::*;
        self.choice(&[
            ("cta", Block),
            ("cluster", Block),
            ("gpu", Device),
            ("gl", Device),
            ("sys", Device),
        ])
    }

    /// Takes the hints to the caches, and the last operand if it is one of them.
    pub(super) fn skip_cache_hints(&mut self) {
        if self.take("L2::cache_hint") {
            self.statement.operands.pop_back();
        }
        self.skip(&["ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak"]);
        self.statement
            .modifiers
            .retain(|it| !it.starts_with("L1::") && !it.starts_with("L2::"));
    }
}
