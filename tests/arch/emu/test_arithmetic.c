/* The emulator's arithmetic: widening, the lane maps, and how each matrix unit rounds. */
#include <math.h>

#include "core/number.h"
#include "tests/arch/emu/rig.h"

static void widening_matches_the_host(void **state)
{
    (void)state;
    for (uint32_t bits = 0; bits <= 0xffff; bits++) {
        for (int type = ARCH_F16; type <= ARCH_BF16; type++) {
            float wide = arch_widen((enum arch_type)type, 0xabcd0000 | bits);
            float expected = number_widen((gemmlet_type)type, bits);
            assert_true(isnan(expected) ? isnan(wide) : arch_float_bits(wide) == arch_float_bits(expected));
        }
    }
}

static void assert_separable(int whole, int of_lane, int of_element)
{
    assert_int_equal(of_lane & of_element, 0);
    assert_int_equal(whole, of_lane + of_element);
}

static void lane_and_element_terms_share_no_bit(void **state)
{
    (void)state;
    for (enum arch_target id = 0; id < ARCH_TARGET_COUNT; id++) {
        struct arch_target_info target = arch_target_describe(id);
        enum arch_unit unit = target.unit;
        for (enum arch_type type = ARCH_F16; type <= ARCH_E5M2_E4M3; type++)
            for (int lane = 0; lane < target.lanes && arch_mma_depth(unit, type); lane++) {
#define SEPARABLE(map, ...) \
    assert_separable(map(__VA_ARGS__, lane, e), map(__VA_ARGS__, lane, 0), map(__VA_ARGS__, 0, e))
                for (int e = 0; e < 4 * arch_mma_words(unit, type) / arch_type_bytes(type); e++) {
                    SEPARABLE(arch_mma_row, unit, type, ARCH_A);
                    SEPARABLE(arch_mma_row, unit, type, ARCH_B);
                    SEPARABLE(arch_mma_k, unit, type, ARCH_A);
                    SEPARABLE(arch_mma_k, unit, type, ARCH_B);
                }
                for (int e = 0; e < 256 / target.lanes; e++) {
                    SEPARABLE(arch_sum_row, unit, type);
                    SEPARABLE(arch_sum_col, unit, type);
                }
            }
    }
}

/* Adds 16 products of in[0] and 1 to 2^24, where floats are 2 apart; in[1] has the sign of both. */
static void add_to_large_sum(const struct params *p)
{
    float sign = arch_as_float(load_word(p->in + 1)), small = sign * arch_as_float(load_word(p->in));
    uint32_t sums[8], a[8], b[8];
    for (int i = 0; i < 8; i++) {
        sums[i] = arch_float_bits(sign * 0x1p24F);
        a[i] = arch_narrow(ARCH_F16, small, small);
        b[i] = arch_narrow(ARCH_F16, 1, 1);
    }
    arch_mma(ARCH_F16, sums, a, b);
    store_word(p->out + arch_thread(), arch_float_bits(sign * arch_as_float(sums[3]) - 0x1p24F));
}

static void check_gain(const char *target, float product, float gain)
{
    struct rig rig;
    rig_open(&rig, target);
    for (int sign = -1; sign <= 1; sign += 2) {
        float in[2] = {product, (float)sign}, out;
        assert_ok(EMU.upload(rig.device, rig.params.in, in, sizeof in));
        assert_ok(rig_launch(&rig, add_to_large_sum, (struct shape){0}, NULL));
        assert_ok(EMU.download(rig.device, &out, rig.params.out + 21, sizeof out));
        if (out != gain)
            fail_msg("%s: 16 products of %g added %g, not %g", target, product, out, gain);
    }
    EMU.close(rig.device);
}

static void each_unit_rounds_its_own_way(void **state)
{
    (void)state;
    /* The products add up to 3.5: two groups of 1.75, or one. */
    check_gain("sm_75", 0.21875F, 0);
    check_gain("sm_75", 0.25F, 4);
    check_gain("sm_80", 0.21875F, 2);
    check_gain("sm_90a", 0.21875F, 2);
    check_gain("gfx942", 0.21875F, 4);
    check_gain("gfx1100", 0.21875F, 4);
    check_gain("gfx1201", 0.21875F, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(widening_matches_the_host),
        cmocka_unit_test(lane_and_element_terms_share_no_bit),
        cmocka_unit_test(each_unit_rounds_its_own_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
