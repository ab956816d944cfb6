/* The shape-list reader: the forms that must read alike, and the faults that must be named. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "tests/tools/expect.h"
#include "tools/shapes/list.h"
#include "tools/shapes/table.h"

static gemmlet_status read_noting(const void *bytes, size_t size, FILE *notes, struct shape_list *list)
{
    int file = memfd_create("shapes", 0);
    assert_int_equal(write(file, bytes, size), size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    gemmlet_status status = shape_list_read_noting(path, notes, list);
    close(file);
    return status;
}

static gemmlet_status read_bytes(const void *bytes, size_t size, struct shape_list *list)
{
    return read_noting(bytes, size, NULL, list);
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

TEST(published_forms_are_read)
{
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): the longer forms take two lines
    static const char *const forms[][2] = {
        {"B,M,N,K\n7,2,3,5\n", "bf16/nn/2x3x5x7"},
        {"bs,m,n,k,in_dtype\n7,2,3,5,fp16\n", "f16/nn/2x3x5x7"},
        {"M,N,K,bias,dtype,outdtype\n2,3,5,True,torch.bfloat16,torch.float32\n",
         "bf16/nn/2x3x5x1/out:f32/epilogue:bias_n"},
        {"M,N,K,bias,dtype,outdtype\n2,3,5,False,torch.float16,torch.float16\n", "f16/nn/2x3x5x1"},
        {"m,n,k,a_type\n2,3,5,f32_r\n", "f32/nn/2x3x5x1"},
        {"m,n,k,a_type,compute_type\n2,3,5,CUDA_R_32F,CUBLAS_COMPUTE_32F_FAST_TF32\n", "tf32/nn/2x3x5x1"},
        {"m,n,k,a_type,b_type,compute_type\n2,3,5,f64_c,f64_c,f64_c\n", "cf64/nn/2x3x5x1"},
        {"m,n,k,a_type,compute_type\n2,3,5,CUDA_C_32F,CUBLAS_COMPUTE_32F_FAST_TF32\n", "ctf32/nn/2x3x5x1"},
        {"m,n,k,a_type,b_type\n2,3,5,torch.complex64,torch.complex64\n", "cf32/nn/2x3x5x1"},
        {"m,n,k,type\n2,3,5,CSplit\n", "csplit/nn/2x3x5x1"},
        {"m,n,k,type,precision\n2,3,5,f16,half\n", "f16/nn/2x3x5x1"},
        {"m;n;k;beta;epilogue\n2;3;5;0,5;relu\n", "bf16/nn/2x3x5x1/epilogue:addend+relu"},
        {"m,n,k,beta,activation\n2,3,5,-0.0,relu\n", "bf16/nn/2x3x5x1/epilogue:relu"},
        {"m,n,k,A\n2,3,5,f32:column\n", "f32/tn/2x3x5x1"},
        {"m,n,k,A,B,C,D,beta,accum\n2,3,5,f16:row,f16:column,void:column,f32:column,0,f32\n",
         "f16/nt/3x2x5x1/out:f32"},
        {"m,n,k,a_t,b_t\n2,3,5,false,true\n", "bf16/tn/3x2x5x1"},
        {"transA,transB,M,N,K,lda,ldb,ldc\nT,N,2,3,5,8,16,24\n", "bf16/nt/3x2x5x1/lda:16/ldb:8/ldc:24"},
        {"transA,transB,m,n,k,a_type,b_type,c_type,d_type,compute_type,bias_vector\n"
         "T,N,2,3,5,e4m3,e5m2,f16_r,f16_r,c_f32_r,1\n",
         "e5m2xe4m3/nt/3x2x5x1/out:f16/epilogue:bias_n"},
        {"transA,m,n,k,batch,shared,unaligned,epilogue\nN,2,3,5,7,a,bc,scale_n+bias_m\n",
         "bf16/nn/3x2x5x7/unaligned:ac/shared:b/epilogue:scale_m+bias_n"},
        {"transA,m,n,k,epilogue\nT,2,3,5,gate\n", "bf16/ntt/2x3x5x1/epilogue:gate"},
        /* gemmlet's own columns win. */
        {"layout,transA,transB,m,n,k,batch,b\nnt,N,T,2,3,5,7,9\n", "bf16/nt/2x3x5x7"},
        {"2x3x5\n", "bf16/nn/2x3x5x1"},
        {"Some shapes\n# more\n2 \xC3\x97 3X5 # one\n", "bf16/nn/2x3x5x1"},
        {"BxNxKxM\n7x3x5x2\n", "bf16/nn/2x3x5x7"},
        {"A sweep round 2x3x4\nm,n,k\n2,3,5\n", "bf16/nn/2x3x5x1"},
    };
    // NOLINTEND(bugprone-suspicious-missing-comma)
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char name[SHAPE_NAME_SIZE];
        struct shape_list list;
        snprintf(name, sizeof name, "shapes/%s ", forms[i][1]);
        assert_ok(shape_list_parse("list", forms[i][0], &list));
        assert_shapes(&list, name);
    }
}

static int64_t offset_of(gemmlet_input matrix, int64_t row, int64_t column)
{
    return matrix.layout == GEMMLET_ROW_MAJOR ? row * matrix.ld + column : column * matrix.ld + row;
}

/* BLAS's C(i, j) takes op(A)(i, p) and op(B)(p, j). Here that is C(j, i), from B(p, i) and A(j, p). */
TEST(blas_rows_touch_the_elements_that_blas_does)
{
    const int64_t i = 1, j = 2, p = 4, lda = 11, ldb = 13, ldc = 17;
    for (int form = 0; form < 4; form++) {
        char text[128];
        struct shape_list list;
        snprintf(text, sizeof text, "counts,transA,transB,M,N,K,lda,ldb,ldc\n9,%c,%c,2,3,5,11,13,17\n",
                 "NT"[form / 2], "NT"[form % 2]);
        assert_ok(shape_list_parse("list", text, &list));
        gemmlet_args args = shape_args(list.shapes);
        assert_true(args.m == 3 && args.n == 2 && args.k == 5 && list.shapes->calls == 9 &&
                    list.shapes->batch == 1);
        assert_int_equal(offset_of(args.b, p, i), form / 2 ? p + i * lda : i + p * lda);
        assert_int_equal(offset_of(args.a, j, p), form % 2 ? j + p * ldb : p + j * ldb);
        assert_true(args.c.layout == GEMMLET_ROW_MAJOR && args.c.ld == ldc);
        shape_list_free(&list);
    }
}

TEST(every_ignored_column_is_named)
{
    static const char *const cases[][2] = {
        {"| m | n | k |\n| 1 | 2 | 3 |\n", ""},
        {",m,n,k,peer_us,bacth,ok,kernel\n0,1,2,3,1.5,8,N,f16_gemm\n1,1,2,3,1.5,8,Y,half\n2,1,2,3,1.5,8,N,fp8_gemm\n",
         ":1: note: ignoring the columns: number 1, peer_us, bacth, ok, kernel\n"},
        {"m,n,k,us\n1,2,3,4\nm,n,k,us\n1,2,3,4\n", ":1: note: ignoring the columns: us\n"},
        {"m,n,k\n1,2,3\nm,n,k,layout,transA\n1,2,3,nt,T\n", ":3: note: ignoring the columns: transA\n"},
        {"m,n,k,transA\n1,2,3,T\n",
         ":1: note: transposes mean column-major, as in BLAS, so m and n change places, as do A and B\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[512] = "";
        struct shape_list list;
        FILE *notes = fmemopen(text, sizeof text, "w");
        assert_ok(read_noting(cases[i][0], strlen(cases[i][0]), notes, &list));
        fclose(notes);
        assert_string_equal(strchrnul(text, ':'), cases[i][1]);
        shape_list_free(&list);
    }
}

TEST(only_counted_rows_that_are_equal_are_merged)
{
    struct shape_list list;
    assert_ok(shape_list_parse("list",
                               "group,m,n,k,lda,calls\na,1,2,3,,5\nb,1,2,3,,6\na,1,2,3,4,7\na,1,2,3,3,8\n"
                               "b,1,2,3,,9223372036854775807\ngroup,m,n,k\na,1,2,3\n",
                               &list));
    assert_true(list.shapes[0].calls == 13 && list.shapes[1].calls == INT64_MAX && list.shapes[2].calls == 7);
    assert_shapes(&list, "a/bf16/nn/1x2x3x1 b/bf16/nn/1x2x3x1 a/bf16/nn/1x2x3x1/lda:4 a/bf16/nn/1x2x3x1 ");
}

/* Gives the processor time for a log in which each rank lists the same shapes. */
static clock_t read_ranks(int ranks, int shapes)
{
    char *text;
    size_t bytes;
    FILE *log = open_memstream(&text, &bytes);
    for (int rank = 0; rank < ranks; rank++) {
        fputs("type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue,calls\n", log);
        for (int m = 1; m <= shapes; m++)
            fprintf(log, "bf16,bf16,nt,%d,4096,768,1,768,768,4096,,,,bias_n,%14d\n", m, m);
    }
    fclose(log);
    struct shape_list list;
    clock_t start = clock();
    assert_ok(read_bytes(text, bytes, &list));
    clock_t time = clock() - start;
    assert_int_equal(list.count, shapes);
    for (int i = 0; i < shapes; i++)
        assert_true(list.shapes[i].m == i + 1 && list.shapes[i].calls == (int64_t)ranks * (i + 1));
    shape_list_free(&list);
    free(text);
    return time;
}

TEST(long_lists_take_linear_time)
{
    clock_t sixteenth = read_ranks(1, 8000);
    assert_in_range(read_ranks(16, 8000), 0, 64 * sixteenth);
    assert_in_range(read_ranks(1, 128000), 0, 64 * sixteenth);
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
        {"m,n,k,epilogue\n1,2,3,groups_m+groups_k\n",
         "list:2: epilogue: groups_m and groups_k exclude each other"},
        {"title\nm,n,depth\n1,2,3\n", "list:2: the header has no column k"},
        {"m,n,k,M\n1,2,3,4\n", "list:1: columns 1 and 4 both give m"},
        {"m,n,k,count\n1,2,3,4\n", "list:1: column 'count' is ambiguous"},
        {"m,n,k,trans\n1,2,3,TN\n", "list:1: column 'trans' is ambiguous"},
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
        {"m,n,k,activation\n1,2,3,gelu\n", "list:2: activation: 'gelu' is not a part"},
        {"M,N,K,q_dtype_w\n1,2,3,torch.int8\n", "list:1: column 4, 'q_dtype_w', holds types"},
        {"M,N,K,dtype,w\n1,2,3,bf16,bf16\n1,2,3,bf16,bf16\n1,2,3,bf16,uint4\n", "column 5, 'w', holds types"},
        {"m,n,k,tpye\n1,2,3,f16\n1,2,3,f61\n1,2,3,fp8\n", "list:1: column 4, 'tpye', holds types"},
        {"m,n,k,w\n1,2,3,torch.float8_e4m3fnuz\nm,n,k\n1,2,3\n", "list:1: column 4, 'w', holds types"},
        {"m,n,k,\n1,2,3,CUDA_R_16F\n", "list:1: column 4, '', holds types"},
        {"m,n,k,type,precision\n1,2,3,f32,tf32\n", "column 5, 'precision', holds types"},
        {"m,n,k,type,b_type\n1,2,3,f16,i8_r\n", "column 5, 'b_type', holds types"},
        {"m,n,k,type,C\n1,2,3,f16,f32\n", "column 5, 'C', holds types"},
        {"m,n,k,compute_type\n1,2,3,f32_r\n", "column 4, 'compute_type', holds types"},
        {"m,n,k,a_type,compute_type\n1,2,3,f32_r,bf16_r\n",
         "list:2: gemmlet has no compute type 'bf16' for f32"},
        {"m,n,k,a_type\n1,2,3,f16_c\n", "is not an input type"},
        {"m,n,k,layuot\n1,2,3,nt\n", "list:1: column 4, 'layuot', holds transposes"},
        {"m,n,k,ta,tb\n1,2,3,N,T\n", "column 4, 'ta', holds transposes"},
        {"m,n,k,b_is_transposed\n1,2,3,True\n", "column 4, 'b_is_transposed', holds transposes"},
        {"order,transA,m,n,k\nRowMajor,N,1,2,3\n", "column 1, 'order', holds transposes"},
        {"m,n,k,A,type\n1,2,3,f16:row,f32\n", "list:1: columns such as A give types"},
        {"m,n,k,A\n1,2,3,f16:row\n1,2,3,f16:nk2\n", "list:3: A: 'f16:nk2' is not a type with an order"},
        {"m,n,k,transA\n1,2,3,X\n", "list:2: transA: 'X' is not a transpose"},
        {"m,n,k,transA,lda\n4,2,3,N,3\n", "list:2: lda is 3, but A in layout ttt needs at least 4"},
        {"m,n,k,beta\n1,2,3,some\n", "list:2: beta: 'some' is not a number"},
        {"m,n,k,bias\n1,2,3,4096\n", "list:2: bias: '4096' is neither true nor false"},
        {"2x3x4x5\n", "list:1: the row has 4 cells"},
        {"2x3\n4x5x6\n", "list:1: this is not of the form MxNxK"},
        {"f16 2x3x4\n4x5x6\n", "list:1: this is not of the form MxNxK"},
        {"2x3x4\n4x5\n", "list:2: the row ends at cell 2"},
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
    assert_ok(parse_repeated("m,n,k,note\n1,2,3,", "x", TABLE_MAX_ROW_BYTES - 6, &list));
    shape_list_free(&list);
    assert_refused(parse_repeated("m,n,k,note\n1,2,3,", "x", TABLE_MAX_ROW_BYTES - 5, &list),
                   "list:2: the line is longer than the limit of 65536");
    assert_refused(parse_repeated("", "x", TABLE_MAX_ROW_BYTES + 1, &list), "list:1: the line is longer");
    assert_refused(parse_repeated("m,n,k\n1,2,3", ",", TABLE_MAX_CELLS, &list), "limit of 1024 cells");
}

TEST(groups_are_read_in_both_forms)
{
    static const char *const texts[] = {
        "model,along,n,k,rows\nx,m,16,32,3 0 5\nx,K,16,32,3 0 5\n",
        "m,n,k,layout,shared,epilogue,group_sizes\n8,16,32,nt,a,groups_m,\"3,0, 5\"\n16,32,8,tn,ab,groups_k,3 0 5\n"};
    struct shape_list list;
    char name[SHAPE_NAME_SIZE];
    for (int i = 0; i < 2; i++) {
        assert_ok(shape_list_parse("list", texts[i], &list));
        shape_name(&list.shapes[0], name);
        assert_holds(name, "/nt/8x16x32x3/epilogue:groups_m/sizes:");
        shape_name(&list.shapes[1], name);
        assert_holds(name, "/tn/16x32x8x3/epilogue:groups_k/sizes:");
        assert_true(shape_flops(&list.shapes[0]) == 2 * 8 * 16 * 32 &&
                    shape_flops(&list.shapes[1]) == 2 * 8 * 16 * 32);
        assert_true(shape_traffic(&list.shapes[0], 0) == 2 * (8 * 48 + 2 * 512));
        assert_true(shape_traffic(&list.shapes[1], 0) == 2 * (8 * 48 + 3 * 512));
        shape_list_free(&list);
    }
    assert_ok(shape_list_parse("list", "m,n,k,transa,transb,epilogue\n8,16,32,T,N,groups_m\n", &list));
    assert_true(list.shapes->m == 8 && list.shapes->layout.c_by_columns);
    shape_list_free(&list);
    assert_refused(shape_list_parse("list", "along,n,k,rows\nn,1,1,1\n", &list), "neither m nor k");
    assert_refused(shape_list_parse("list", "along,n,k,rows\nm,1,1,\n", &list), "rows: the cell is empty");
    assert_refused(shape_list_parse("list", "along,m,n,k,rows\nm,1,1,1,1\n", &list), "keep one kind");
    assert_refused(shape_list_parse("list", "along,n,k,rows\nm,1,1,1073741824 1\n", &list), "more than 2^30");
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
                                       cmocka_unit_test(published_forms_are_read),
                                       cmocka_unit_test(blas_rows_touch_the_elements_that_blas_does),
                                       cmocka_unit_test(every_ignored_column_is_named),
                                       cmocka_unit_test(only_counted_rows_that_are_equal_are_merged),
                                       cmocka_unit_test(long_lists_take_linear_time),
                                       cmocka_unit_test(groups_are_read_in_both_forms),
                                       cmocka_unit_test(limits_are_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
