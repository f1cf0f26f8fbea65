cmake_minimum_required(VERSION 3.22)
file(STRINGS include/kiln/context.h version REGEX "define KILN_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(kiln VERSION ${version} LANGUAGES C
    DESCRIPTION "Specialise, compile, cache, tune and launch CUDA kernels at run time")

option(KILN_BUILD_TESTS "Build the tests, which need cmocka" OFF)
if(PROJECT_IS_TOP_LEVEL)
    find_package(MPI QUIET COMPONENTS C)
endif()
option(KILN_MPI "Build kiln-mpi, the tuner for clusters" ${MPI_C_FOUND})
option(KILN_WERROR "Treat warnings as errors" OFF)
set(KILN_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

# The build tree has the shape of an installed prefix, so that either can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
set(KILN_PRIVATE_DIR "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/kiln")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -Wvla -Wno-missing-field-initializers
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
    $<$<BOOL:${KILN_WERROR}>:-Werror>)
if(KILN_SANITIZE)
    add_compile_options(-fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # The end of an empty list is NULL + 0, which every compiler defines and older Clangs still report.
    add_compile_options(-fno-sanitize=pointer-overflow)
    add_link_options(-fsanitize=${KILN_SANITIZE})
    add_compile_definitions(KILN_EXACT_ALLOCATIONS)
endif()

add_subdirectory(src)
add_subdirectory(tools)
include(cmake/kiln_embed.cmake)
if(KILN_BUILD_TESTS)
    enable_language(CXX)
    enable_testing()
    add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(examples)
endif()
include(cmake/install.cmake)
