#ifdef __aarch64__
#define FA_BITS 64
#define FA_TABLE fa_neon_f64
#include "../simd/neon.h"
#include "../kernels/kernels.h"
#endif
