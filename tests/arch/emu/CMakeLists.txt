set(GEMMLET_AMD_LAYOUTS "" CACHE PATH "A folder of AMD's matrix register layouts to check the lane maps against")

foreach(name faults async_faults arithmetic driver)
    gemmlet_test_program(test_emu_${name} test_${name}.c rig.c)
    gemmlet_test(emu.${name} COMMAND test_emu_${name} LABELS sanitize)
endforeach()

gemmlet_test_program(test_emu_layouts test_layouts.c)
gemmlet_test(emu.layouts COMMAND test_emu_layouts ${GEMMLET_AMD_LAYOUTS} LABELS sanitize)

gemmlet_test_program(test_emu_unload test_unload.c)
add_dependencies(test_emu_unload gemmlet)
# malloc counts the blocks in its thread's cache as in use.
gemmlet_test(emu.unload COMMAND env GLIBC_TUNABLES=glibc.malloc.tcache_count=0 $<TARGET_FILE:test_emu_unload>
                                $<TARGET_FILE:gemmlet>)
