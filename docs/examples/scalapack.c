/* An ordinary ScaLAPACK program: it multiplies two distributed matrices, and checks every element.
 * Usage: mpirun -n RANKS scalapack [SIZE [BLOCK]] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* ScaLAPACK has no header. */
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int cols);
void Cblacs_gridinfo(int context, int *rows, int *cols, int *row, int *col);
void Cblacs_gridexit(int context);
int numroc_(const int *size, const int *block, const int *place, const int *first_place, const int *places);
void pdgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
             const double *alpha, const double *a, const int *a_row, const int *a_col, const int *a_layout,
             const double *b, const int *b_row, const int *b_col, const int *b_layout, const double *beta,
             double *c, const int *c_row, const int *c_col, const int *c_layout);

/* A's rows repeat every 7 and B's columns every 11, so C has only 77 different elements, all whole. */
enum { ROWS = 7, COLS = 11 };

static double a_at(long row, long col)
{
    return (double)((row % ROWS + 1) * (col + 1) % 13 - 6);
}

static double b_at(long row, long col)
{
    return (double)((col % COLS + 2) * (row + 3) % 17 - 8);
}

/* Blocks are dealt in turn to the places along each side of the grid. */
static long global_index(long local, int block, int place, int places)
{
    return (local / block * places + place) * block + local % block;
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    const int n = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 8192;
    const int block = count > 2 ? (int)strtol(arguments[2], NULL, 10) : 256;
    if (n < 1 || block < 1) {
        fputs("the size and the block must be at least 1\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int ranks, grid[2] = {0, 0}, context, my_row, my_col;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, grid);
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, "Row", grid[0], grid[1]);
    Cblacs_gridinfo(context, &grid[0], &grid[1], &my_row, &my_col);

    const int zero = 0, one = 1;
    const int rows = numroc_(&n, &block, &my_row, &zero, &grid[0]),
              cols = numroc_(&n, &block, &my_col, &zero, &grid[1]);
    const int layout[9] = {1, context, n, n, block, block, 0, 0, rows > 0 ? rows : 1};
    const long elements = (long)rows * cols;
    double *a = calloc(3 * (size_t)elements + 1, sizeof *a);
    if (!a) {
        fputs("out of memory\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    double *b = a + elements, *c = b + elements;
    for (long i = 0; i < elements; i++) {
        long row = global_index(i % rows, block, my_row, grid[0]),
             col = global_index(i / rows, block, my_col, grid[1]);
        a[i] = a_at(row, col);
        b[i] = b_at(row, col);
        c[i] = 1;
    }

    const double alpha = 1, beta = 2;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    pdgemm_("N", "N", &n, &n, &n, &alpha, a, &one, &one, layout, b, &one, &one, layout, &beta, c, &one, &one,
            layout);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;

    double sums[ROWS][COLS] = {{0}};
    for (int i = 0; i < ROWS * COLS; i++)
        for (long k = 0; k < n; k++)
            sums[i / COLS][i % COLS] += a_at(i / COLS, k) * b_at(k, i % COLS);
    long wrong = 0;
    for (long i = 0; i < elements; i++) {
        long row = global_index(i % rows, block, my_row, grid[0]),
             col = global_index(i / rows, block, my_col, grid[1]);
        wrong += c[i] != alpha * sums[row % ROWS][col % COLS] + beta;
    }
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (my_row == 0 && my_col == 0)
        printf("pdgemm of size %d on %d x %d ranks is %s: %.3f s, %.1f GFLOP/s\n", n, grid[0], grid[1],
               wrong ? "WRONG" : "right", seconds, 2e-9 * n * n * n / seconds);

    free(a);
    Cblacs_gridexit(context);
    MPI_Finalize();
    return wrong != 0;
}
