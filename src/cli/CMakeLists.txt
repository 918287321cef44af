linkmeter_library(cli OPTIMIZE 1 PUBLIC linkmeter_workflow linkmeter_import linkmeter_reports
    PRIVATE CLI11::CLI11)
target_compile_definitions(linkmeter_cli PRIVATE LINKMETER_VERSION="${PROJECT_VERSION}")

add_executable(linkmeter main.cpp)
target_link_libraries(linkmeter PRIVATE linkmeter_cli)

# It runs a program that is built here.
if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(manual)
endif()
