#define FA_BITS 64
#define FA_TABLE fa_portable_f64
#include "../simd/portable.h"
#include "../kernels/kernels.h"
