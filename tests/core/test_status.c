/* Status names and each thread's error message. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "core/status.h"

static void every_status_has_its_own_name(void **state)
{
    (void)state;
    for (gemmlet_status status = GEMMLET_OK; status <= GEMMLET_ERROR_FILE + 1; status++) {
        assert_true(strlen(gemmlet_status_string(status)) > 0);
        for (gemmlet_status other = GEMMLET_OK; other < status; other++)
            assert_string_not_equal(gemmlet_status_string(status), gemmlet_status_string(other));
    }
}

static void the_version_is_the_projects(void **state)
{
    (void)state;
    assert_string_equal(gemmlet_version(), PROJECT_VERSION);
}

static gemmlet_status count_to_two(int *steps)
{
    return ++*steps < 2 ? GEMMLET_OK : FAIL(GEMMLET_ERROR_MEMORY, "step %d", *steps);
}

static gemmlet_status try_three_steps(int *steps)
{
    TRY(count_to_two(steps));
    TRY(count_to_two(steps));
    TRY(count_to_two(steps));
    return GEMMLET_OK;
}

static void the_first_failure_is_passed_up(void **state)
{
    (void)state;
    int steps = 0;
    assert_int_equal(try_three_steps(&steps), GEMMLET_ERROR_MEMORY);
    assert_int_equal(steps, 2);
    assert_string_equal(gemmlet_last_error(), "step 2");
}

static void a_message_may_quote_the_last(void **state)
{
    (void)state;
    status_set_message("inner");
    status_set_message("before %s after", gemmlet_last_error());
    assert_string_equal(gemmlet_last_error(), "before inner after");
}

static void a_long_message_is_cut(void **state)
{
    (void)state;
    status_set_message("start%*s", 3 * STATUS_MESSAGE_SIZE, "end");
    assert_int_equal(strlen(gemmlet_last_error()), STATUS_MESSAGE_SIZE - 1);
    assert_memory_equal(gemmlet_last_error(), "start ", 6);
}

static void *fail_elsewhere(void *first_length)
{
    *(size_t *)first_length = strlen(gemmlet_last_error());
    status_set_message("theirs");
    return NULL;
}

static void threads_keep_their_own_messages(void **state)
{
    (void)state;
    status_set_message("ours");
    pthread_t thread;
    size_t first_length = 1;
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, &first_length), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(first_length, 0);
    assert_string_equal(gemmlet_last_error(), "ours");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_status_has_its_own_name),  cmocka_unit_test(the_version_is_the_projects),
        cmocka_unit_test(the_first_failure_is_passed_up), cmocka_unit_test(a_message_may_quote_the_last),
        cmocka_unit_test(a_long_message_is_cut),          cmocka_unit_test(threads_keep_their_own_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
