# gemmlet-bench, on the emulator.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

run(0 --help)
expect(out "--shapes FILE.*Example:.*--benchmark_filter")
run(0 --device emu --benchmark_list_tests)
expect(out "\nsquare/bf16/nt/4096x4096x4096x1/.*\ne4m3/e4m3/nt/.*\ngated/bf16/nt/[0-9x]+/epilogue:silu.gate/.*\nlatency/first_product")
run(2 --device emu --benchmark_filter=absent)
run(2 --device absent)
run(2 --flags x)

file(WRITE faulty.csv "m,n,k\n8,8,8\n8,eight,8\n")
run(1 --shapes faulty.csv --device absent)
expect(err "faulty.csv:3: n: 'eight'")

file(WRITE shapes.csv "group;type;layout;m;n;k;batch\n"
     "one;half;nt;16;24;32;1\ntwo;f32;tn;9;7;5;2\none;bf16;nn;8;8;8;1\nhuge;f16;nn;1000000;1000000;8;1\n")
set(small --shapes shapes.csv --device emu:sm_80)
run(0 ${small})
expect(err "timing gemmlet alone")
expect(out "skipped: the matrices take")
expect(out "\none/f16/nt/16x24x32x1 +[0-9.]+ .*\nhuge/f16/nn/[0-9x]+ +skipped")
expect(out "\none +2 of 2 .*\ntwo +1 of 1 .*\nCard: .*emu:sm_80")

set(config multistage:tile=64x64x64,warps=2x2,stages=3)
run(0 ${small} --no-peer --flags 1 --config nonsense --config ${config} --benchmark_filter=^one/f16 --benchmark_format=json)
expect_json(emu:sm_80 context device)
expect_json(none context peer)
expect_json(".*flags 1" context method)
expect_json("one/f16/nt/16x24x32x1/iterations.*" benchmarks 0 name)
foreach(counter gemmlet_us TFLOP/s GB/s)
    expect_json("[0-9.]*[1-9].*" benchmarks 0 ${counter})
endforeach()
expect_json("one/f16/nt/16x24x32x1/nonsense/.*" benchmarks 1 name)
expect(out "skipped: [^\n]*nonsense")
expect_json(${config} benchmarks 2 label)
expect(err "\none +1 of 1 [^\n]* ${config}\n")

# Users' text stays text, and CSV, in which a group could be a formula, is never written.
string(ASCII 1 255 unprintable)
file(WRITE text.csv "group,m,n,k\n\"=é\"\"\\\n${unprintable}\",8,8,8\n")
run(0 --shapes text.csv --device emu --config "a${unprintable}" --benchmark_filter=^= --benchmark_format=json)
expect_json("=é\"\\\\_\\?\\?/bf16/nn/8x8x8x1/a\\?\\?/.*" benchmarks 1 name)
expect(out "skipped: [^\n]*a\\?\\?")
foreach(flag format out_format)
    run(2 ${small} --benchmark_${flag}=csv)
    expect(err "use the format json")
endforeach()

file(WRITE fused.csv "type,layout,m,n,k,batch,pointers,epilogue\n"
     "e4m3xe5m2,nt,16,24,32,1,,scale_m+gelu_erf\nf16,nt,16,24,32,2,aligned,silu+gate\n")
run(0 --shapes fused.csv --device emu:sm_90a --benchmark_filter=^shapes)
expect(out "\nshapes/f16/nt/16x24x32x2/pointers:aligned/epilogue:silu.gate +[0-9.]+ .*\nshapes +2 of 2")
run(2 --flags 8)
expect(err "column pointers")

run(0 ${small} --flags 0x80000000 --benchmark_filter=^two)
expect(out "skipped: [^\n]*flags")

run(0 ${small} --benchmark_filter=^two --benchmark_repetitions=2 --benchmark_format=json)
string(JSON first GET "${out}" benchmarks 0 gemmlet_us)
string(JSON second GET "${out}" benchmarks 1 gemmlet_us)
if(first STREQUAL second)
    message(SEND_ERROR "a repetition reported the time of the one before")
endif()

run(0 ${small} --benchmark_filter=^latency/ --benchmark_format=json)
expect_json("[0-9.]*[1-9].*" benchmarks 0 open_us)
expect_json("[0-9.]*[1-9].*" benchmarks 1 gemmlet_us)

# Sizes from flags, and the method's options.
run(0 --device emu -m 3,16 -n 8 -k 24 --layout nt --beta 2 --ldc 9 --workspace 1M --data softmax --back-to-back --quick)
expect(out "\nshapes/bf16/nt/3x8x24x1/ldc:9/epilogue:addend +[0-9.]+ .*\nAll shapes +2 of 2 ")
expect(out "\nMethod: back to back, a workspace of 1 MiB, softmax data; 2 shapes")
run(0 --device emu -m 8 -n 8 -k 8 --benchmark_format=json)
expect_json("a kernel between the calls, a workspace of 32 MiB, normal data.*" context method)
foreach(mistake "-m;8" "--type;f16" "--lda;8" "--random;2;--shapes;shapes.csv" "--workspace;1X" "--data;none")
    run(2 --device emu ${mistake})
endforeach()

# A seed gives the same draw again, in which every kind of product comes up.
set(draw --device emu --benchmark_list_tests --random 400 --seed)
run(0 ${draw} 3)
set(first "${out}")
foreach(part thin/ shallow/ deep/ tiny-batch/ general/ /f16/ /bf16/ /f32/ /tf32/ /split/ /f64/ /i8/ /e4m3/ /e5m2 /f32x
        /nn/ /nt/ /tn/ /tt/ /1x /out:f32 /lda: /unaligned: epilogue:addend/ epilogue:bias_n/)
    expect(out ${part})
endforeach()
run(0 ${draw} 3)
set(again "${out}")
run(0 ${draw} 4)
if(NOT first STREQUAL again OR first STREQUAL out)
    message(SEND_ERROR "the draw does not follow its seed")
endif()
run(0 ${draw} 3 --type f64 --epilogue none)
expect(out "^([a-z-]+/f64/[^e]+(unaligned[^e]+)?/iterations:1/manual_time\n)+$")
run(0 --device emu --random 25 --quick)
expect(out "\nAll shapes +25 of 25 ")

foreach(format json console)
    run(1 --device emu -m 8 -n 8 -k 8 --benchmark_out=/dev/full --benchmark_out_format=${format})
    expect(err "cannot write /dev/full: No space left on device")
endforeach()
run(0 --device emu -m 8 -n 8 -k 8 --benchmark_out=results.json)
file(READ results.json out)
expect_json("[0-9.]*[1-9].*" benchmarks 0 gemmlet_us)

# Time that grew as the square of the list would take half an hour.
string(REPEAT "8,8,8\n" 100000 rows)
file(WRITE long.csv "m,n,k\n${rows}")
execute_process(COMMAND ${PROGRAM} --device emu --shapes long.csv --benchmark_list_tests
                TIMEOUT 60 OUTPUT_QUIET ERROR_QUIET RESULT_VARIABLE listed)
expect(listed "^0$")
