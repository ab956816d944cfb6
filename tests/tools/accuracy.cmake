# gemmlet-accuracy on the emulator, which has no peer: the errors are printed, and the program does not pass.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

run(1 --device emu:sm_80 --side 16 --longest-k 1024 --config multistage:tile=128x64x64,warps=4x2,stages=3,limbs=2)
expect(err "without a peer")
set(f32 "[0-9.]+e-0[78]")
foreach(data normal positive scaled)
    expect(out "\n${data} +1024 +nan +${f32} +${f32} +[0-9.]+e-0[45] +-?nan +yes ")
endforeach()

run(2 --longest-k 100)
expect(err "starts at 256")
