/* Every kernel, compiled for the instruction set and precision that the including file chose. */
#include "../runtime/backend.h"
#include "map.h"
#include "rows.h"
#include "predict.h"
#include "gradient.h"
#include "moments.h"
#include "gram.h"
#include "cholesky.h"
#include "blend.h"
#include "sweep.h"

#define ADDRESS(name) .name = name##_kernel,
const fa_kernels FA_TABLE = {FA_KERNELS(ADDRESS) FA_TRAINING_KERNELS(ADDRESS)};

#ifdef V_HAS_TARGET
TARGET_END
#endif
