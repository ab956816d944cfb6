/* The kernel compiler's reading of loops in AMD's disassembly. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tools/kernels/loops.h"

/* A loop that loads in a block outside it; a product after it, in a block that jumps back but is no loop; and
 * a second loop. */
static const char listing[] =
    "0000000000001600 <k>:\n"
    "\ts_barrier                                   // 000000001600: BF8A0000\n"
    "\ts_cbranch_execnz 9                          // 000000001604: BF890009 <k+0x2c>\n"
    "\ts_cbranch_scc1 65533                        // 000000001608: BF85FFFD <k>\n"
    "\ts_cbranch_vccz 10                           // 00000000160C: BF86000A <k+0x38>\n"
    "\tds_read_b128 v[0:3], v4                     // 000000001610: D9FE0000 00000004\n"
    "\tglobal_store_dwordx2 v[4:5], v[0:1], off    // 000000001618: DC748000 007F0004\n"
    "\ts_cbranch_scc1 65531                        // 000000001620: BF85FFFB <k+0x10>\n"
    "\ts_nop 0                                     // 000000001624: BF800000\n"
    "\ts_endpgm                                    // 000000001628: BF810000\n"
    "\tglobal_load_dwordx4 v[0:3], v[4:5], off     // 00000000162C: DC5C8000 007F0004\n"
    "\ts_branch 65524                              // 000000001634: BF82FFF4 <k+0x8>\n"
    "\tv_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]// 000000001638: D3CD0000 04020D04\n"
    "\tglobal_store_dwordx4 v[4:5], v[0:3], off    // 000000001640: DC7C8000 007F0004\n"
    "\ts_branch 65521                              // 000000001648: BF82FFF1 <k+0x10>\n";

static void loops_are_found(void **state)
{
    (void)state;
    assert_true(has_loop(listing, DOES_BARRIER | DOES_LOAD | DOES_LOAD_16, 0, NULL));
    assert_true(has_loop(listing, DOES_SHARED_LOAD, DOES_STORE_16, NULL));
}

static void a_loop_is_counted(void **state)
{
    (void)state;
    static const char narrow[] =
        "\tds_read_u16_d16_hi v0, v4 // 000000001600: D9FE0000 00000004\n"
        "\ts_waitcnt lgkmcnt(0) // 000000001608: BF8CC07F\n"
        "\tv_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]// 00000000160C: CC404000 1C022108\n"
        "\tglobal_load_b64 v[0:1], v[4:5], off // 000000001614: DC560000 007C0004\n"
        "\ts_cbranch_scc1 65528 // 00000000161C: BF85FFF8 <k>\n";
    struct loop loop;
    assert_true(has_loop(narrow, DOES_MATRIX | DOES_NARROW_SHARED | DOES_NARROW_LOAD, DOES_LOAD_16, &loop));
    assert_true(loop.matrix == 1 && loop.branches == 1 && loop.others == 2);
    assert_true(has_loop(listing, DOES_LOAD_16, DOES_NARROW_LOAD | DOES_NARROW_SHARED, &loop));
    assert_true(loop.matrix == 0 && loop.branches == 3 && loop.others == 2);
    assert_false(has_loop(listing, DOES_NARROW_SHARED, 0, NULL));
}

static void other_code_does_not_count(void **state)
{
    (void)state;
    assert_false(has_loop(listing, DOES_MATRIX, 0, NULL));
    assert_false(has_loop(listing, DOES_SHARED_LOAD | DOES_STORE_16, 0, NULL));
    assert_false(has_loop(listing, DOES_BARRIER | DOES_SHARED_LOAD, 0, NULL));
    assert_false(has_loop(listing, DOES_BARRIER, DOES_LOAD_16, NULL));
    assert_false(has_loop("", DOES_MATRIX, 0, NULL));
}

static void an_early_wait_is_found(void **state)
{
    (void)state;
#define WAIT(at) "\ts_waitcnt vmcnt(0) // 00000000160" at ": BF8C0F70\n"
#define MFMA(at) \
    "\tv_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]// 00000000160" at ": D3CD0000 04020D04\n"
    assert_true(waits_too_soon(WAIT("0") MFMA("4")));
    assert_false(waits_too_soon(MFMA("0") WAIT("8")));
    assert_false(waits_too_soon(WAIT("0") "\ts_barrier // 000000001604: BF8A0000\n" MFMA("8")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(loops_are_found), cmocka_unit_test(a_loop_is_counted),
                                       cmocka_unit_test(other_code_does_not_count),
                                       cmocka_unit_test(an_early_wait_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
