//! The narrow form of a row: 32 coefficients of 16 bits, combined with SIMD where the CPU has it.
//!
//! Every path gives the same result and reports overflow in the same cases, so the choice never shows.
//! The idea is from Pitchanathan et al., "FPL: fast Presburger arithmetic through transprecision" (2021).

pub(super) const WIDTH: usize = 32;
/// One below the saturation value, so that a saturated lane is recognizable and negation is safe.
const LIMIT: i64 = i16::MAX as i64 - 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Lanes {
    /// One bit for each lane that is not zero.
    pub mask: u32,
    pub values: [i16; WIDTH],
}

#[inline]
pub(super) fn narrow(value: i64) -> Option<i16> {
    (-LIMIT..=LIMIT).contains(&value).then_some(value as i16)
}

impl Lanes {
    pub const ZERO: Lanes = Lanes { mask: 0, values: [0; WIDTH] };

    #[inline]
    pub fn set(&mut self, lane: usize, value: i16) {
        self.values[lane] = value;
        self.mask = self.mask & !(1 << lane) | u32::from(value != 0) << lane;
    }

    #[inline]
    pub fn negated(&self) -> Lanes {
        Lanes { mask: self.mask, values: self.values.map(i16::wrapping_neg) }
    }

    /// Replaces `self` by `a * self + b * other`, or returns false and changes nothing on overflow.
    #[inline]
    pub fn combine(&mut self, a: i16, b: i16, other: &Lanes) -> bool {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has AVX2, which is all that the function requires.
            return unsafe { self.combine_avx2(a, b, other) };
        }
        self.combine_portable(a, b, other)
    }

    fn combine_portable(&mut self, a: i16, b: i16, other: &Lanes) -> bool {
        let mut result = Lanes::ZERO;
        let mut largest = 0;
        for lane in 0..WIDTH {
            let value = i32::from(a) * i32::from(self.values[lane]) + i32::from(b) * i32::from(other.values[lane]);
            largest = largest.max(value.abs());
            result.values[lane] = value as i16;
            result.mask |= u32::from(value != 0) << lane;
        }
        let fits = i64::from(largest) <= LIMIT;
        if fits {
            *self = result;
        }
        fits
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn combine_avx2(&mut self, a: i16, b: i16, other: &Lanes) -> bool {
        use std::arch::x86_64::*;
        use std::mem::transmute;
        // SAFETY: both types are 64 bytes of plain integers.
        let [x, y] = unsafe { transmute::<[[i16; WIDTH]; 2], [[__m256i; 2]; 2]>([self.values, other.values]) };
        let factors = _mm256_set1_epi32(i32::from(b) << 16 | i32::from(a as u16));
        let half = |x, y| {
            let low = _mm256_madd_epi16(_mm256_unpacklo_epi16(x, y), factors);
            let high = _mm256_madd_epi16(_mm256_unpackhi_epi16(x, y), factors);
            _mm256_packs_epi32(low, high)
        };
        let (first, second) = (half(x[0], y[0]), half(x[1], y[1]));
        let largest = _mm256_max_epu16(_mm256_abs_epi16(first), _mm256_abs_epi16(second));
        let excess = _mm256_subs_epu16(largest, _mm256_set1_epi16(LIMIT as i16));
        if _mm256_testz_si256(excess, excess) == 0 {
            return false;
        }
        let bytes = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi16(first, second));
        self.mask = !(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())) as u32);
        // SAFETY: as above.
        self.values = unsafe { transmute::<[__m256i; 2], [i16; WIDTH]>([first, second]) };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_agrees() {
        for (lane, a, b, value) in
            [(0, 3, -2, 7), (9, 2, 0, 16383), (17, 2, 1, 10923), (31, -1, -1, 16384), (20, 1, -1, 5)]
        {
            let mut x = Lanes::ZERO;
            x.set(lane, value);
            x.set(12, -4);
            let (mut chosen, mut portable) = (x, x);
            assert_eq!(chosen.combine(a, b, &x), portable.combine_portable(a, b, &x));
            assert!(chosen == portable);
        }
    }
}
