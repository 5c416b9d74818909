/* Checks one back end of the plain C library against long double, with no Python, so that it also
 * runs under emulators and sanitizers. The argument is the back end that must be in use. */
#include "products.h"
#include <pthread.h>

static fa_rows_args shared_softmax;

static void *call_while_resizing(void *unused) {
    fa_rows_args args = shared_softmax;
    size_t bytes = (size_t)(args.x.rows * args.x.row_stride);
    args.out.data = malloc(bytes);
    bool same = true;
    EACH (turn, 30) {
        fa_set_num_threads(1 + (int)turn % 4);
        same &= !fa_rows(&args) && !memcmp(args.out.data, shared_softmax.out.data, bytes);
    }
    CHECK(same, "the threads changed the result");
    free(args.out.data);
    return unused;
}

static void check_threads(ptrdiff_t rows, ptrdiff_t cols) {
    shared_softmax = (fa_rows_args){.x = random_matrix(FA_F32, rows, cols, -9, 9),
                                    .out = matrix(FA_F32, rows, cols, false)};
    fa_set_num_threads(1);
    fa_rows(&shared_softmax);
    pthread_t callers[3];
    EACH (i, COUNT(callers)) pthread_create(&callers[i], NULL, call_while_resizing, NULL);
    EACH (i, COUNT(callers)) pthread_join(callers[i], NULL);
    release_all();
}

int main(int count, char **arguments) {
    static const ptrdiff_t lengths[] = {1, 2, 3, 5, 8, 15, 16, 17, 33, 53, 64, 67, 129, 300};
    static const ptrdiff_t shapes[][3] = {
        {1, 1, 2},     {3, 5, 3},    {70, 4, 3},     {130, 17, 7},   {1, 100, 10},
        {37, 100, 10}, {300, 64, 2}, {50, 33, 16},   {41, 70, 77},   {100, 3, 200},
        {2500, 9, 5},  {9, 4200, 3}, {20, 530, 260}, {51, 259, 131},
    };
    CHECK(count == 2 && fa_backend() && !strcmp(fa_backend(), arguments[1]),
          "the wrong back end is in use");
    fa_set_num_threads(3);
    for (fa_type type = FA_F32; type <= FA_F64; type++) {
        EACH (i, COUNT(lengths)) {
            check_elementwise(type, lengths[i]);
            check_rows(type, 1, lengths[i]);
            check_rows(type, 37, lengths[i]);
        }
        check_elementwise(type, 30011);
        check_rows(type, 1, 20001);
        check_rows(type, 9, 8200);
        check_rows(type, 3001, 10);
        EACH (i, COUNT(shapes)) check_products(type, shapes[i][0], shapes[i][1], shapes[i][2]);
        EACH (i, COUNT(shapes)) check_two_classes(type, shapes[i][0], shapes[i][1]);
        check_least_squares(type, 50, 3);
        check_least_squares(type, 900, 110);
    }
    check_half_precision();
    check_sweeps(40, 30, 3);
    check_sweeps(60, 20, 21);
    check_threads(400, 100);
    check_threads(1, 50000);
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
