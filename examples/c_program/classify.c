/* Classifies two points with the plain C library. From the repository's root:
 *
 *     make -C csrc -j
 *     cc -Icsrc examples/c_program/classify.c build/c/libfastact.a -pthread -lm -o classify */
#include <fastact.h>
#include <stdio.h>

int main(void) {
    enum { ROWS = 2, FEATURES = 2, CLASSES = 3 };
    const float theta[CLASSES][FEATURES + 1] = {{2, 0, 0}, {0, 2, 0}, {-2, -2, 1}};
    const float points[ROWS][FEATURES] = {{0, 3}, {-1, -1}};
    float p[ROWS][CLASSES];

    fa_weights *weights;
    fa_pack_args pack = {.precision = FA_F32,
                         .theta = fa_matrix(theta, FA_F32, CLASSES, FEATURES + 1),
                         .packed = &weights};
    if (fa_pack(&pack)) return 1;
    fa_predict_args predict = {.precision = FA_F32,
                               .weights = weights,
                               .x = {.values = fa_matrix(points, FA_F32, ROWS, FEATURES)},
                               .unit = FA_UNIT_SOFTMAX,
                               .result = FA_PROBABILITIES,
                               .require_finite = 1,
                               .out = fa_matrix(p, FA_F32, ROWS, CLASSES)};
    fa_status status = fa_predict(&predict);
    fa_free(weights);
    if (status) return 1;

    for (int i = 0; i < ROWS; i++)
        printf("%s: %.4f %.4f %.4f\n", fa_backend(), p[i][0], p[i][1], p[i][2]);
    return p[0][1] > 0.99f && p[1][2] > 0.99f ? 0 : 1;
}
