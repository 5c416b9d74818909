/* Compiled once for each FA_BITS and linked before the library, where it takes the place of the one
 * back end that every CPU may choose. */
#if FA_BITS == 32
#define FA_TABLE fa_portable_f32
#else
#define FA_TABLE fa_portable_f64
#endif
#include "simd/avx512.h"
#include "kernels/kernels.h"
