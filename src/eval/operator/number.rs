//! Exact arithmetic.

use std::cmp::Ordering;

use dashu::base::BitTest;
use dashu::rational::RBig;

use super::{Applied, Trouble, WRONG_KIND};
use crate::model::{BinaryOp, Builtin, Division, Value};

/// The most bits in the numerator or denominator of a number.
const MAX_BITS: usize = 1 << 20;

const BY_ZERO: Trouble = Trouble::Undefined("division by zero");

fn exact(value: &Value) -> Result<RBig, Trouble> {
    value.as_number().ok_or(WRONG_KIND)
}

fn bits(number: &RBig) -> usize {
    number.numerator().bit_len().max(number.denominator().bit_len())
}

#[inline]
pub fn compare(left: &Value, right: &Value) -> Result<Ordering, Trouble> {
    match (left, right) {
        (Value::Int(_) | Value::Big(_), Value::Int(_) | Value::Big(_)) => Ok(left.cmp(right)),
        _ => Err(WRONG_KIND),
    }
}

pub fn floor(value: &Value) -> Applied {
    Ok(Value::integer(exact(value)?.floor()))
}

#[inline]
pub fn arithmetic(op: BinaryOp, left: &Value, right: &Value) -> Applied {
    if let (Value::Int(a), Value::Int(b)) = (left, right)
        && let Some(result) = small(op, *a, *b)
    {
        return Ok(Value::Int(result));
    }
    let result = large(op, exact(left)?, exact(right)?)?;
    if bits(&result) > MAX_BITS { Err(Trouble::TooLarge) } else { Ok(Value::number(result)) }
}

/// The common cases. Whatever this passes over, `large` decides.
#[inline]
fn small(op: BinaryOp, a: i64, b: i64) -> Option<i64> {
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Subtract => a.checked_sub(b),
        BinaryOp::Multiply => a.checked_mul(b),
        BinaryOp::Divide(Division::Truncated) => a.checked_div(b),
        BinaryOp::Divide(Division::Exact) => (a.checked_rem(b)? == 0).then(|| a / b),
        BinaryOp::Divide(_) if a >= 0 && b > 0 => Some(a % b),
        BinaryOp::Power | BinaryOp::NaturalPower => a.checked_pow(b.try_into().ok()?),
        _ => None,
    }
}

fn large(op: BinaryOp, a: RBig, b: RBig) -> Result<RBig, Trouble> {
    match op {
        BinaryOp::Add => Ok(a + b),
        BinaryOp::Subtract => Ok(a - b),
        BinaryOp::Multiply => Ok(a * b),
        BinaryOp::Divide(division) => divide(division, a, b),
        BinaryOp::NaturalPower if b < RBig::ZERO => {
            Err(Trouble::Undefined("the exponent is negative"))
        }
        _ => power(a, b),
    }
}

fn divide(division: Division, a: RBig, b: RBig) -> Result<RBig, Trouble> {
    if b.is_zero() {
        return Err(BY_ZERO);
    }
    let quotient = &a / &b;
    match division {
        Division::Exact => Ok(quotient),
        _ if !a.is_int() || !b.is_int() => {
            Err(Trouble::Undefined("both operands must be integers"))
        }
        Division::Truncated => Ok(quotient.trunc().into()),
        Division::Remainder => Ok(a - b * quotient.trunc()),
        Division::NaturalModulo if a < RBig::ZERO || b < RBig::ZERO => {
            Err(Trouble::Undefined("`mod` is not defined for negative numbers"))
        }
        Division::Modulo | Division::NaturalModulo => Ok(a - b * quotient.floor()),
    }
}

fn power(base: RBig, exponent: RBig) -> Result<RBig, Trouble> {
    if !exponent.is_int() {
        return from_float(base.to_f64().value().powf(exponent.to_f64().value()));
    }
    if exponent < RBig::ZERO {
        return divide(Division::Exact, RBig::ONE, power(base, -exponent)?);
    }
    // Powers of 0, 1 and -1 stay small however large the exponent is.
    let is_unit = base.is_int() && base.numerator().bit_len() <= 1 && base >= RBig::NEG_ONE;
    let times = match usize::try_from(exponent.numerator()) {
        _ if is_unit && !exponent.is_zero() => 2 + usize::from(exponent.numerator().bit(0)),
        Ok(times) if (bits(&base).max(2) - 1).saturating_mul(times) <= MAX_BITS => times,
        _ => return Err(Trouble::TooLarge),
    };
    Ok(RBig::from_parts(base.numerator().pow(times), base.denominator().pow(times)))
}

/// MATH's functions, to double precision.
pub fn irrational(function: Builtin, argument: &Value) -> Applied {
    let x = exact(argument)?.to_f64().value();
    let result = match function {
        Builtin::Sin => x.sin(),
        Builtin::Cos => x.cos(),
        Builtin::Tan => x.tan(),
        Builtin::Asin => x.asin(),
        Builtin::Acos => x.acos(),
        Builtin::Atan => x.atan(),
        Builtin::Sqrt => x.sqrt(),
        Builtin::Exp => x.exp(),
        Builtin::Ln => x.ln(),
        Builtin::Log10 => x.log10(),
        _ => return Err(WRONG_KIND),
    };
    from_float(result).map(Value::number)
}

/// The shortest decimal that rounds to the float, so that the root of 0.01 is exactly 0.1.
fn from_float(float: f64) -> Result<RBig, Trouble> {
    parse_decimal(&float.to_string()).ok_or(Trouble::Undefined("the result is not a real number"))
}

pub fn parse_decimal(text: &str) -> Option<RBig> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{fraction}/1{}", "0".repeat(fraction.len())).parse().ok()
}
