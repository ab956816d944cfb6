/* The log beside a program, a user and a system that do as they like with its descriptor and its file. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "gemm/api/validate.h"
#include "gemm/tuning/log.h"
#include "tests/gemm/tuning/support.h"

#define HEADER "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls\n"
/* `calls` has three characters. */
#define ROW(m, calls) "f16,f16,nt," #m ",24,128,1,128,128,24,,,,,           " calls "\n"

enum { DESCRIPTORS = 64 };

/* A process keeps its log for as long as the name stays, so each use has a name of its own. */
static char name[32];

static void name_log(void)
{
    static int logs;
    snprintf(name, sizeof name, "log%d.csv", logs++);
    setenv("GEMMLET_LOG", name, 1);
}

static bool opens(void)
{
    gemmlet_device *other = NULL;
    gemmlet_status status = gemmlet_open("emu:sm_80", &other);
    gemmlet_close(other);
    return status == GEMMLET_OK;
}

static void start_log(void)
{
    name_log();
    assert_true(opens());
}

static void call(int64_t m, int calls)
{
    gemmlet_args args = product(m);
    struct problem problem;
    if (problem_from_call(device, 1, 1, 0, &args, false, &problem) != GEMMLET_OK)
        abort();
    while (calls-- > 0)
        log_call(&problem);
}

static size_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (size_t)status.st_size;
}

static void assert_holds(const char *path, const char *text)
{
    assert_string_equal(read_text(path), text);
    assert_int_equal(size_of(path), strlen(text));
}

/* ---- The descriptor ---- */

enum takeover { CLOSES, DUPLICATES, OPENS_THE_LOG, TAKEOVERS };

static bool take_descriptors(int how)
{
    call(40, 2);
    for (int i = 3; how != DUPLICATES && i < DESCRIPTORS; i++)
        close(i);
    int own = how == OPENS_THE_LOG ? open(name, O_RDWR | O_APPEND) : open("own", O_RDWR | O_CREAT, 0600);
    if (own < 0)
        return false;
    for (int i = 3; i < DESCRIPTORS; i++)
        dup2(own, i);
    call(40, 3);
    call(41, 1);
    setenv("GEMMLET_LOG", "next.csv", 1);
    bool intact = opens();
    for (int i = 3; i < DESCRIPTORS; i++)
        intact &= lseek(i, 0, SEEK_CUR) == 0;
    return intact;
}

static void the_program_may_take_any_descriptor(void **state)
{
    (void)state;
    for (int how = 0; how < TAKEOVERS; how++) {
        start_log();
        assert_int_equal(wait_for(start_child(take_descriptors, how)), 0);
        assert_holds("own", "");
        assert_holds(name, HEADER ROW(40, "  5") ROW(41, "  1"));
    }
}

static bool print_to_closed_streams(int streams)
{
    for (int i = 0; i < streams; i++)
        close(i);
    call(40, 1);
    bool closed = true;
    for (int i = 0; i < streams; i++)
        closed &= write(i, "text", 4) < 0;
    return closed;
}

static void closed_standard_streams_stay_closed(void **state)
{
    (void)state;
    start_log();
    assert_int_equal(wait_for(start_child(print_to_closed_streams, 3)), 0);
    assert_holds(name, HEADER ROW(40, "  1"));
}

/* ---- The file ---- */

static void calls_after_an_edit_get_new_rows(void **state)
{
    (void)state;
#define LATER ROW(41, "  3") ROW(40, "  1")
#define NOTE \
    "# A note that is long enough to lie where the counts of both of the rows were, and beyond them too.\n"
    static const char *const edits[][2] = {
        {"", HEADER LATER},
        {"\n", HEADER LATER},
        {HEADER, HEADER LATER},
        {HEADER ROW(41, "  2"), HEADER ROW(41, "  2") LATER},
        {HEADER NOTE NOTE, HEADER NOTE NOTE LATER},
        {HEADER ROW(42, "  2") ROW(41, "777"), HEADER ROW(42, "  2") ROW(41, "777") LATER},
        {HEADER ROW(40, "  2") ROW(41, "  2") "# kept", HEADER ROW(40, "  3") ROW(41, "  5") "# kept"}};
    for (size_t i = 0; i < 2 * COUNT_OF(edits); i++) {
        start_log();
        call(40, 2);
        call(41, 2);
        write_text(i % 2 ? "draft" : name, edits[i / 2][0]);
        assert_true(i % 2 == 0 || rename("draft", name) == 0);
        call(41, 3);
        call(40, 1);
        assert_true(opens());
        assert_holds(name, edits[i / 2][1]);
    }
}

static void an_edit_to_a_long_log_s_top_loses_no_call(void **state)
{
    (void)state;
#define ROWS ROW(42, "  2") ROW(43, "  2") ROW(44, "  2") NOTE NOTE NOTE NOTE
    static const char *const edits[][2] = {
        {"\xef\xbb\xbf" HEADER ROWS, ""}, {NOTE "\n" HEADER ROWS, ""}, {ROWS, HEADER}};
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        char text[1024];
        start_log();
        call(40, 2);
        write_text(name, edits[i][0]);
        call(40, 3);
        snprintf(text, sizeof text, "%s%s" ROW(40, "  3"), edits[i][1], edits[i][0]);
        assert_holds(name, text + strlen(edits[i][1]));
        assert_true(opens());
        assert_holds(name, text);
    }
}

static void a_rotated_or_deleted_log_starts_afresh(void **state)
{
    (void)state;
    start_log();
    call(40, 2);
    assert_int_equal(rename(name, "rotated"), 0);
    call(40, 3);
    assert_holds("rotated", HEADER ROW(40, "  2"));
    assert_holds(name, HEADER ROW(40, "  3"));
    assert_true(unlink(name) == 0 && mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    call(40, 4);
    assert_int_equal(chdir(".."), 0);
    assert_holds(name, HEADER ROW(40, "  4"));
}

static void what_takes_the_log_s_place_is_left_alone(void **state)
{
    (void)state;
    start_log();
    call(40, 2);
    write_text(name, NOTE NOTE);
    call(40, 3);
    assert_false(opens());
    assert_holds(name, NOTE NOTE);
    assert_true(unlink(name) == 0 && mkfifo(name, 0600) == 0);
    int reader = open(name, O_RDONLY | O_NONBLOCK);
    call(40, 4);
    assert_false(opens());
    assert_int_equal(read(reader, &(char){0}, 1), 0);
    assert_true(close(reader) == 0 && unlink(name) == 0 && opens());
    assert_holds(name, HEADER ROW(40, "  7"));
}

static void *empty_often(void *done)
{
    for (int i = 0; i < 20; i++) {
        usleep(20);
        (void)!truncate(name, 0);
    }
    atomic_store((atomic_bool *)done, true);
    return NULL;
}

static void emptying_may_race_with_writing(void **state)
{
    (void)state;
    start_log();
    for (int round = 0; round < 200; round++) {
        pthread_t thread;
        atomic_bool done = false;
        assert_int_equal(pthread_create(&thread, NULL, empty_often, &done), 0);
        for (int i = 0; !atomic_load(&done); i++)
            call(2 + i % 50, 2);
        pthread_join(thread, NULL);
        const char *text = read_text(name);
        assert_int_equal(strlen(text), size_of(name));
        assert_true(!*text || strncmp(text, HEADER, strlen(HEADER)) == 0);
    }
}

/* Each ~ stands for a run of zero bytes. */
static size_t write_with_gaps(const char *text)
{
    char bytes[2048] = "";
    size_t used = 0;
    for (; *text; text++) {
        bytes[used] = (char)(*text == '~' ? 0 : *text);
        used += *text == '~' ? 120 : 1;
    }
    write_bytes(name, bytes, used);
    return used;
}

static void a_log_with_gaps_or_no_header_is_mended(void **state)
{
    (void)state;
#define GAP "~           300"
    static const char *const logs[][2] = {
        {GAP GAP, HEADER},
        {GAP "\n" ROW(41, "  2"), HEADER ROW(41, "  2")},
        {HEADER NOTE GAP GAP "\n" ROW(41, "  2"), HEADER NOTE "\n" ROW(41, "  2")},
        {NOTE ROW(41, "  2"), HEADER NOTE ROW(41, "  2")}};
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        name_log();
        write_with_gaps(logs[i][0]);
        assert_true(opens());
        assert_holds(name, logs[i][1]);
    }
    static const char *const others[] = {"~", "~data", GAP "~", GAP "\ndata\n", NOTE, "1,2,3\n"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        name_log();
        size_t bytes = write_with_gaps(others[i]);
        assert_false(opens());
        assert_int_equal(size_of(name), bytes);
    }
}

/* ---- Limits and locks ---- */

static bool call_under_a_size_limit(int room)
{
    struct rlimit usual;
    sigset_t blocked;
    call(40, 99);
    if (getrlimit(RLIMIT_FSIZE, &usual) != 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}) != 0)
        return false;
    errno = EDOM;
    call(40, 1);
    call(41, 2);
    log_flush();
    bool untouched = errno == EDOM && sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 &&
                     !sigismember(&blocked, SIGXFSZ) && signal(SIGXFSZ, SIG_DFL) == SIG_DFL;
    /* The kernel cache writes in this way. */
    bool refused = !file_publish(AT_FDCWD, "large", 0600, NOTE NOTE, strlen(NOTE NOTE)) && errno == EFBIG;
    return untouched && refused;
}

static void a_size_limit_stops_only_the_log(void **state)
{
    (void)state;
    const int whole = (int)strlen(HEADER ROW(40, " 99")), rooms[] = {0, whole - 2, whole, whole + 20};
    for (size_t i = 0; i < COUNT_OF(rooms); i++) {
        start_log();
        assert_int_equal(wait_for(start_child(call_under_a_size_limit, rooms[i])), 0);
        assert_holds(name, rooms[i] < whole ? HEADER ROW(40, " 99") : HEADER ROW(40, "100"));
    }
}

static bool open_before_there_is_room(int room)
{
    struct rlimit usual;
    if (getrlimit(RLIMIT_FSIZE, &usual) != 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}) != 0 || !opens())
        return false;
    call(40, 3);
    return setrlimit(RLIMIT_FSIZE, &usual) == 0 && opens();
}

static void a_program_starts_with_no_room_for_its_log(void **state)
{
    (void)state;
    for (int room = 0; room <= 20; room += 20) {
        name_log();
        assert_int_equal(wait_for(start_child(open_before_there_is_room, room)), 0);
        assert_holds(name, HEADER ROW(40, "  3"));
    }
}

static bool call_in_time(int seconds)
{
    alarm(seconds);
    bool opened = opens();
    for (int i = 0; i < 1000; i++)
        call(1000 + i, 2);
    return opened;
}

static void another_s_lock_does_not_stop_the_log(void **state)
{
    (void)state;
    name_log();
    int holder = open(name, O_RDWR | O_CREAT, 0600);
    assert_int_equal(flock(holder, LOCK_EX), 0);
    assert_int_equal(wait_for(start_child(call_in_time, 10)), 0);
    close(holder);
    assert_int_equal(size_of(name), strlen(HEADER) + 1000 * strlen(ROW(1000, "  2")));
    assert_contains(read_text(name), ROW(1999, "  2"));
}

static void *call_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    call(40, 2);
    return unused;
}

static bool call_after_a_cancelled_thread(int seconds)
{
    pthread_t thread;
    alarm(seconds);
    if (pthread_create(&thread, NULL, call_while_cancelled, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return false;
    call(40, 1);
    return true;
}

static void a_cancelled_thread_leaves_the_log_free(void **state)
{
    (void)state;
    start_log();
    assert_int_equal(wait_for(start_child(call_after_a_cancelled_thread, 10)), 0);
    assert_holds(name, HEADER ROW(40, "  3"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_program_may_take_any_descriptor),       TEST(closed_standard_streams_stay_closed),
        TEST(calls_after_an_edit_get_new_rows),          TEST(a_rotated_or_deleted_log_starts_afresh),
        TEST(what_takes_the_log_s_place_is_left_alone),  TEST(emptying_may_race_with_writing),
        TEST(a_log_with_gaps_or_no_header_is_mended),    TEST(a_size_limit_stops_only_the_log),
        TEST(another_s_lock_does_not_stop_the_log),      TEST(a_cancelled_thread_leaves_the_log_free),
        TEST(an_edit_to_a_long_log_s_top_loses_no_call), TEST(a_program_starts_with_no_room_for_its_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
