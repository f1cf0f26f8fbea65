pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC kiln_internal PkgConfig::CMOCKA)
set_source_files_properties(support/files.c PROPERTIES COMPILE_DEFINITIONS "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

# FOLDER/NAME.c is the program FOLDER_NAME, labelled FOLDER.
list(TRANSFORM KILN_LAYERS APPEND "/*.c" OUTPUT_VARIABLE patterns)
file(GLOB programs RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${patterns}
    check/*.c emulator/*.c command/*.c docs/*.c examples/*.c gpu/*.c guest/*.c)
foreach(program IN LISTS programs)
    string(REGEX REPLACE "(.*)/(.*)\\.c" "\\1_\\2" name "${program}")
    cmake_path(GET program PARENT_PATH folder)
    add_executable(${name} ${program})
    target_link_libraries(${name} PRIVATE test_support)
    # Optimising a sanitized test takes far longer than it saves, unless the test works out references itself.
    if(KILN_SANITIZE AND NOT folder MATCHES "builtin|emulator|gpu")
        target_compile_options(${name} PRIVATE -O0)
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS ${folder} SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# What ThreadSanitizer runs.
set(threaded emulator_driver dispatch_template dispatch_policy check_launch cache_lookup prebuild_prebuild
    store_records guest_sharing runtime_launch variant_constants)
add_custom_target(threaded_tests DEPENDS ${threaded} kiln_command)
set_property(TEST ${threaded} APPEND PROPERTY LABELS threads)

# The sanitizers pass over these, which are slow under them and run no code of the library's that others do not.
set_property(TEST examples_demo command_bench command_bench_range APPEND PROPERTY LABELS whole_programs)

# The longest start first, so that no core waits for them at the end.
set_tests_properties(command_check tune_ranges tune_reach tune_verdicts PROPERTIES COST 60)

target_link_options(guest_allocation_failure PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=strdup)
add_subdirectory(fuzz)

add_executable(cpp_arguments runtime/cpp_arguments.cpp)
target_link_libraries(cpp_arguments PRIVATE kiln::kiln)
set_target_properties(cpp_arguments PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
add_dependencies(runtime_cpp_arguments cpp_arguments)

add_executable(kiln-batch batch/main.c $<TARGET_OBJECTS:kiln_command>)
target_link_libraries(kiln-batch PRIVATE kiln_commands)
target_link_options(kiln-batch PRIVATE LINKER:--wrap=main,--wrap=exit)
set_target_properties(kiln-batch PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(command_check kiln-batch)

add_test(NAME layering COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" "-DLAYERS=${KILN_LAYERS}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/layering.cmake")

set(device_ptx "-DROOT=${PROJECT_SOURCE_DIR}" -P "${PROJECT_SOURCE_DIR}/cmake/device_ptx.cmake")
add_test(NAME device_ptx_is_current COMMAND ${CMAKE_COMMAND} ${device_ptx})
add_custom_target(device_ptx COMMAND ${CMAKE_COMMAND} "-DKILN=$<TARGET_FILE:kiln_command>" ${device_ptx} DEPENDS kiln_command)

target_link_libraries(emulator_conformance PRIVATE kiln_interpreter)
target_link_libraries(emulator_heap PRIVATE kiln_interpreter)
