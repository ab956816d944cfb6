/* The shape-list reader: the forms that must read alike, and the faults that must be named. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "tests/tools/expect.h"
#include "tools/harness/shape_list.h"
#include "tools/harness/table.h"

static gemmlet_status read_bytes(const void *bytes, size_t size, struct shape_list *list)
{
    int file = memfd_create("shapes", 0);
    assert_int_equal(write(file, bytes, size), size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    gemmlet_status status = shape_list_read(path, list);
    close(file);
    return status;
}

/* `names` has a space after each. Frees the list. */
static void assert_shapes(struct shape_list *list, const char *names)
{
    char all[4 * SHAPE_NAME_SIZE] = "", name[SHAPE_NAME_SIZE];
    for (size_t i = 0; i < list->count; i++) {
        shape_name(&list->shapes[i], name);
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s ", name);
    }
    shape_list_free(list);
    assert_string_equal(all, names);
}

TEST(usual_forms_read_alike)
{
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): the longer forms take two lines
    static const char *const forms[] = {
        "type,layout,m,n,k\nf16,nt,4096,2,3\nbf16,tn,4,5,6\n",
        "\xEF\xBB\xBFtype;layout;m;n;k\r\nf16;nt;4096;2;3\r\nbf16;tn;4;5;6",
        "type\tlayout\tm\tn\tk\rf16\tnt\t4096\t2\t3\rbf16\ttn\t4\t5\t6\r",
        "Sizes as m n k\nin two rows\n type layout  m n k\n f16  nt\t4096 2 3 \n bf16 tn 4 5 6\n",
        "| type | layout | m | n | k |\n|---|:-:|---|---|---|\n| f16 | nt | 4096 | 2 | 3 |\n| bf16 | tn | 4 | 5 | 6 |\n",
        "K , N , M , Layout , Data Type\n3 , 2 , 4096 , NT , HALF\n6,5,4\xC2\xA0,Tn,BFloat16\n",
        "\"type\",\"layout\",\"m\",\"n\",\"k\"\n\"fp16\",\"nt\",\"4,096\",\"2\",\"3\"\n'bf16', \"tn\" ,4,5,6\n",
        "Joe's \"shapes, 2024,,\n,,,,\n# m,n,k\ntype,layout,m,n,k\n\nf16,nt,4096,2,3 # big\n,,,,\n#f16,nt,1,1,1\n"
        "// more\nbf16,tn,4,5,6,,\n\n",
        "#,type,layout,m,n,k,note,batch\n1,f16,nt,4096,2,3,\"a, \"\"b\"\"\nc\",\n2,bf16,tn,4,5,6,layer #3,1\n",
        "type,layout,m,n,k\nf16,nt,4.096E+03,2.0,+3\n\xEF\xBB\xBFm,n,k,layout\n4E+00,5,6,tn\n",
        "```csv\ntype,layout,m,n,k\nf16,nt,4096,2,3\nbf16,tn,4,5,6\n```\n",
        "sep=;\ntype;layout;m;n;k\nf16;nt;4.096;2,00;3\nbf16;tn;4;5;6\n",
    };
    // NOLINTEND(bugprone-suspicious-missing-comma)
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct shape_list list;
        assert_ok(read_bytes(forms[i], strlen(forms[i]), &list));
        assert_shapes(&list, "shapes/f16/nt/4096x2x3x1 shapes/bf16/tn/4x5x6x1 ");
    }
}

TEST(utf16_is_read)
{
    static const uint16_t text[] = u"\uFEFFm\tn\tk\r\n1\t2\t3\r\n";
    struct shape_list list;
    assert_ok(read_bytes(text, sizeof text - sizeof *text, &list));
    assert_shapes(&list, "shapes/bf16/nn/1x2x3x1 ");
}

TEST(every_column_reaches_the_product)
{
    struct shape_list list;
    assert_ok(shape_list_parse("list",
                               "group,type,layout,m,n,k,batch,calls,out,lda,ldb,ldc\n"
                               "My Layer,f16,tn,2,3,5,7,11,f32,8,4,6\n"
                               "a,tf32,nt,2,3,5,,,,0,5,\nb,int8,nt,2,3,5,,,,,,\nc,e5m2,tt,2,3,5,,,,,,\n",
                               &list));
    gemmlet_args args = shape_args(&list.shapes[0]);
    assert_int_equal(list.shapes[0].calls, 11);
    assert_true(args.a.layout == GEMMLET_COL_MAJOR && args.b.layout == GEMMLET_ROW_MAJOR);
    assert_true(args.a.stride == 40 && args.b.stride == 20 && args.c.stride == 12);
    assert_true(shape_flops(&list.shapes[0]) == 420 && shape_bytes(&list.shapes[0]) == 7 * (20 + 30 + 24));
    assert_int_equal(shape_args(&list.shapes[1]).precision, GEMMLET_PRECISION_TF32);
    assert_int_equal(shape_args(&list.shapes[2]).c.type, GEMMLET_I32);
    assert_int_equal(shape_args(&list.shapes[3]).c.type, GEMMLET_BF16);
    assert_shapes(&list,
                  "my_layer/f16/tn/2x3x5x7/out:f32/lda:8/ldb:4/ldc:6 a/tf32/nt/2x3x5x1 b/i8/nt/2x3x5x1 "
                  "c/e5m2/tt/2x3x5x1 ");
}

TEST(mixtures_epilogues_and_pointers_reach_the_product)
{
    struct shape_list list;
    assert_ok(shape_list_parse("list",
                               "type,layout,m,n,k,batch,pointers,epilogue\n"
                               "E4M3xfp8_e5m2,ntt,2,3,5,7,,Gate + SiLU+bias_n+scale_n\n"
                               "floatxhalf,nnn,2,3,5,7,aligned,relu+derivative+save_z+bias_m+addend+scale_m\n"
                               "f16xf16,nn,2,3,5,1,none,none\n",
                               &list));
    gemmlet_args args = shape_args(&list.shapes[0]);
    assert_true(args.b.type == GEMMLET_E5M2 && args.b2.type == GEMMLET_E5M2 && args.flags == 0);
    assert_true(args.c.layout == GEMMLET_COL_MAJOR && args.c.ld == 2 &&
                args.activation == GEMMLET_ACTIVATION_SILU);
    assert_true(args.bias_n2.type == GEMMLET_BF16 && args.scale_n2.type == GEMMLET_F32 && !args.bias_m.type);
    assert_true(shape_flops(&list.shapes[0]) == 840 && shape_bytes(&list.shapes[0]) == 7 * (10 + 30 + 12));
    args = shape_args(&list.shapes[1]);
    assert_int_equal(args.flags, GEMMLET_ROUND_INPUT | GEMMLET_POINTER_ARRAYS | GEMMLET_ALIGNED_POINTERS);
    assert_true(args.save_z.type == GEMMLET_F16 && args.addend.ld == 3 && args.derivative_at.stride == 0);
    assert_true(shape_bytes(&list.shapes[1]) == 7 * (40 + 30 + 4 * 12));
    assert_shapes(
        &list,
        "shapes/e4m3xe5m2/ntt/2x3x5x7/epilogue:scale_n+bias_n+silu+gate "
        "shapes/f32xf16/nn/2x3x5x7/pointers:aligned/epilogue:scale_m+addend+bias_m+save_z+relu+derivative "
        "shapes/f16/nn/2x3x5x1 ");
}

TEST(every_epilogue_reads_back_from_its_spelling)
{
    for (unsigned i = 0; i < 2 * TERM_GATE * (GEMMLET_ACTIVATION_SILU + 1); i++) {
        struct epilogue_parts given = {i % (2 * TERM_GATE), (gemmlet_activation)(i / (2 * TERM_GATE))}, read;
        gemmlet_status status = epilogue_read(epilogue_spell(given).text, &read);
        if ((given.terms & TERM_DERIVATIVE) && !given.activation) {
            assert_refused(status, "derivative needs an activation");
        } else {
            assert_ok(status);
            assert_memory_equal(&read, &given, sizeof given);
        }
    }
}

TEST(faults_have_a_line_and_a_cause)
{
    static const char *const faults[][2] = {
        {"", "list:1: no header"},
        {"1,2,3\n", "list:1: no header"},
        {"m,n,k\n", "list:1: no shape"},
        {"title\nm,n,depth\n1,2,3\n", "list:2: the header has no column k"},
        {"m,n,k,M\n1,2,3,4\n", "list:1: columns 1 and 4 both give m"},
        {"m,n,k,count\n1,2,3,4\n", "list:1: column 'count' is ambiguous"},
        {"m,n,k,transa\n1,2,3,T\n", "list:1: column 'transa' is ambiguous"},
        {"4,5,6\nm,n,k\n1,2,3\n", "list:1: a row of numbers stands above the header on line 2"},
        {"m,n,k\r\n\r\n1,2\r\n", "list:3: the row ends at cell 2"},
        {"m,n,k\n4,096,2,3\n", "list:2: the row has 4 cells, but the header has 3"},
        {"m,n,k,note\n1,2,3,\"a\nb\"\n1,,3,\n", "list:4: n: the cell is empty"},
        {"m,n,k\n1,2,\"3\n4,5,6\n", "list:2: a quote is never closed"},
        {"m,n,k\n1,2,0\n", "list:2: k: 0 is below the minimum of 1"},
        {"m,n,k\n-4,2,3\n", "list:2: m: -4 is below"},
        {"m,n,k\n1.5,2,3\n", "list:2: m: '1.5' is not a whole number"},
        {"m,n,k\n1.500,2,3\n", "list:2: m: '1.500' is not a whole number"},
        {"m,n,k\n4k,2,3\n", "list:2: m: '4k' is not a whole number"},
        {"m,n,k\n1.638E+04,2,3\n", "list:2: m: '1.638E+04' is not a whole number with all its digits"},
        {"m;n;k\n3,000;2;3\n", "list:2: m: '3,000' could be 3 or 3000"},
        {"m,n,k\n#DIV/0!,2,3\n1,2,3\n", "list:2: m: '#DIV/0!'"},
        {"group,m,n,k\na,1,2,3\nTotal,1,2,3\n", "list:3: 'Total' looks like a summary"},
        {"m,n,k\n99999999999999999999,2,3\n", "is beyond the limit"},
        {"m,n,k\n4000000000,4000000000,3\n", "list:2: C would take 3.2e+19 bytes"},
        {"m,n,k,type\n1,2,3,fp8\n", "list:2: type: 'fp8' is not an input type"},
        {"m,n,k,out\n1,2,3,tf32\n", "list:2: out: 'tf32' is not an output type"},
        {"m,n,k,type\n1,2,3,tf32xf16\n", "list:2: type: 'tf32xf16' is not an input type"},
        {"m,n,k,type\n1,2,3,e4m3x\n", "list:2: type: 'e4m3x' is not an input type"},
        {"m,n,k,epilogue\n1,2,3,bias_n+gelu\n", "list:2: epilogue: 'gelu' is not a part"},
        {"m,n,k,epilogue\n1,2,3,relu+\n", "list:2: epilogue: '' is not a part"},
        {"m,n,k,epilogue\n1,2,3,relu+silu\n", "list:2: epilogue: silu is a second activation"},
        {"m,n,k,epilogue\n1,2,3,gate+gate\n", "list:2: epilogue: gate is given twice"},
        {"m,n,k,activation\n1,2,3,relu\n", "list:1: column 'activation' is ambiguous"},
        {"m,n,k,pointers\n1,2,3,yes\n", "list:2: pointers: 'yes' is not a kind"},
        {"m,n,k,pointers,shared\n1,2,3,any,b\n", "list:2: shared is b, but that is for strided batches"},
        {"m,n,k,layout\n1,2,3,row\n", "list:2: layout: 'row' is not a layout"},
        {"m,n,k,layout,ldb\n1,2,3,nt,2\n", "list:2: ldb is 2, but B in layout nt needs at least 3"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct shape_list list;
        assert_refused(shape_list_parse("list", faults[i][0], &list), faults[i][1]);
        assert_null(list.shapes);
    }
}

TEST(bad_files_are_named)
{
    struct shape_list list;
    assert_refused(shape_list_read("no/such.csv", &list), "no/such.csv: No such file");
    assert_refused(shape_list_read(".", &list), ".: Is a directory");
    assert_refused(shape_list_read("/dev/zero", &list), "larger than the limit of 64 MiB");
    assert_refused(read_bytes("PK\3\4\0\0", 6, &list), "not text");
}

static gemmlet_status parse_repeated(const char *start, const char *piece, int count, struct shape_list *list)
{
    char *text = test_malloc(strlen(start) + count * strlen(piece) + 1);
    char *end = stpcpy(text, start);
    for (int i = 0; i < count; i++)
        end = stpcpy(end, piece);
    gemmlet_status status = shape_list_parse("list", text, list);
    test_free(text);
    return status;
}

TEST(limits_are_exact)
{
    struct shape_list list;
    assert_ok(parse_repeated("m,n,k\n", "1,2,3\n", SHAPE_LIST_MAX_ROWS, &list));
    assert_int_equal(list.count, SHAPE_LIST_MAX_ROWS);
    shape_list_free(&list);
    assert_refused(parse_repeated("m,n,k\n", "1,2,3\n", SHAPE_LIST_MAX_ROWS + 1, &list),
                   "list:100002: the list has more than the limit of 100000");

    assert_ok(parse_repeated("m,n,k,note\n1,2,3,", "x", TABLE_MAX_ROW_BYTES - 6, &list));
    shape_list_free(&list);
    assert_refused(parse_repeated("m,n,k,note\n1,2,3,", "x", TABLE_MAX_ROW_BYTES - 5, &list),
                   "list:2: the line is longer than the limit of 65536");
    assert_refused(parse_repeated("", "x", TABLE_MAX_ROW_BYTES + 1, &list), "list:1: the line is longer");
    assert_refused(parse_repeated("m,n,k\n1,2,3", ",", TABLE_MAX_CELLS, &list), "limit of 1024 cells");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(usual_forms_read_alike),
                                       cmocka_unit_test(utf16_is_read),
                                       cmocka_unit_test(every_column_reaches_the_product),
                                       cmocka_unit_test(mixtures_epilogues_and_pointers_reach_the_product),
                                       cmocka_unit_test(every_epilogue_reads_back_from_its_spelling),
                                       cmocka_unit_test(faults_have_a_line_and_a_cause),
                                       cmocka_unit_test(bad_files_are_named),
                                       cmocka_unit_test(limits_are_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
