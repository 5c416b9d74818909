#ifdef __x86_64__
#define FA_BITS 64
#define FA_TABLE fa_avx2_f64
#include "../simd/avx2.h"
#include "../kernels/kernels.h"
#endif
