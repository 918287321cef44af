# The man page and the completion are written from the commands' own options.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(linkmeter-manual ${sources})
linkmeter_group_sources(linkmeter-manual)
set_target_properties(linkmeter-manual PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(linkmeter-manual PRIVATE linkmeter_cli fmt::fmt)
target_compile_definitions(linkmeter-manual PRIVATE LINKMETER_VERSION="${PROJECT_VERSION}")

set(share ${PROJECT_BINARY_DIR}/share)
set(pages ${share}/man/man1/linkmeter.1 ${share}/bash-completion/completions/linkmeter)
add_custom_command(OUTPUT ${pages} COMMAND linkmeter-manual ${pages} DEPENDS linkmeter-manual
    COMMENT "Writing the man page and the bash completion")
add_custom_target(manual ALL DEPENDS ${pages})
