# gemmlet tune on logs with many token counts, and on beta. PROGRAM is the build that rigged.c describes, and FOLDER
# is for the test's files.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)
set(ENV{GEMMLET_DEVICE} emu:sm_90a)
set(ENV{RIG} gpu)
file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
file(CHMOD ${FOLDER} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
set(ENV{HOME} ${FOLDER})
unset(ENV{XDG_CACHE_HOME})
set(second warpgroup:tile=64x48x64,warps=4x1,stages=7)
set(fastest ${second},load_b=cs)
set(pins --config ${second} --load-b default,cs)

# Writes NAME.csv, with `row` for each count in place of @, and sets `tune` to the command that tunes it.
function(write_log name row)
    set(text "layout,m,n,k,ldc,epilogue,calls\n")
    foreach(count IN LISTS ARGN)
        string(REPLACE @ ${count} line "${row}\n")
        string(APPEND text "${line}")
    endforeach()
    file(WRITE ${FOLDER}/${name}.csv "${text}")
    set(tune tune --shapes ${FOLDER}/${name}.csv ${pins} --time 1000 --out ${FOLDER}/${name}.tuning PARENT_SCOPE)
endfunction()

# NAME.tuning has an entry for each of these sizes of that side, and no other.
function(expect_sizes name side)
    file(READ ${FOLDER}/${name}.tuning text)
    string(REGEX MATCHALL " ${side}=[0-9:]+" sizes "${text}")
    list(TRANSFORM sizes REPLACE ".*=" "")
    list(SORT sizes COMPARE NATURAL)
    expect(sizes "^${ARGN}$")
endfunction()

foreach(count RANGE 17 32)
    list(APPEND sixteen ${count})
endforeach()
foreach(count RANGE 65 190 3)
    list(APPEND long ${count})
endforeach()

# ---- Which shapes become ranges ----

# The ranges leave no gap, and a count that takes much of the time has an entry of its own too.
write_log(server "nt,@,16,64,0,,1" 1 5 ${long})
file(APPEND ${FOLDER}/server.csv "nt,100,16,64,0,,1000\n")
set(ENV{RIG} "gpu kill")
run("Subprocess killed" ${tune})
expect_sizes(server m 65:128 100 129:192)
set(ENV{RIG} gpu)
run(0 ${tune} --json --csv ${FOLDER}/all.csv)
expect_sizes(server m 1 2:8 9:16 17:32 33:64 65:128 100 129:192)
expect_json("in the file" shapes 2 status)
expect_json(100 shapes 0 m)
expect_json("" shapes 0 range)
expect(out "\"m\": 128,[^}]*\"calls\": 22,[^}]*\"range\": \"m=65:128\"")
expect(out "\"m\": 64,[^}]*\"calls\": 0,[^}]*\"range\": \"m=33:64\",[^}]*\"status\": \"tuned\"")
file(READ ${FOLDER}/all.csv csv)
expect(csv ",range,worst_over_default,worst_at,note\n.*,m=33:64,0\\.[0-9]+,[0-9]+,")

run(0 explain -m 40 -n 16 -k 64 --layout nt --tuning ${FOLDER}/server.tuning)
expect(out "config +${fastest}\nwhy +line [0-9]+ of .*server.tuning names it; its entry is for [^\n]* m=33:64 ")

# A longer log adds only what is new.
file(APPEND ${FOLDER}/server.csv "nt,150,16,64,0,,1\nnt,200,16,64,0,,1\n")
run(0 ${tune})
expect(out "256x16x64x1/m=193:256 .*1 tuned, 8 in the file")

# The count may be n, as it is in the entries' m for a column-major C, or k.
write_log(transposed "ntt,16,@,64,0,,1" ${sixteen})
run(0 ${tune})
expect_sizes(transposed m 17:32)
write_log(columns "nt,16,@,64,32,,1" ${sixteen})
run(0 ${tune})
expect_sizes(columns n 17:32)
write_log(gradient "tn,16,16,@,0,,1" ${sixteen})
run(0 ${tune})
expect_sizes(gradient k 17:32)

# A range of unaligned products is searched on an unaligned one, although its last size is round.
write_log(tight "nt,16,@,64,0,,1" ${sixteen} 33 34)
run(0 ${tune})
expect(out "16x64x64x1/ldc:162/n=33:64")
expect_sizes(tight n 17:32 24 32 33:64)

list(SUBLIST sixteen 0 15 fifteen)
write_log(small "nt,@,16,64,0,,1" ${fifteen})
run(0 ${tune})
expect_sizes(small m ${fifteen})
write_log(exact "nt,@,16,64,0,,1" ${sixteen})
run(0 ${tune} --exact)
expect_sizes(exact m ${sixteen})
run(0 tune -m 17:32 -n 16 -k 64 ${pins} --out ${FOLDER}/flags.tuning)
expect_sizes(flags m ${sixteen})

# ---- A winner that loses elsewhere in its range ----

write_log(cliff "nt,@,16,64,0,,1" 128 127 126 125 124 123 122 121 120 119 118 117 116 115 114 113)
set(verify tune --shapes ${FOLDER}/cliff.csv --verify ${FOLDER}/cliff.tuning)
foreach(where first inside)
    set(ENV{RIG} gpu)
    run(0 ${tune} --again --json)
    expect_json(${fastest} shapes 0 config)
    run(0 ${verify})
    expect(out "/m=65:128 .*Shapes: 1 tuned")

    set(ENV{RIG} "gpu cliff-${where}")
    run(1 ${verify})
    expect(out "slower: at m=[0-9]+, the entry on line 2 takes 2.00 times as long")
    run(0 ${tune} --again --json)
    expect_json(${second} shapes 0 config)
    expect(out "\"worst_over_default\": 2[.0]*,")
    run(0 ${verify})
endforeach()
run(0 tune --shapes ${FOLDER}/cliff.csv --config ${fastest} --json)
expect_json("default kept" shapes 0 status)

set(ENV{RIG} "gpu wrong-first")
run(0 ${tune} --again)
expect(err "wrong: ${fastest}: at m=65: ")
expect(out "/m=65:128 [^\n]* ${second} \\*")

# ---- beta ----

# An entry without the addend serves such calls, and can be verified on them, but they are still to be tuned.
set(ENV{RIG} gpu)
write_log(beta "nt,@,16,64,0,,1" 40)
run(0 ${tune})
write_log(beta "nt,@,16,64,0,addend,1" 40)
run(0 tune --shapes ${FOLDER}/beta.csv --verify ${FOLDER}/beta.tuning)
expect(out "epilogue:addend .*Shapes: 1 tuned")
run(0 ${tune})
expect_sizes(beta m 40 40)
file(READ ${FOLDER}/beta.tuning text)
expect(text "batch=1 config=.*batch=1 epilogue=addend config=")
