# gemmlet tune and gemmlet explain, on the emulator. RIGGED is the build that rigged.c describes, and FOLDER
# is for the test's files.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)
set(ENV{GEMMLET_DEVICE} emu:sm_90a)
file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
file(CHMOD ${FOLDER} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
set(ENV{HOME} ${FOLDER})
unset(ENV{XDG_CACHE_HOME})
set(shipped ${PROGRAM})
set(small -m 70 -n 16 -k 64)
set(one_kernel warpgroup:tile=64x48x64,warps=4x1,stages=7)
set(fastest ${one_kernel},load_b=cs)

function(expect_none variable pattern)
    if("${${variable}}" MATCHES "${pattern}")
        message(SEND_ERROR "'${pattern}' is in:\n${${variable}}")
    endif()
endfunction()

function(expect_entries file count)
    file(STRINGS ${file} entries REGEX "^[^#].* m=")
    list(LENGTH entries found)
    expect(found "^${count}$")
endfunction()

# ---- Mistakes ----

function(refused code pattern)
    run(${code} ${ARGN})
    expect(err "${pattern}")
endfunction()

file(WRITE ${FOLDER}/bad.csv "m,n,k\n8,8,8\n8,eight,8\n")
file(WRITE ${FOLDER}/good.csv "m,n,k\n8,8,8\n")
refused(2 "in one way" tune)
refused(2 "in one way" tune ${small} --random 3)
refused(2 "-k is missing" tune -m 8 -n 8)
refused(2 "-m: the range 9:3 is empty" tune -m 9:3)
refused(2 "-m: 0 is not from 1" tune -m 1:9:0)
refused(2 "-n: a whole number is missing at the end" tune -n 8,)
refused(2 "1000000000 shapes, but the limit is 100000" tune -m 1:1000 -n 1:1000 -k 1:1000)
refused(2 "--time: '5 days' is not a time" tune ${small} --time "5 days")
refused(2 "--load-a: 'fast' is not known.*no-allocate" tune ${small} --load-a cs,fast)
refused(2 "--stages: a comma or the end should come before 'x2'" tune ${small} --stages 3x2)
refused(2 "combinations, but the limit" tune ${small} --split 1:200 --band 1:200)
refused(2 "no legal bf16.*multiple of 16" tune ${small} --family warpgroup --tile 128x100)
refused(2 "no legal bf16.*shared memory" tune ${small} --config warpgroup:tile=128x256x64,warps=8x1,stages=9)
refused(2 "no legal bf16.*cluster" tune ${small} --family multistage --cluster 2x1x1)
refused(2 "no built-in bf16 kernel" tune ${small} --catalogue --config ${one_kernel})
refused(1 "bad.csv:3: .*eight" tune --shapes ${FOLDER}/bad.csv)
refused(1 "--csv: cannot write" tune ${small} --csv ${FOLDER}/absent/all.csv)
refused(2 "--csv would overwrite" tune --shapes ${FOLDER}/good.csv --csv ${FOLDER}/./good.csv)
refused(2 "--csv would overwrite" tune ${small} --out ${FOLDER}/new --csv ${FOLDER}/./new)
refused(2 "--load-a: a comma or the end should come before ' split=3'" tune ${small} --load-a "ca split=3")

# ---- The shipped command only checks ----

run(0 tune -m 8,16:24:8 -n 16 -k 64 --config ${one_kernel} --stages 2:3 --out ${FOLDER}/never.tuning --json)
expect(err "nothing is timed or saved")
expect_json(checked shapes 2 status)
expect_json("warpgroup:tile=64x48x64,warps=4x1,stages=[23]" shapes 2 candidates 2 config)
expect_json(OFF shapes 2 candidates 2 built_in)
expect_json(0 shapes 2 untried)
expect_none(out "_us\": [0-9]")
if(EXISTS ${FOLDER}/never.tuning)
    message(SEND_ERROR "the emulator saved a tuning file")
endif()

# An unbounded search keeps to its budget.
run(0 tune ${small} --time 3 --json)
expect_json("[2-5](\\..*)?" seconds)
expect_json(0 went_wrong)

set(random tune --random 4 --config ${one_kernel} --seed)
run(0 ${random} 5)
string(REGEX MATCHALL "random/[^ ]*" first "${out}")
run(0 ${random} 5)
string(REGEX MATCHALL "random/[^ ]*" second "${out}")
expect(first "^${second}$")
run(0 ${random} 6)
string(REGEX MATCHALL "random/[^ ]*" second "${out}")
expect_none(first "^${second}$")

# Each type's space has kernels outside the catalogue in every family that takes it, gated or not.
foreach(case bf16:streaming bf16:warpgroup f64:multistage tf32:warpgroup i8:multistage e4m3xe5m2:warpgroup f32xf16:multistage)
    string(REPLACE ":" ";" case ${case})
    list(GET case 0 type)
    list(GET case 1 family)
    foreach(epilogue bias_n silu+gate)
        if(type STREQUAL i8)
            set(output --out-type f16)
        else()
            set(output "")
        endif()
        run(0 tune -m 20 -n 16 -k 64 --type ${type} ${output} --epilogue ${epilogue} --family ${family} --tile *x32
            --split 1 --cluster 1x1x1 --stages 2 --teams 1 --time 2 --csv ${FOLDER}/typed.csv)
        file(READ ${FOLDER}/typed.csv rows)
        string(REPLACE "+" "." pattern ${epilogue})
        expect(rows "\n\"shapes\",${type},[^\n]*,${pattern},\"${family}:tile=[0-9]+x32x[^\n]*\",0,model,checked")
    endforeach()
endforeach()

# Only the type split has kernels with limbs.
set(deep -m 20 -n 16 -k 96)
foreach(family multistage warpgroup)
    run(0 tune ${deep} --type split --limbs 2 --family ${family} --tile 64x16 --split 1 --cluster 1x1x1 --stages 2
        --teams 1 --time 2 --csv ${FOLDER}/typed.csv)
    file(READ ${FOLDER}/typed.csv rows)
    expect(rows "\n\"shapes\",split,[^\n]*\"${family}:tile=64x16x64[^\n]*limbs=2[^\n]*\",0,model,checked")
endforeach()
run(2 tune ${deep} --type f32 --limbs 2)
expect(err "needs type split")
set(large -m 2048 -n 2048 -k 2048)
run(0 explain ${large} --type split)
expect(out "limbs=2.*for the limbs of A, for the limbs of B")
run(0 explain ${large} --type f32)
expect(out "With GEMMLET_PRECISION_SPLIT")

run(0 tune --random 3 --type i8 --pointers aligned --epilogue relu --catalogue --time 2 --json)
expect_json(aligned shapes 0 pointers)
expect_json(relu shapes 0 epilogue)
refused(2 "its own columns" tune --shapes ${FOLDER}/good.csv --epilogue relu)

# ---- Bad candidates ----

set(PROGRAM ${RIGGED})

# One that skips its last tile runs straight after the default has left a right C.
set(ENV{RIG} "bad")
run(1 tune ${small} --config ${one_kernel} --band 2 --json)
expect_json(checked shapes 0 candidates 0 status)
expect_json(wrong shapes 0 candidates 1 status)
expect_json("C\\(64, 0\\) .*nan.*" shapes 0 candidates 1 note)

set(ENV{RIG} "gpu bad")
run(0 tune ${small} --config ${one_kernel} --band 1:8 --timeout 1 --time 200 --csv ${FOLDER}/bad.csv)
file(READ ${FOLDER}/bad.csv csv)
expect(csv "band=1\",0,model,timed,")
expect(csv "band=2\",0,model,wrong,0,")
expect(csv "band=3\",0,model,faulted,0,[^\n]*illegal memory access")
expect(csv "band=4\",0,model,faulted,0,[^\n]*the worker died")
expect(csv "band=5\",0,model,hung,0,")
expect(csv "band=6\",0,model,faulted,0,")
expect(csv "band=7\",0,model,refused,0,[^\n]*\"ptxas said \"\"no\"\"\"\n")
expect(csv "band=8\",0,model,timed,")
expect(out "stages=7,band=[18] \\*\n.*5 went wrong")
expect(err "hung: ${one_kernel},band=5")

# ---- The search ----

# Cache policies are reached only as neighbours.
set(ENV{RIG} "gpu")
set(narrowed --family warpgroup --tile 64x32:48:16 --stages 7 --teams 1 --cluster 1x1x1 --swap 0 --time 200)
set(file ${FOLDER}/small.tuning)
run(0 tune ${small} ${narrowed} --out ${file} --json)
expect_json(${fastest} shapes 0 config)
expect_json("10|10.0*|9.9999.*" shapes 0 tuned_us)
expect_json(1 winners_outside_catalogue)
expect(out "\"source\": \"neighbour\"")

# The gain counts each shape's calls, whether its times are new or the file's, and leaves out a shape that has none.
file(WRITE ${FOLDER}/counted.csv "m,n,k,calls\n70,16,64,300\n71,16,64,20\n1000000,1000000,64,5\n")
run(0 tune --shapes ${FOLDER}/counted.csv --config ${fastest} --time 200 --out ${FOLDER}/counted.tuning --json)
expect_json(320 timed_calls)
expect_json("3200|3200\\.00.*|3199\\.99.*" calls_tuned_us)
string(JSON before GET "${out}" calls_default_us)
string(REGEX REPLACE "\\..*" "" before ${before})
math(EXPR gain "(${before} - 3200) / 100")
run(0 tune --shapes ${FOLDER}/counted.csv --config ${fastest} --out ${FOLDER}/counted.tuning)
expect(out "2 in the file.*Predicted gain: ${gain}[0-9][0-9]\\.[0-9] us in 320 calls, from [0-9.]+ us to 3200\\.0 us")

run(0 tune ${small} --verify ${file} --json)
expect_json(file shapes 0 candidates 1 source)
expect_json(tuned shapes 0 status)
set(ENV{RIG} "gpu fluke")
run(1 tune ${small} --verify ${file})
expect(out "0.91x +slower: ${fastest}")

# Tuning again keeps an entry that is better than all that the pins allow.
set(ENV{RIG} "gpu")
run(0 tune ${small} --config ${one_kernel} --again --out ${file} --json)
expect_json(${fastest} shapes 0 config)

# A complex product is logged, tuned and served under its own type and sizes.
set(ENV{RIG} "gpu")
set(PROGRAM ${shipped})
set(ENV{GEMMLET_LOG} ${FOLDER}/complex.csv)
run(0 run ${small} --type ctf32 --layout tn --beta 0 --beta-imag 1)
unset(ENV{GEMMLET_LOG})
file(READ ${FOLDER}/complex.csv log)
expect(log "calls\nctf32,cf32,tn,70,16,64,1,70,16,16,,,,addend, +[0-9]+\n$")
set(PROGRAM ${RIGGED})
set(complex_fastest warpgroup:tile=64x48x32,warps=4x1,stages=7,load_b=cs)
run(0 tune --shapes ${FOLDER}/complex.csv --config ${complex_fastest} --out ${FOLDER}/complex.tuning)
file(READ ${FOLDER}/complex.tuning entries)
expect(entries "type=ctf32 out=cf32 layout=tn m=70 n=16 k=64 batch=1 epilogue=addend config=${complex_fastest}")
set(PROGRAM ${shipped})
set(ENV{GEMMLET_TUNING} ${FOLDER}/complex.tuning)
run(0 run ${small} --type ctf32 --layout tn --beta 1 --conjugate a --json)
expect_json(${complex_fastest} config)
run(0 explain -m 70 -n 32 -k 128 --type tf32 --layout nt --beta 1 --json)
expect_json("cost model" origin)
unset(ENV{GEMMLET_TUNING})
set(PROGRAM ${RIGGED})

foreach(doubt noisy narrow fluke)
    set(ENV{RIG} "gpu ${doubt}")
    run(0 tune ${small} --config ${fastest} --json)
    expect_json("default kept" shapes 0 status)
    expect_json("1|1.0*" default_over_tuned)
endforeach()

set(ENV{XDG_CACHE_HOME} ${FOLDER}/good.csv)
run(0 tune ${small} --config ${fastest})
expect(err "slow without the kernel cache: .*good.csv")
unset(ENV{XDG_CACHE_HOME})

set(ENV{RIG} "gpu driver-only")
run(0 tune ${small} --time 200 --json)
expect(err "Only the catalogue is searched.*NVRTC")
expect(out "\"config\": \"multistage.*\"built_in\": true")
expect_none(out "\"built_in\": false")
expect_json(0 shapes 0 untried)

# ---- Lists ----

# Most costly first, with equal shapes merged, an oversized one skipped, and names kept as text.
string(ASCII 27 escape)
file(WRITE ${FOLDER}/list.csv "group,m,n,k,calls\nrare,64,64,128,1\n\"=1+<b>&\"\"${escape}\",8,8,8,5000\n"
                              "huge,1000000,1000000,64,1\nsame,8,8,8,1000\n")
set(ENV{RIG} "gpu")
run(0 tune --shapes ${FOLDER}/list.csv --config ${fastest} --json --csv ${FOLDER}/all.csv --plot ${FOLDER}/all.svg)
expect_json("=1\\+<b>&\"\\?" shapes 0 group)
expect_json(6000 shapes 0 calls)
expect_json(tuned shapes 1 status)
expect_json("the matrices take 2000.3 GB.*" shapes 2 note)
file(READ ${FOLDER}/all.csv csv)
expect(csv "\n\"'=1\\+<b>&\"\"\\?\",bf16,bf16,nn,8,8,8,")
file(READ ${FOLDER}/all.svg svg)
expect(svg ">=1\\+&#60.b&#62.&#38.&#34.\\?/bf16.*>64x48<.*<circle.*</svg>")

# ---- Stopping and resuming ----

foreach(ending "kill;Subprocess killed" "ctrl-c;1")
    list(GET ending 0 how)
    list(GET ending 1 code)
    set(ten tune -m 8:80:8 -n 16 -k 64 --config ${fastest} --out ${FOLDER}/${how}.tuning)
    set(ENV{RIG} "gpu ${how}")
    run("${code}" ${ten})
    expect_entries(${FOLDER}/${how}.tuning 3)
    if(how STREQUAL ctrl-c)
        expect(out "7 not reached, 3 tuned")
        expect(err "interrupted")
    endif()
    set(ENV{RIG} "gpu")
    run(0 ${ten})
    expect(err "^\\[4/10\\]")
    expect(out "7 tuned, 3 in the file")
    expect_entries(${FOLDER}/${how}.tuning 10)
endforeach()

# A file that is not a tuning file is refused before any search, and left as it was.
refused(1 "good.csv" tune ${small} --out ${FOLDER}/good.csv)
file(READ ${FOLDER}/good.csv csv)
expect(csv "^m,n,k\n8,8,8\n$")

# ---- explain ----

set(PROGRAM ${shipped})
run(0 explain --help)
expect(out "--json.*Example:\n  gemmlet explain")
refused(2 "-n is missing" explain -m 8)
refused(2 "lda is 3" explain ${small} --lda 3)
refused(2 "multiple of 16" explain ${small} --config warpgroup:tile=64x20x64,warps=4x1,stages=2)

run(0 explain ${small} --tuning ${file})
expect(out "config +${fastest}\nwhy +line [0-9]+ of .*small.tuning names it\ndefault .*outside the catalogue")
run(0 explain -m 72 -n 16 -k 64 --tuning ${file} --json)
expect_json("cost model" origin)

# With the emulator's small cache, only products without the matrix unit are clearly limited by arithmetic.
run(0 explain -m 4096 -n 4096 -k 4096 --type f32 --config multistage:tile=128x128x16,warps=4x2,stages=3 --json)
expect_json(forced origin)
expect_json(1024 blocks)
expect_json(compute limit)
expect_json(0 workspace_bytes)

run(0 explain -m 2048 -n 50257 -k 768 --config ${one_kernel},swap=1)
expect(out "workspace +[0-9]+ bytes, for a packed copy of B\n.*Pad ldb from 50257 to 50264.*Pad ldc")
expect_none(out "Pad lda")

run(0 explain -m 256 -n 512 -k 1024 --type f32xbf16 --layout ntt --epilogue bias_m --batch 2 --pointers any)
expect(out "type=bf16xf32 out=bf16 layout=nt m=512 n=256 k=1024 batch=2 unaligned=abc epilogue=bias_n\n")
expect(out "packed copy of B.*GEMMLET_ALIGNED_POINTERS.*store it as bf16")
run(0 explain -m 256 -n 512 -k 1024 --layout ntt --epilogue silu+gate)
expect(out "layout=ntt m=256 n=512 .*gated=1.*in the catalogue")
