/* What every back end asks of the compiler. It comes before all else in a file, and takes the place
 * of per-file flags in the build. */
#pragma once

#define FA_PRAGMA(...) _Pragma(#__VA_ARGS__)

/* Contraction would fuse one copy of a formula and not another, and so change the bits. */
#ifdef __clang__
#pragma clang fp contract(off)
#define TARGET_BEGIN(features)                                                                     \
    FA_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TARGET_END FA_PRAGMA(clang attribute pop)
#else
/* Early scheduling interleaves the long chains of neighbouring vectors, and gains about 15%. */
#pragma GCC optimize("O3", "fp-contract=off", "no-math-errno", "schedule-insns", "sched-pressure")
#define TARGET_BEGIN(features) FA_PRAGMA(GCC target(features))
#define TARGET_END
#endif
