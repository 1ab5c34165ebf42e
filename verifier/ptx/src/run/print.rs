//! `printf` and `assert`.

use sprintf::{Printf, vsprintf};

use super::Executor;
use super::access::Target;
use super::bytes::Bytes;
use crate::error::{ErrorKind, Result};
use crate::instruction::{Call, Callee, Space};
use crate::kernel::Frame;
use crate::lanes::{self, Lanes};

/// A driver keeps as much.
pub const MOST_PRINTED_BYTES: usize = 1 << 20;
const LONGEST_STRING: u64 = 4096;

impl Executor<'_, '_> {
    pub(super) fn call_built_in(
        &mut self,
        call: &Call,
        caller: &Frame,
        lanes: Lanes,
    ) -> Result<()> {
        for lane in lanes::each(lanes) {
            let slots = self.read_slots(&call.arguments, caller, 1 << lane);
            let argument = |place: usize| {
                slots
                    .get(place)
                    .map_or(0, |it| it.value(0..it.data.len().min(8)))
            };
            if matches!(call.callee, Callee::FailAssertion) {
                let condition = self.string(lane, argument(0));
                return Err(self.error(
                    ErrorKind::Assert,
                    lane,
                    &format!("fails the assertion `{condition:.300}`"),
                ));
            }
            if self.progress.printed.len() < MOST_PRINTED_BYTES {
                let format = self.string(lane, argument(0));
                let text = self.format(lane, &format, argument(1));
                self.progress.printed += &text;
            }
            self.write_slots(&call.results, caller, 1 << lane, vec![Bytes::zeros(4)]);
        }
        Ok(())
    }

    fn number(&mut self, lane: usize, address: u64, size: usize) -> u64 {
        let mut bytes = Bytes::default();
        self.read_bytes(
            self.stamp(lane),
            Target::new(Space::Generic, address),
            size,
            &mut bytes,
        );
        self.progress.work += 1;
        bytes.value(0..size)
    }

    fn string(&mut self, lane: usize, address: u64) -> String {
        let bytes = (0..LONGEST_STRING)
            .map(|offset| self.number(lane, address.wrapping_add(offset), 1) as u8);
        String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into_owned()
    }

    /// The values lie one after another at `next`, each aligned to its size.
    fn format(&mut self, lane: usize, mut format: &str, mut next: u64) -> String {
        let mut text = String::new();
        while let Some(start) = format.find('%')
            && let Some(length) =
                format[start + 1..].find(|c: char| !"0123456789.+-# lhzjtL".contains(c))
            && let Some((conversion, rest)) = format[start..].split_at_checked(length + 2)
        {
            text += &format[..start];
            format = rest;
            let kind = conversion.as_bytes()[length + 1];
            if kind == b'%' {
                text.push('%');
                continue;
            }
            let size = if conversion.contains(['l', 'z', 'j', 't']) || !b"diuxXoc".contains(&kind) {
                8
            } else {
                4
            };
            next = next.wrapping_add(size - 1) / size * size;
            let bits = self.number(lane, next, size as usize);
            next = next.wrapping_add(size);
            let value: Box<dyn Printf> = match kind {
                b'd' | b'i' if size == 4 => Box::new(bits as i32),
                b'd' | b'i' => Box::new(bits.cast_signed()),
                b'c' => Box::new(char::from(bits as u8)),
                b's' => Box::new(self.string(lane, bits)),
                b'u' | b'x' | b'X' | b'o' | b'p' => Box::new(bits),
                _ => Box::new(f64::from_bits(bits)),
            };
            // A width of many digits would fill memory with spaces.
            let is_modest = conversion
                .split(|c: char| !c.is_ascii_digit())
                .all(|digits| digits.len() <= 2);
            let formatted = is_modest
                .then(|| vsprintf(&conversion.replace('p', "#x"), &[&*value]).ok())
                .flatten();
            text += formatted.as_deref().unwrap_or(conversion);
        }
        text + format
    }
}
