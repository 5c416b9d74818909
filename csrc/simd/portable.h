/* No intrinsics: the compiler's generic vectors, on whatever every CPU of the target has. */
#include "compiler.h"
#define V_BYTES 16
#define V_REGISTERS 16
#include "types.h"

INLINE vec v_fma(vec a, vec b, vec c) { return a * b + c; }

INLINE void v_exchange(vec *a, vec *b, int lanes) {
    vec x = *a, y = *b;
#if FA_BITS == 32
    *a = lanes == 2 ? (vec){x[0], x[1], y[0], y[1]} : (vec){x[0], y[0], x[2], y[2]};
    *b = lanes == 2 ? (vec){x[2], x[3], y[2], y[3]} : (vec){x[1], y[1], x[3], y[3]};
#else
    (void)lanes;
    *a = (vec){x[0], y[0]};
    *b = (vec){x[1], y[1]};
#endif
}

#include "vector.h"
