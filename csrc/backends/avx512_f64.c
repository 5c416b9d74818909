#ifdef __x86_64__
#define FA_BITS 64
#define FA_TABLE fa_avx512_f64
#include "../simd/avx512.h"
#include "../kernels/kernels.h"
#endif
