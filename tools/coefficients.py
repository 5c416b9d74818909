"""Derive the polynomials of csrc/math and print them as csrc/math/coefficients.h."""

from collections.abc import Callable

import mpmath as mp
import numpy as np

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]


def minimax(
    f: Function, weight: Function, low: mp.mpf, high: mp.mpf, terms: int
) -> tuple[list[mp.mpf], mp.mpf]:
    """Minimise max |weight · (f − polynomial)| by Lawson's reweighted least squares."""
    count = 120
    middle, radius = (low + high) / 2, (high - low) / 2
    nodes = [middle + radius * mp.cos(mp.pi * (i + 0.5) / count) for i in range(count)]
    basis = mp.matrix([[weight(x) * x**j for j in range(terms)] for x in nodes])
    target = mp.matrix([weight(x) * f(x) for x in nodes])
    emphasis = [mp.mpf(1)] * count
    for _ in range(40):
        emphasised = mp.matrix([[emphasis[i] * b for b in basis[i, :]] for i in range(count)]).T
        coefficients = mp.lu_solve(emphasised * basis, emphasised * target)
        errors = [abs(error) for error in basis * coefficients - target]
        emphasis = [old * error / max(errors) for old, error in zip(emphasis, errors, strict=True)]
    return list(coefficients), max(errors)


def literal(value: mp.mpf, bits: int) -> str:
    rounded = float(np.float32(value)) if bits == 32 else float(value)
    mantissa, exponent = rounded.hex().split("p")
    return f"{mantissa.rstrip('0')}p{exponent}{'f' if bits == 32 else ''}"


def print_polynomial(name: str, fit: tuple[list[mp.mpf], mp.mpf], bits: int) -> None:
    coefficients, error = fit
    print(f"/* Relative error before rounding: {float(error):.1e} */")
    print(f"static const real {name}[] = {{")
    print("".join(f"    {literal(c, bits)},\n" for c in coefficients) + "};")


def expm1_tail(reach: mp.mpf, terms: int, relative_to: Function) -> tuple[list[mp.mpf], mp.mpf]:
    return minimax(
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / relative_to(r),
        -reach * 1.01,
        reach * 1.01,
        terms,
    )


def print_powers(bits: int) -> None:
    fraction_bits = 23 if bits == 32 else 52
    print("static const real_bits POWER_FRACTIONS[] = {")
    for j in range(16):
        fraction = int(mp.nint((mp.power(2, mp.mpf(j) / 16) - 1) * 2**fraction_bits))
        print(f"    {fraction - (j << (fraction_bits - 4)):#x},")
    print("};")


def print_precision(
    bits: int, exp_terms: int, near_terms: int, log_terms: int, ln2_bits: int
) -> None:
    high = mp.nint(mp.ln2 * 2**ln2_bits) / 2**ln2_bits
    print(f"#define LOG2_E {literal(1 / mp.ln2, bits)}")
    print(f"#define LN2_HIGH {literal(high, bits)}")
    print(f"#define LN2_LOW ({literal(mp.ln2 - high, bits)})")
    print_polynomial("EXPM1_TAIL", expm1_tail(mp.ln2 / 2, exp_terms, mp.expm1), bits)
    print("#ifdef V_HAS_LOOKUP")
    print_polynomial("NEAR_EXPM1_TAIL", expm1_tail(mp.ln2 / 32, near_terms, mp.exp), bits)
    print_powers(bits)
    print("#endif")
    atanh = minimax(
        lambda q: (2 * mp.atanh(mp.sqrt(q)) / mp.sqrt(q) - 2) / q,
        lambda q: q / 2,
        mp.mpf(0),
        mp.mpf(1.001) / 9,
        log_terms,
    )
    print_polynomial("ATANH_TAIL", atanh, bits)


if __name__ == "__main__":
    print("""/* Written by tools/coefficients.py. Coefficients run from the constant term up.
 *
 *   expm1(r)    = r + r^2 EXPM1_TAIL(r)       for |r| <= ln(2) / 2
 *   expm1(r)    = r + r^2 NEAR_EXPM1_TAIL(r)  for |r| <= ln(2) / 32
 *   2 atanh(s)  = 2 s + s^3 ATANH_TAIL(s^2)   for |s| <= 1 / 3
 *
 * POWER_FRACTIONS[j] is the fraction field of 2^(j/16), less j in that field's top four bits.
 * LN2_HIGH is short enough that its product with any exponent in use is exact without FMA. */
#pragma once
// clang-format off
#if FA_BITS == 32""")
    print_precision(32, exp_terms=5, near_terms=2, log_terms=4, ln2_bits=13)
    print("#else")
    print_precision(64, exp_terms=10, near_terms=5, log_terms=10, ln2_bits=36)
    print("#endif")
