//! Float formats narrower than `f32`, converted from `f64` with a single rounding. The `half` crate rounds twice on
//! some processors.

/// A binary float format of at most 16 bits.
#[derive(Clone, Copy)]
pub(crate) struct Minifloat {
    total_bits: u32,
    mantissa_bits: u32,
    /// Whether a finite value that overflows is clamped to the maximum finite value instead of becoming infinity.
    saturates: bool,
    has_infinity: bool,
}

pub(crate) const F16: Minifloat = Minifloat { total_bits: 16, mantissa_bits: 10, saturates: false, has_infinity: true };
pub(crate) const BF16: Minifloat = Minifloat { total_bits: 16, mantissa_bits: 7, saturates: false, has_infinity: true };
pub(crate) const E4M3: Minifloat = Minifloat { total_bits: 8, mantissa_bits: 3, saturates: true, has_infinity: false };
pub(crate) const E5M2: Minifloat = Minifloat { total_bits: 8, mantissa_bits: 2, saturates: true, has_infinity: true };

impl Minifloat {
    const fn sign_mask(self) -> u32 {
        1 << (self.total_bits - 1)
    }

    const fn min_exponent(self) -> i32 {
        2 - (1 << (self.total_bits - self.mantissa_bits - 2))
    }

    const fn max_finite_bits(self) -> u32 {
        self.sign_mask() - 1 - if self.has_infinity { 1 << self.mantissa_bits } else { 1 }
    }

    pub(crate) fn encode(self, value: f64) -> u16 {
        let overflow_bits =
            self.max_finite_bits() + u32::from(self.has_infinity && (value.is_infinite() || !self.saturates));
        let exponent = (((value.to_bits() >> 52) & 0x7ff) as i32 - 1023).clamp(self.min_exponent(), 256);
        let significand = (value.abs() * 2_f64.powi(self.mantissa_bits as i32 - exponent)).round_ties_even() as u32;
        let magnitude = significand.saturating_add(((exponent - self.min_exponent()) as u32) << self.mantissa_bits);
        let magnitude = if value.is_nan() { self.sign_mask() - 1 } else { magnitude.min(overflow_bits) };
        (magnitude | if value.is_sign_negative() { self.sign_mask() } else { 0 }) as u16
    }

    /// Whether the magnitude of `value` exceeds the maximum finite value, and `encode` clamps it to that value.
    pub(crate) fn saturates_at(self, value: f64) -> bool {
        self.saturates
            && value.abs() > self.decode(self.max_finite_bits() as u16)
            && !(value.is_infinite() && self.has_infinity)
    }

    pub(crate) fn decode(self, bits: u16) -> f64 {
        let magnitude = u32::from(bits) & (self.sign_mask() - 1);
        let exponent_offset = (magnitude >> self.mantissa_bits).saturating_sub(1);
        let value = match magnitude.saturating_sub(self.max_finite_bits()) {
            0 => {
                let significand = f64::from(magnitude - (exponent_offset << self.mantissa_bits));
                significand * 2_f64.powi(self.min_exponent() + exponent_offset as i32 - self.mantissa_bits as i32)
            }
            1 if self.has_infinity => f64::INFINITY,
            _ => f64::NAN,
        };
        if u32::from(bits) & self.sign_mask() == 0 { value } else { -value }
    }
}
