# Sets LINKMETER_HAVE_HIP, and with it defines the target hip_runtime and linkmeter_hip_sources().
# CMake's own HIP language does not support the layout of Debian's ROCm, so hipcc is run directly.
set(LINKMETER_HIP AUTO CACHE STRING "Build the HIP module: AUTO, ON (or fail) or OFF")
if(NOT LINKMETER_HIP)
    linkmeter_report("HIP module" out "LINKMETER_HIP is OFF")
    return()
endif()

find_program(HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
if(NOT HIPCC)
    linkmeter_report_missing("HIP module" LINKMETER_HIP
        "no hipcc is in ROCM_PATH, PATH or /opt/rocm")
    return()
endif()

# Headers and runtime come from the same ROCm as the compiler.
file(REAL_PATH ${HIPCC} hipcc_file)
cmake_path(SET ROCM_ROOT NORMALIZE ${hipcc_file}/../..)
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${ROCM_ROOT}/include NO_DEFAULT_PATH)
find_library(HIP_LIBRARY amdhip64 HINTS ${ROCM_ROOT} NO_DEFAULT_PATH
    PATH_SUFFIXES lib lib64 lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
if(NOT HIP_INCLUDE_DIR OR NOT HIP_LIBRARY)
    linkmeter_report_missing("HIP module" LINKMETER_HIP
        "${ROCM_ROOT} lacks hip_runtime_api.h or libamdhip64.so")
    return()
endif()

# Without HIP_PLATFORM, hipcc may hand its work to nvcc on a machine that has both.
set(hipcc_command ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${HIPCC} -x hip -std=c++20)

# A target needs both the compiler and the device libraries to know it, so each is tried.
set(hip_log ${PROJECT_BINARY_DIR}/hip-targets.log)
if(NOT CMAKE_HIP_ARCHITECTURES)
    set(trial ${PROJECT_BINARY_DIR}/CMakeFiles/hip_trial.cu)
    file(WRITE ${trial} "__attribute__((global)) void trial() {}\n")
    file(WRITE ${hip_log} "")
    set(accepted)
    foreach(target gfx900 gfx906 gfx908 gfx90a gfx942 gfx950  # MI25 to MI350
                   gfx1030 gfx1100 gfx1101 gfx1200 gfx1201)   # RDNA 2 to 4
        execute_process(
            COMMAND ${hipcc_command} --offload-arch=${target} --cuda-device-only -nogpuinc
                    -c ${trial} -o ${trial}.o
            RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
        file(APPEND ${hip_log} "${target}: exit ${status}\n${output}")
        if(status EQUAL 0)
            list(APPEND accepted ${target})
        endif()
    endforeach()
    set(CMAKE_HIP_ARCHITECTURES "${accepted}" CACHE STRING "AMD targets to compile for" FORCE)
endif()
if(NOT CMAKE_HIP_ARCHITECTURES)
    linkmeter_report_missing("HIP module" LINKMETER_HIP
        "${HIPCC} compiles for no known GPU (see ${hip_log})")
    return()
endif()

add_library(hip_runtime INTERFACE IMPORTED)
target_link_libraries(hip_runtime INTERFACE ${HIP_LIBRARY})
target_compile_definitions(hip_runtime INTERFACE __HIP_PLATFORM_AMD__)
target_include_directories(hip_runtime INTERFACE ${HIP_INCLUDE_DIR})

# Compiles the given sources with hipcc, into `target`.
function(linkmeter_hip_sources target)
    list(TRANSFORM CMAKE_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
    foreach(source IN LISTS ARGN)
        cmake_path(GET source FILENAME name)
        set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.hip.o)
        add_custom_command(OUTPUT ${object}
            COMMAND ${hipcc_command} ${targets} -O3 -fPIC -fvisibility=hidden -DLINKMETER_HIP
                    ${linkmeter_warnings} $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror>
                    -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/src
                    -MD -MF ${object}.d -c ${source} -o ${object}
            DEPENDS ${source}
            DEPFILE ${object}.d
            COMMENT "Building HIP object ${name}.hip.o"
            COMMAND_EXPAND_LISTS VERBATIM)
        target_sources(${target} PRIVATE ${object})
    endforeach()
endfunction()

set(LINKMETER_HAVE_HIP TRUE)
list(JOIN CMAKE_HIP_ARCHITECTURES " " architectures)
linkmeter_report("HIP module" in "${HIPCC}, for ${architectures}")
