/* pdgemm of ones, with one very long side, on two columns of ranks. Each prints the width of its panels,
 * and then the width that other routines would get.
 * Usage: mpirun -n RANKS scalapack_tall M N K, where the grid's sides divide all three */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int cols);
void pdgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
             const double *alpha, const double *a, const int *a_row, const int *a_col, const int *a_layout,
             const double *b, const int *b_row, const int *b_col, const int *b_layout, const double *beta,
             double *c, const int *c_row, const int *c_col, const int *c_layout);
__attribute__((visibility("default"))) int pilaenv_(const int *context, const char *precision);

static int width;

int pilaenv_(const int *context, const char *precision)
{
    return width = ((__typeof__(&pilaenv_))dlsym(RTLD_NEXT, "pilaenv_"))(context, precision);
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    int ranks, context, size[3];
    if (count != 4)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    for (int i = 0; i < 3; i++)
        size[i] = (int)strtol(arguments[i + 1], NULL, 10);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int m = size[0], n = size[1], k = size[2], rows = ranks / 2, one = 1;
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, "Row", rows, 2);

    const size_t in_a = (size_t)m * k / ranks, in_b = (size_t)k * n / ranks, in_c = (size_t)m * n / ranks;
    double *a = calloc(in_a + in_b + in_c, sizeof *a);
    if (!a)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    double *b = a + in_a, *c = b + in_b;
    for (size_t i = 0; i < in_a + in_b; i++)
        a[i] = 1;
    pdgemm_("N", "N", &m, &n, &k, &(double){1}, a, &one, &one,
            (int[]){1, context, m, k, 1, 1, 0, 0, m / rows}, b, &one, &one,
            (int[]){1, context, k, n, 1, 1, 0, 0, k / rows}, &(double){0}, c, &one, &one,
            (int[]){1, context, m, n, 1, 1, 0, 0, m / rows});
    size_t wrong = 0;
    for (size_t i = 0; i < in_c; i++)
        wrong += c[i] != k;
    printf("%s with width %d", wrong ? "WRONG" : "right", width);
    printf(", then %d\n", pilaenv_(&context, "D"));
    free(a);
    MPI_Finalize();
    return wrong != 0;
}
