# What `cmake --install` puts where. The executable finds its modules and the MPI helper beside
# itself, so they share a directory, and bin/ holds a link.
set(program_dir lib/linkmeter)
configure_file(${CMAKE_CURRENT_LIST_DIR}/InstallSteps.cmake.in InstallSteps.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallSteps.cmake ALL_COMPONENTS)

# Each binary is an install component, so that a site can replace one with its own build.
function(linkmeter_install target component)
    if(NOT TARGET ${target})
        return()
    endif()
    # A build's own search path would be padded with empty entries, which mean the working directory.
    set_target_properties(${target} PROPERTIES
        INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${target} DESTINATION ${program_dir} COMPONENT ${component})
    install(CODE "bundle_libraries(\"$<TARGET_FILE:${target}>\")" COMPONENT ${component})
    add_custom_target(part-${component} DEPENDS ${target})
endfunction()

linkmeter_install(linkmeter program)
linkmeter_install(linkmeter_cuda cuda)
linkmeter_install(linkmeter_hip hip)
linkmeter_install(linkmeter-mpi mpi)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(CODE "link_program()")
install(DIRECTORY deploy DESTINATION share/linkmeter USE_SOURCE_PERMISSIONS)
install(CODE "set_program_path_in_deploy()")
install(DIRECTORY docs DESTINATION share/doc/linkmeter)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/linkmeter)
# The program writes its own man page and completion, so a cross build has none.
if(NOT CMAKE_CROSSCOMPILING)
    install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share)
endif()
