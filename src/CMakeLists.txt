# A folder includes only those before it; tests/layering.cmake holds it to that.
set(KILN_LAYERS base cuda source contract ptx store problem process check/rewrite compile cache runtime check/launch variant
    search trial tune dispatch builtin prebuild CACHE INTERNAL "")
list(TRANSFORM KILN_LAYERS APPEND "/*.c" OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})

file(GLOB_RECURSE embedded RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS
    "${PROJECT_SOURCE_DIR}/kernel_sources/*" "${PROJECT_SOURCE_DIR}/templates/*.cu" "${PROJECT_SOURCE_DIR}/templates/*.cuh")
list(FILTER embedded EXCLUDE REGEX "^kernel_sources/(check|runtime|trial)/.*\\.cuh?$")
list(TRANSFORM embedded PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE embedded_paths)
add_custom_command(OUTPUT embedded.c
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.c "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded}"
        -P "${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake"
    DEPENDS ${embedded_paths} "${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake"
    VERBATIM)

set(dependencies PkgConfig::JANSSON PkgConfig::XXHASH Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(kiln_objects OBJECT ${sources} embedded.c)
target_include_directories(kiln_objects PUBLIC . ../include)
target_link_libraries(kiln_objects PUBLIC ${dependencies})
# Where a statically linked program looks last for the worker and the emulator.
if(PROJECT_IS_TOP_LEVEL)
    set(prefix "${CMAKE_INSTALL_PREFIX}")
else()
    set(prefix "${PROJECT_BINARY_DIR}")
endif()
set_source_files_properties(base/install.c PROPERTIES COMPILE_DEFINITIONS
    "KILN_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\";KILN_PREFIX=\"${prefix}\"")

# The library with its insides showing, for the worker, the emulator and the tests.
add_library(kiln_internal STATIC)
target_link_libraries(kiln_internal PUBLIC kiln_objects)
set_target_properties(kiln_internal PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(kiln SHARED)
target_link_libraries(kiln PRIVATE kiln_objects)
target_link_options(kiln PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/kiln.map")
set_target_properties(kiln PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# One object whose internal names are local, so that they cannot clash with an application's.
add_custom_command(OUTPUT kiln.o
    COMMAND ${CMAKE_LINKER} -r -o kiln.o $<TARGET_OBJECTS:kiln_objects>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden kiln.o
    DEPENDS kiln_objects $<TARGET_OBJECTS:kiln_objects>
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(kiln_static STATIC kiln.o)
target_link_libraries(kiln_static PRIVATE "$<BUILD_INTERFACE:${dependencies}>"
    "$<INSTALL_INTERFACE:jansson;xxhash;Threads::Threads;${CMAKE_DL_LIBS};m>")
set_target_properties(kiln_static PROPERTIES OUTPUT_NAME kiln EXPORT_NAME static LINKER_LANGUAGE C)

foreach(library kiln kiln_static)
    target_include_directories(${library} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
endforeach()
add_library(kiln::kiln ALIAS kiln)
add_library(kiln::static ALIAS kiln_static)

add_executable(kiln-worker worker_main.c)
target_link_libraries(kiln-worker PRIVATE kiln_internal)
set_target_properties(kiln-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KILN_PRIVATE_DIR}")

file(GLOB sources CONFIGURE_DEPENDS emulator/*.c emulator/instructions/*.c)
add_library(kiln_interpreter STATIC ${sources})
target_link_libraries(kiln_interpreter PUBLIC kiln_internal)
# Instructions choose their own rounding, and none may be fused with its neighbour.
target_compile_options(kiln_interpreter PRIVATE -frounding-math -ffp-contract=off -fno-math-errno)
set_target_properties(kiln_interpreter PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB sources CONFIGURE_DEPENDS emulator/driver/*.c)
add_library(kiln-emulator MODULE ${sources})
target_link_libraries(kiln-emulator PRIVATE kiln_interpreter)
# It exports only the driver's names, and its calls to them must not reach a real driver in the same process.
target_link_options(kiln-emulator PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:--as-needed)
set_target_properties(kiln-emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${KILN_PRIVATE_DIR}")

# An application that builds only its own target needs them too.
add_dependencies(kiln kiln-worker kiln-emulator)
add_dependencies(kiln_static kiln-worker kiln-emulator)
