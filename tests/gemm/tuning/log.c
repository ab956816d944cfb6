/* The log of calls, as the tuner reads it back. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "gemm/api/validate.h"
#include "gemm/tuning/log.h"
#include "tests/gemm/tuning/support.h"
#include "tools/check/shape_spec.h"
#include "tools/common/random_at.h"
#include "tools/shapes/list.h"

static struct shape_list list;

/* A process keeps its log for as long as the name stays, so each test has a name of its own. */
static void open_logging(const char *name)
{
    gemmlet_close(device);
    setenv("GEMMLET_LOG", name, 1);
    assert_ok(gemmlet_open("emu:sm_80", &device));
}

static void read_log(const char *path)
{
    shape_list_free(&list);
    assert_ok(shape_list_read(path, &list));
}

/* Logs calls without running them. */
static void pretend(gemmlet_args args, int64_t count, int calls)
{
    struct problem problem;
    if (problem_from_call(device, count, 1, beta_of(&args), &args, false, &problem) != GEMMLET_OK)
        abort();
    while (calls-- > 0)
        log_call(&problem);
}

static void only_products_are_counted(void **state)
{
    (void)state;
    assert_true(multiplies_right(40));
    assert_int_equal(count_files("."), 0);
    open_logging("counted.csv");
    assert_true(multiplies_right(40) && multiplies_right(8) && multiplies_right(40));

    gemmlet_args args = product(40), empty = product(0);
    assert_ok(gemmlet_prepare(device, 1, &args, NULL));
    assert_ok(gemmlet_gemm(device, 1, 0, &empty));
    assert_fails(gemmlet_gemm(device, 1, 0, &args), GEMMLET_ERROR_ARGUMENT, "NULL");
    assert_ok(gemmlet_alloc(device, 4096, &args.c.data));
    assert_ok(gemmlet_gemm(device, 0, 0, &args));
    gemmlet_free(device, args.c.data);
    assert_string_equal(read_text("counted.csv"),
                        "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls\n"
                        "f16,f16,nt,40,24,128,1,128,128,24,,,,,             2\n"
                        "f16,f16,nt,8,24,128,1,128,128,24,,,,,             1\n");
}

static int64_t pick(uint64_t *seed, int64_t choices)
{
    *seed = random_at(*seed, 1);
    return (int64_t)(*seed >> 33) % choices;
}

static gemmlet_input random_matrix(uint64_t *seed, gemmlet_type type, int64_t rows, int64_t columns)
{
    gemmlet_layout layout = pick(seed, 2) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    struct extent extent = extent_of(layout, rows, columns);
    int64_t ld = pick(seed, 2) ? round_up(extent.width, 8) : extent.width + pick(seed, 2);
    int64_t stride = pick(seed, 2) ? round_up(ld * extent.lines, 8) : ld * extent.lines + pick(seed, 2);
    return (gemmlet_input){(void *)(pick(seed, 3) ? 0 : gemmlet_type_size(type)), type, layout, ld, stride};
}

static void assert_same_key(gemmlet_args args, const struct plan_key *expected)
{
    struct plan_key plan_key = outline_of_call(args, expected->count);
    char keys[2][TUNING_KEY_SIZE];
    struct tuning_key key = tuning_key_of(&plan_key);
    tuning_key_format(&key, keys[0]);
    key = tuning_key_of(expected);
    tuning_key_format(&key, keys[1]);
    assert_string_equal(keys[0], keys[1]);
}

static gemmlet_vector maybe_vector(uint64_t *seed, gemmlet_type type)
{
    return pick(seed, 3) ? (gemmlet_vector){0} : (gemmlet_vector){.type = type};
}

static gemmlet_input maybe_matrix(uint64_t *seed, gemmlet_type type, int64_t rows, int64_t columns)
{
    return pick(seed, 3) ? (gemmlet_input){0} : random_matrix(seed, type, rows, columns);
}

static gemmlet_output as_output(gemmlet_input x)
{
    return (gemmlet_output){(void *)x.data, x.type, x.layout, x.ld, x.stride};
}

static void add_random_epilogue(uint64_t *seed, gemmlet_args *args)
{
    gemmlet_type type = args->c.type;
    args->activation = (gemmlet_activation)pick(seed, type == GEMMLET_I32 ? 2 : 5);
    args->bias_m = maybe_vector(seed, type);
    args->bias_n = maybe_vector(seed, type);
    args->addend = maybe_matrix(seed, type, args->m, args->n);
    args->save_z = as_output(maybe_matrix(seed, type, args->m, args->n));
    if (type == GEMMLET_I32)
        return;
    args->scale_m = maybe_vector(seed, GEMMLET_F32);
    args->scale_n = maybe_vector(seed, GEMMLET_F32);
    if (args->activation)
        args->derivative_at = maybe_matrix(seed, type, args->m, args->n);
    if (pick(seed, 2))
        return;
    while (args->b2.layout != args->b.layout)
        args->b2 = random_matrix(seed, args->b.type, args->k, args->n);
    args->scale_n2 = maybe_vector(seed, GEMMLET_F32);
    args->bias_n2 = maybe_vector(seed, type);
}

/* Vectors, column-major results, shared inputs, and odd pointers, lds and strides. */
static gemmlet_args random_call(uint64_t *seed)
{
    static const int64_t sizes[] = {1, 1, 3, 8, 12, 16};
    static const char *const names[] = {"f16", "bf16", "f32",       "tf32",    "split",   "f64",
                                        "i8",  "e4m3", "e5m2xe4m3", "f32xf16", "bf16xf32"};
    struct input_types types;
    assert_ok(input_types_read(names[pick(seed, COUNT_OF(names))], &types));
    gemmlet_args args =
        args_of_types(types, types.input == GEMMLET_F64 || pick(seed, 2) ? usual_output(types) : GEMMLET_F32);
    args.m = sizes[pick(seed, 6)];
    args.n = sizes[pick(seed, 6)];
    args.k = sizes[pick(seed, 6)];
    args.a = random_matrix(seed, args.a.type, args.m, args.k);
    args.b = random_matrix(seed, args.b.type, args.k, args.n);
    args.c = as_output(random_matrix(seed, args.c.type, args.m, args.n));
    args.flags |= pick(seed, 4) ? 0 : GEMMLET_BATCH_INVARIANT;
    if (pick(seed, 2))
        add_random_epilogue(seed, &args);
    int64_t batch = pick(seed, 6);
    args.a.stride *= batch != 0;
    args.b.stride *= batch != 1;
    args.b2.stride *= batch != 1 || pick(seed, 2);
    if (batch >= 4) {
        args.flags |= GEMMLET_POINTER_ARRAYS | (batch == 5 ? GEMMLET_ALIGNED_POINTERS : 0);
        args.a.stride = args.b.stride = args.b2.stride = args.c.stride = 0;
        args.addend.stride = args.save_z.stride = args.derivative_at.stride = 0;
        args.a.data = args.b.data = args.b2.data = args.addend.data = args.derivative_at.data = NULL;
        args.c.data = args.save_z.data = NULL;
    }
    return args;
}

static void a_row_leads_back_to_the_call_s_tuning_key(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        gemmlet_args args = random_call(&seed);
        int64_t count = 1 + pick(&seed, 3);
        char name[32];
        snprintf(name, sizeof name, "key%d.csv", round);
        setenv("GEMMLET_LOG", name, 1);
        assert_ok(log_open(&(bool){false}));
        pretend(args, count, 1);

        read_log(name);
        assert_true(list.count == 1 && list.shapes[0].batch == count);
        struct plan_key expected = outline_of_call(args, count);
        assert_same_key(shape_args(list.shapes), &expected);
        assert_int_equal(shape_args(list.shapes).flags, args.flags & ~(uint32_t)GEMMLET_BATCH_INVARIANT);
        struct check_spec spec = shape_check_spec(list.shapes);
        struct check *check;
        assert_ok(check_create(device, &spec, &check));
        assert_same_key(check_args(check), &expected);
        check_destroy(check);
    }
}

static void *call_often(void *unused)
{
    for (int i = 0; i < 30000; i++)
        pretend(product(2 + i % 3), 1, 1);
    return unused;
}

static void threads_and_handles_share_exact_counts(void **state)
{
    (void)state;
    gemmlet_device *second;
    pthread_t threads[4];
    open_logging("shared.csv");
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_often, NULL), 0);
    assert_ok(gemmlet_open("emu:sm_75", &second));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    gemmlet_close(second);
    read_log("shared.csv");
    assert_int_equal(list.count, 3);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(list.shapes[i].calls, 40000);
}

static bool call_then_end(int killed)
{
    pretend(product(40), 1, 100000);
    pretend(product(41), 1, 200);
    if (killed)
        raise(SIGKILL);
    exit(0); /* with the device still open */
}

/* The last cell of each row, since a shape list would join the rows of one shape. */
static size_t read_counts(const char *path, int64_t *calls, size_t room)
{
    struct file_text file;
    size_t count = 0;
    assert_true(file_read(path, SIZE_MAX, &file));
    strtok(file.data, "\n");
    for (const char *row; count < room && (row = strtok(NULL, "\n"));)
        calls[count++] = strtoll(strrchr(row, ',') + 1, NULL, 10);
    free(file.data);
    return count;
}

static void a_child_has_rows_of_its_own_even_if_killed(void **state)
{
    (void)state;
    open_logging("forked.csv");
    pretend(product(40), 1, 3000);
    assert_int_equal(wait_for(start_child(call_then_end, true)), SIGKILL);
    assert_int_equal(wait_for(start_child(call_then_end, false)), 0);
    pretend(product(40), 1, 1);
    log_flush();
    int64_t calls[6] = {0};
    assert_int_equal(read_counts("forked.csv", calls, COUNT_OF(calls)), 5);
    assert_int_equal(calls[0], 3001);
    assert_in_range(calls[1], 99600, 100000);
    assert_int_equal(calls[2], 200);
    assert_int_equal(calls[3], 100000);
    read_log("forked.csv");
    assert_int_equal(list.count, 2);
    assert_int_equal(list.shapes[0].calls, calls[0] + calls[1] + calls[3]);
}

static bool call_elsewhere(int m)
{
    bool moved = mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0;
    pretend(product(m), 1, 1);
    return moved;
}

static void the_name_takes_the_process_id(void **state)
{
    (void)state;
    open_logging("%d-%p.csv");
    pretend(product(40), 1, 1);
    const pid_t processes[] = {getpid(), start_child(call_elsewhere, 41)};
    assert_int_equal(wait_for(processes[1]), 0);
    for (int i = 0; i < 2; i++) {
        char name[64];
        snprintf(name, sizeof name, "%%d-%d.csv", processes[i]);
        read_log(name);
        assert_true(list.count == 1 && list.shapes[0].m == 40 + i);
    }
}

static bool call_many_sizes(int writer)
{
    for (int i = 0; i < 200; i++)
        pretend(product(2 + 200 * writer + i), 1, 1 + writer);
    return true;
}

static void processes_can_share_one_file(void **state)
{
    (void)state;
    pid_t children[8];
    open_logging("racing.csv");
    for (int i = 0; i < 8; i++)
        children[i] = start_child(call_many_sizes, i);
    for (int i = 0; i < 8; i++)
        assert_int_equal(wait_for(children[i]), 0);
    read_log("racing.csv");
    assert_int_equal(list.count, 1600);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(list.shapes[i].calls, 1 + (list.shapes[i].m - 2) / 200);
}

static void earlier_files_are_never_destroyed(void **state)
{
    (void)state;
    write_text(
        "earlier.csv",
        "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls\nf32,f32,nn,2,2,3,1,3,2,2,,,,,7");
    open_logging("earlier.csv");
    pretend(product(40), 1, 2);
    read_log("earlier.csv");
    assert_true(list.count == 2 && list.shapes[0].calls == 7 && list.shapes[1].calls == 2);

    static const char *const refused[][2] = {{"notes", "GEMMLET_LOG: cannot write"},
                                             {"notes", "is not a log"},
                                             {"shorter", "is not a log"},
                                             {"longer", "is not a log"},
                                             {"pipe", "not a regular file"},
                                             {"missing/calls.csv", "missing/calls.csv"}};
    write_text("notes", HEAD);
    write_text("shorter", "type,out");
    write_text("longer",
               "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls,more\n");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        gemmlet_device *other;
        setenv("GEMMLET_LOG", refused[i][0], 1);
        assert_fails(gemmlet_open("emu", &other), GEMMLET_ERROR_FILE, refused[i][1]);
    }
    assert_string_equal(read_text("notes"), HEAD);
}

static bool call_without_room(int room)
{
    signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room}) == 0 && call_many_sizes(0);
}

static void a_full_disk_or_log_leaves_whole_rows(void **state)
{
    (void)state;
    open_logging("disk.csv");
    assert_int_equal(wait_for(start_child(call_without_room, 1000)), 0);
    read_log("disk.csv");
    assert_in_range(list.count, 10, 20);

    open_logging("full.csv");
    for (int i = 0; i < LOG_MAX_ROWS + 100; i++)
        pretend(product(2 + i), 1, 1);
    pretend(product(2), 1, 1);
    read_log("full.csv");
    assert_true(list.count == LOG_MAX_ROWS && list.shapes[0].calls == 2);
    assert_contains(read_text("full.csv"), "1\n# The log is full");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_products_are_counted),
        TEST(a_row_leads_back_to_the_call_s_tuning_key),
        TEST(threads_and_handles_share_exact_counts),
        TEST(a_child_has_rows_of_its_own_even_if_killed),
        TEST(the_name_takes_the_process_id),
        TEST(processes_can_share_one_file),
        TEST(earlier_files_are_never_destroyed),
        TEST(a_full_disk_or_log_leaves_whole_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
