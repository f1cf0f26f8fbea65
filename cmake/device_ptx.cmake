# Generates the .ptx files under kernel_sources with the command KILN. Without KILN, only tests that they are up to date.
cmake_minimum_required(VERSION 3.22)

# Makes NAME.ptx from NAME.cu, which reads the files that ARGN matches. It is for the oldest GPU that the compiler has,
# and `header` takes the place of its version and target.
function(generate name header)
    set(stem "${ROOT}/kernel_sources/${name}")
    list(TRANSFORM ARGN PREPEND "${ROOT}/" OUTPUT_VARIABLE patterns)
    file(GLOB sources ${patterns})
    set(hashes "")
    foreach(source IN LISTS sources)
        file(SHA256 "${source}" hash)
        string(APPEND hashes "${hash}")
    endforeach()
    string(SHA256 hash "${hashes}")
    cmake_path(GET stem FILENAME base)
    cmake_path(GET stem PARENT_PATH folder)
    set(heading "// Generated from ${base}.cu, whose sources hash to ${hash}.")
    if(NOT KILN)
        file(STRINGS "${stem}.ptx" found LIMIT_COUNT 1)
        if(NOT found STREQUAL heading)
            message(FATAL_ERROR "${name}.ptx is older than its sources. Run: cmake --build build --target device_ptx")
        endif()
        return()
    endif()
    execute_process(COMMAND "${KILN}" compile ${base}.cu --arch compute_75 --emit ptx
        WORKING_DIRECTORY "${folder}" OUTPUT_VARIABLE ptx COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX REPLACE "[ \t]*//[^\n]*" "" ptx "${ptx}")
    string(REGEX REPLACE "\n[ \t]*\\.(version|target|address_size|loc|file)[ \t][^\n]*" "" ptx "${ptx}")
    string(REGEX REPLACE "\\.section[^}]*}" "" ptx "${ptx}")
    # Functions become private, so that the assembler drops those never called.
    string(REGEX REPLACE "\\.(visible|extern) \\.func" ".func" ptx "${ptx}")
    string(REGEX REPLACE "\\.func( +\\([^)]*\\))? +(__assertfail|malloc|free)\n" ".extern \\0" ptx "${ptx}") # the driver has these
    string(REGEX REPLACE "[ \t]*\n[ \t\n]*\n" "\n" ptx "${ptx}")
    file(WRITE "${stem}.ptx" "${heading}${header}${ptx}")
endfunction()

# These are appended to users' modules, and take on their version and target.
foreach(level bounds full replay)
    generate(check/${level} "" kernel_sources/check/*.cu kernel_sources/check/*.cuh src/check/rewrite/layout*.h
        src/cuda/tensor_map.h)
endforeach()

# These use nothing newer than this, so every driver and GPU takes them.
set(oldest "\n.version 7.0\n.target sm_60\n.address_size 64")
generate(check/heap "${oldest}" kernel_sources/check/heap.cu* src/check/rewrite/layout*.h)
generate(runtime/sieve "${oldest}" kernel_sources/runtime/sieve.cu)
generate(trial/meter "${oldest}" kernel_sources/trial/meter.cu src/trial/meter_layout.h)

# The library gives it a version and a target that suit the GPU.
generate(runtime/graph_lock "" kernel_sources/runtime/graph_lock.cu)
