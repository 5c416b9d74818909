#ifdef __x86_64__
#define FA_BITS 32
#define FA_TABLE fa_avx2_f32
#include "../simd/avx2.h"
#include "../kernels/kernels.h"
#endif
