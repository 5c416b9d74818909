#ifdef __aarch64__
#define FA_BITS 32
#define FA_TABLE fa_neon_f32
#include "../simd/neon.h"
#include "../kernels/kernels.h"
#endif
