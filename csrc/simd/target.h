/* Compiles the rest of a file for one instruction set, so that the build needs no per-file flags. */
#pragma once

#define FA_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __clang__
#define TARGET_BEGIN(features)                                                                     \
    FA_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TARGET_END FA_PRAGMA(clang attribute pop)
#else
#define TARGET_BEGIN(features) FA_PRAGMA(GCC target(features))
#define TARGET_END
#endif
