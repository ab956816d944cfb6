# find_package(gemmlet) gives the targets gemmlet::gemmlet, static, emu, blas and cublas. Each is also a component.
include(${CMAKE_CURRENT_LIST_DIR}/gemmletTargets.cmake)

foreach(gemmlet_component IN LISTS gemmlet_FIND_COMPONENTS)
    if(TARGET gemmlet::${gemmlet_component})
        set(gemmlet_${gemmlet_component}_FOUND TRUE)
    elseif(gemmlet_FIND_REQUIRED_${gemmlet_component})
        set(gemmlet_FOUND FALSE)
        set(gemmlet_NOT_FOUND_MESSAGE
            "\"${gemmlet_component}\" is not one of the components gemmlet, static, emu, blas and cublas.")
    endif()
endforeach()
