#define FA_BITS 32
#define FA_TABLE fa_portable_f32
#include "../simd/portable.h"
#include "../kernels/kernels.h"
