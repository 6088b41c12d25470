//! Lists of integers as short text, which `assets/model.js` reads.
//!
//! A number's sign goes to its lowest bit. It is then written five bits to a digit, lowest first,
//! and the sixth bit of a digit says that another follows.

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const BASE: u64 = 32;

#[derive(Default)]
pub struct Numbers(pub String);

impl Numbers {
    pub fn push(&mut self, number: usize) {
        self.push_signed(number as i64);
    }

    /// Writes `number` as its distance from `previous`, which it then replaces.
    pub fn push_after(&mut self, previous: &mut usize, number: usize) {
        self.push_signed(number as i64 - std::mem::replace(previous, number) as i64);
    }

    fn push_signed(&mut self, number: i64) {
        let mut rest = 2 * number.unsigned_abs() - u64::from(number < 0);
        while rest >= BASE {
            self.0.push(DIGITS[(BASE + rest % BASE) as usize].into());
            rest /= BASE;
        }
        self.0.push(DIGITS[rest as usize].into());
    }
}
