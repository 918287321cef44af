# Records one optional component for the summary that ends configuring. `state` is "in" or "out".
function(linkmeter_report component state detail)
    string(SUBSTRING "${component}             " 0 13 component)
    string(SUBSTRING "${state}     " 0 5 state)
    set_property(GLOBAL APPEND_STRING PROPERTY LINKMETER_SUMMARY "  ${component}${state}${detail}\n")
endfunction()

# Records an omitted component, and stops if its switch says that it must be in.
function(linkmeter_report_missing component switch reason)
    if(${switch} AND NOT ${switch} STREQUAL AUTO)
        message(FATAL_ERROR "${switch} is ${${switch}}, but ${reason}.")
    endif()
    linkmeter_report("${component}" out "${reason}")
endfunction()

# Adds indented lines below the summary, where they are the last thing on the screen.
function(linkmeter_warn text)
    set_property(GLOBAL APPEND_STRING PROPERTY LINKMETER_WARNINGS "\nWARNING\n${text}")
endfunction()

function(linkmeter_print_summary)
    get_property(warnings GLOBAL PROPERTY LINKMETER_WARNINGS)
    get_property(parts GLOBAL PROPERTY LINKMETER_SUMMARY)
    set(summary "linkmeter ${PROJECT_VERSION}: ${CMAKE_BUILD_TYPE} build by \
${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\n${parts}${warnings}")
    file(WRITE ${PROJECT_BINARY_DIR}/summary.txt "${summary}")
    message(STATUS "${summary}")
endfunction()
