# One source, two modules: *.cpp is host code, and *.cu holds the kernels and their launchers.
file(GLOB host_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS *.cu)
add_custom_target(gpu_modules)

function(linkmeter_module vendor)
    set(target linkmeter_${vendor})
    string(TOUPPER ${target} definition)
    add_library(${target} MODULE ${host_sources})
    linkmeter_group_sources(${target})
    add_dependencies(gpu_modules ${target})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME linkmeter-${vendor}
        CXX_VISIBILITY_PRESET hidden
        CUDA_VISIBILITY_PRESET hidden
        VISIBILITY_INLINES_HIDDEN ON)
    target_compile_definitions(${target} PRIVATE ${definition})
    target_link_libraries(${target} PRIVATE linkmeter_options fmt::fmt-header-only ${ARGN})
    # A module stands alone: a call into the executable fails here, not when a user loads it.
    target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
endfunction()

if(LINKMETER_HAVE_CUDA)
    linkmeter_module(cuda CUDA::cudart_static)
    target_sources(linkmeter_cuda PRIVATE ${kernel_sources})
    # Kernels may call constexpr functions of shared headers, as they may in HIP.
    target_compile_options(linkmeter_cuda PRIVATE
        "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Wno-deprecated-gpu-targets>")
endif()

if(LINKMETER_HAVE_HIP)
    linkmeter_module(hip hip_runtime)
    linkmeter_hip_sources(linkmeter_hip ${kernel_sources})
endif()
