/* The lane maps of fragments.h against AMD's own tables, in the folder that is the one argument.
 * Each table is a CSV file of: matrix, row, col, lane, register, bit_offset. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/arch/emu/rig.h"

static const char *folder;

static const struct table {
    const char *name;
    enum arch_target target;
    enum arch_type type;
} tables[] = {
    {"cdna2_v_mfma_f32_16x16x16f16", ARCH_GFX90A, ARCH_F16},
    {"cdna2_v_mfma_f32_16x16x16bf16_1k", ARCH_GFX90A, ARCH_BF16},
    {"cdna2_v_mfma_f32_16x16x4f32", ARCH_GFX90A, ARCH_F32},
    {"cdna2_v_mfma_f64_16x16x4f64", ARCH_GFX90A, ARCH_F64},
    {"cdna2_v_mfma_i32_16x16x16i8", ARCH_GFX90A, ARCH_I8},
    {"cdna3_v_mfma_f32_16x16x16_f16", ARCH_GFX942, ARCH_F16},
    {"cdna3_v_mfma_f32_16x16x16_bf16", ARCH_GFX942, ARCH_BF16},
    {"cdna3_v_mfma_f32_16x16x4_f32", ARCH_GFX942, ARCH_F32},
    {"cdna3_v_mfma_f64_16x16x4_f64", ARCH_GFX942, ARCH_F64},
    {"cdna3_v_mfma_i32_16x16x32_i8", ARCH_GFX942, ARCH_I8},
    {"rdna3_v_wmma_f32_16x16x16_f16", ARCH_GFX1100, ARCH_F16},
    {"rdna3_v_wmma_f32_16x16x16_bf16", ARCH_GFX1100, ARCH_BF16},
    {"rdna3_v_wmma_i32_16x16x16_iu8", ARCH_GFX1100, ARCH_I8},
    {"rdna4_v_wmma_f32_16x16x16_f16", ARCH_GFX1201, ARCH_F16},
    {"rdna4_v_wmma_f32_16x16x16_bf16", ARCH_GFX1201, ARCH_BF16},
    {"rdna4_v_wmma_i32_16x16x16_iu8", ARCH_GFX1201, ARCH_I8},
};

static int next_number(char **text)
{
    assert_int_equal(**text, ',');
    return (int)strtol(*text + 1, text, 10);
}

static void maps_agree_with_table(void **state)
{
    const struct table *table = *state;
    struct arch_target_info target = arch_target_describe(table->target);
    enum arch_unit unit = target.unit;
    enum arch_type type = table->type;
    char line[4096];
    snprintf(line, sizeof line, "%s/%s.csv", folder, table->name);
    FILE *file = fopen(line, "r");
    if (!file) {
        fail_msg("cannot open %s", line);
        return;
    }
    int count = 0, elements = 4 * arch_mma_words(unit, type) / arch_type_bytes(type),
        sums = 256 / target.lanes;
    uint64_t seen[4][16] = {0}; /* lanes, by matrix and element */
    while (fgets(line, sizeof line, file)) {
        if (line[0] == 'm') /* the heading */
            continue;
        char *text = line + 1;
        int matrix = line[0] - 'A', row = next_number(&text), col = next_number(&text);
        int lane = next_number(&text), word = next_number(&text), bit = next_number(&text);
        int element = (32 * word + bit) / (8 * arch_type_bytes(matrix < 2 ? type : arch_sum_type(type)));
        assert_in_range(matrix, 0, 3);
        assert_in_range(lane, 0, target.lanes - 1);
        assert_in_range(element, 0, (matrix < 2 ? elements : sums) - 1);
        if (matrix < 2) {
            enum arch_operand operand = matrix == 0 ? ARCH_A : ARCH_B;
            assert_int_equal(arch_mma_row(unit, type, operand, lane, element), operand == ARCH_A ? row : col);
            assert_int_equal(arch_mma_k(unit, type, operand, lane, element), operand == ARCH_A ? col : row);
        } else {
            assert_int_equal(arch_sum_row(unit, type, lane, element), row);
            assert_int_equal(arch_sum_col(unit, type, lane, element), col);
        }
        uint64_t *lanes = &seen[matrix & 3][element & 15];
        count += !(*lanes >> lane & 1);
        *lanes |= (uint64_t)1 << lane;
    }
    fclose(file);
    assert_int_equal(count, 2 * target.lanes * (elements + sums));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        puts("skipped: configure with -DGEMMLET_AMD_LAYOUTS=<folder of AMD's layout tables>");
        return 77;
    }
    folder = argv[1];
    struct CMUnitTest tests[COUNT_OF(tables)];
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        tests[i] = (struct CMUnitTest){
            .name = tables[i].name, .test_func = maps_agree_with_table, .initial_state = (void *)&tables[i]};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
