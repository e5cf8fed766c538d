//! Arithmetic without rounding, so that an amount is rounded just once.

use std::iter::Sum;
use std::ops::{Add, Mul};

use num_rational::BigRational;
use rust_decimal::Decimal;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exact(BigRational);

impl Exact {
    /// Zero, if `whole` is.
    pub fn ratio(part: u128, whole: u128) -> Self {
        if whole == 0 { Self::default() } else { Self(BigRational::new(part.into(), whole.into())) }
    }

    /// Half up, and saturating at the 28 digits of a [`Decimal`].
    pub fn round(&self, places: u32) -> Decimal {
        let scaled = &self.0 * Self::ratio(10u128.pow(places), 1).0;
        let digits = i128::try_from(scaled.round().to_integer()).unwrap_or(i128::MAX);
        Decimal::try_from_i128_with_scale(digits, places).unwrap_or(Decimal::MAX)
    }

    pub fn floor(&self) -> u128 {
        u128::try_from(self.0.to_integer()).unwrap_or(u128::MAX)
    }
}

impl From<Decimal> for Exact {
    fn from(decimal: Decimal) -> Self {
        Self(BigRational::new(decimal.mantissa().into(), 10u128.pow(decimal.scale()).into()))
    }
}

impl Add for Exact {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl<T: Into<Self>> Mul<T> for Exact {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        Self(self.0 * other.into().0)
    }
}

impl Sum for Exact {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}
