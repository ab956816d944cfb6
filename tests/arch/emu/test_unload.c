/* The shared library, named by the argument, gives back all that it took when it is unloaded. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gemmlet.h"

#define CALL(library, function) ((__typeof__(function) *)dlsym(library, #function))

enum { SIDE = 32, MATRIX_BYTES = SIDE * SIDE * sizeof(float) };

static const char *path;
static atomic_int products;

static void multiply(void *library)
{
    gemmlet_device *device;
    char *memory;
    assert_int_equal(CALL(library, gemmlet_open)("emu", &device), GEMMLET_OK);
    assert_int_equal(CALL(library, gemmlet_alloc)(device, 2 * MATRIX_BYTES, (void **)&memory), GEMMLET_OK);
    gemmlet_args args = {.m = SIDE, .n = SIDE, .k = SIDE};
    args.a = args.b = (gemmlet_input){memory, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
    args.c = (gemmlet_output){memory + MATRIX_BYTES, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
    assert_int_equal(CALL(library, gemmlet_gemm_sized)(device, 1, 1, 0, &args, sizeof args), GEMMLET_OK);
    assert_int_equal(CALL(library, gemmlet_sync)(device, NULL), GEMMLET_OK);
    CALL(library, gemmlet_free)(device, memory);
    CALL(library, gemmlet_close)(device);
    products++;
}

static void load_and_unload(int times)
{
    while (times--) {
        void *library = dlopen(path, RTLD_NOW);
        assert_non_null(library);
        multiply(library);
        assert_int_equal(dlclose(library), 0);
        assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    }
}

static size_t count_entries(const char *name)
{
    size_t count = 0;
    DIR *folder = opendir(name);
    assert_non_null(folder);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static size_t count_mappings(void)
{
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    for (int c; maps && (c = fgetc(maps)) != EOF;)
        count += c == '\n';
    if (maps)
        fclose(maps);
    return count;
}

static void nothing_survives_dlclose(void **state)
{
    (void)state;
    load_and_unload(3);
    size_t mappings = count_mappings(), files = count_entries("/proc/self/fd");
    size_t heap = mallinfo2().uordblks;
    load_and_unload(20);
    assert_in_range(count_mappings(), 1, mappings + 4);
    assert_int_equal(count_entries("/proc/self/fd"), files);
    assert_in_range(mallinfo2().uordblks, 0, heap);
}

static void *multiply_for_ever(void *library)
{
    for (;;)
        multiply(library);
    return NULL;
}

static ssize_t await_products(void *cookie, const char *data, size_t bytes)
{
    (void)cookie, (void)data;
    for (int goal = products + 4; products < goal;)
        usleep(1000);
    return (ssize_t)bytes;
}

static void threads_may_run_on_during_exit(void **state)
{
    (void)state;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        void *library = dlopen(path, RTLD_NOW);
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, multiply_for_ever, library);
        await_products(NULL, NULL, 0);
        /* exit flushes streams after it has run every destructor. */
        fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = await_products}));
        exit(0); /* NOLINT(concurrency-mt-unsafe): that is the point */
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_survives_dlclose),
                                       cmocka_unit_test(threads_may_run_on_during_exit)};
    path = argv[argc - 1];
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
