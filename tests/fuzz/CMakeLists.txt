# For tests/support/sandbox.hpp.
add_compile_definitions(LINKMETER_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
option(LINKMETER_FUZZ "Link the fuzz targets with libFuzzer; needs the fuzz preset's flags" OFF)

# Other builds only compile the targets, which keeps them in step with the parsers.
if(NOT LINKMETER_FUZZ)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_library(fuzz_sources OBJECT ${sources})
    target_link_libraries(fuzz_sources PRIVATE linkmeter_options)
    target_compile_options(fuzz_sources PRIVATE -O0)
    return()
endif()

# The preset instruments the product's own libraries, which makes them slow to compile. So headers
# are read once, and only the libraries in which a target spends its time are optimised.
target_precompile_headers(linkmeter_options INTERFACE <algorithm> <cmath> <filesystem> <functional>
    <set> <fmt/format.h> ${PROJECT_SOURCE_DIR}/src/model/run.hpp)
foreach(library model topology import analysis reports)
    target_compile_options(linkmeter_${library} PRIVATE -O1)
endforeach()

add_library(fuzz_driver OBJECT driver.cpp)
target_link_libraries(fuzz_driver PUBLIC linkmeter_options fmt::fmt)

function(linkmeter_fuzzer name library)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_driver linkmeter_${library})
    target_precompile_headers(fuzz_${name} REUSE_FROM fuzz_driver)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

linkmeter_fuzzer(criteria store)
linkmeter_fuzzer(hosts model)
linkmeter_fuzzer(import import)
linkmeter_fuzzer(kernel_files launch)
linkmeter_fuzzer(launcher cluster)
linkmeter_fuzzer(quantities model)
linkmeter_fuzzer(run_file reports)
linkmeter_fuzzer(transfers probes)
linkmeter_fuzzer(xml topology)
