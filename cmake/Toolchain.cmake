# Build type, architectures, and the flags that all of memstrat's own targets share.

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or RelWithDebInfo" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

    # Asked of nvcc, because CMake's own "all" is a table that can be older than the toolkit.
    if(MEMSTRAT_EVERY_ARCHITECTURE)
        execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE codes
                        COMMAND_ERROR_IS_FATAL ANY)
        string(REGEX MATCHALL "[0-9]+" architectures "${codes}")
        list(SORT architectures COMPARE NATURAL)
        list(POP_BACK architectures newest) # Without "-real", it also gets PTX.
        list(TRANSFORM architectures APPEND -real)
        set(CMAKE_CUDA_ARCHITECTURES ${architectures} ${newest} CACHE STRING "" FORCE)
        unset(MEMSTRAT_EVERY_ARCHITECTURE CACHE)
    endif()
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(memstrat_options INTERFACE)
target_include_directories(memstrat_options INTERFACE ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(memstrat_options INTERFACE
    $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>
    MEMSTRAT_VERSION="${PROJECT_VERSION}"
    MEMSTRAT_MANAGED=$<BOOL:${MEMSTRAT_MANAGED}>)

# No contraction: the host must round as the kernel does, which fuses only where it says fmaf.
set(c_flags -ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
    -Wmissing-prototypes -Wvla -Wno-missing-field-initializers -Wno-missing-braces)
list(APPEND c_flags -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=) # Messages name files from the top.
set(cuda_flags --threads=0 -Xcompiler=-Wall,-Wextra -Wno-deprecated-gpu-targets $<$<CONFIG:Debug>:-G>)
if(MEMSTRAT_WERROR)
    list(APPEND c_flags -Werror)
    list(APPEND cuda_flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
if(MEMSTRAT_SANITIZE OR MEMSTRAT_FUZZ)
    set(sanitizers -fsanitize=address -fsanitize=undefined -fsanitize=float-cast-overflow)
    list(APPEND c_flags ${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
    target_compile_options(memstrat_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-fno-sanitize-recover=all>")
    target_link_options(memstrat_options INTERFACE ${sanitizers})
endif()
if(MEMSTRAT_THREAD_SANITIZE)
    target_compile_options(memstrat_options INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=thread;-g1>")
    target_link_options(memstrat_options INTERFACE -fsanitize=thread)
    # The loader would choose among a function's clones before the sanitizer is ready, and crash.
    list(APPEND c_flags "-Dtarget_clones(...)=")
endif()
if(MEMSTRAT_FUZZ)
    list(APPEND c_flags -fsanitize=fuzzer-no-link)
endif()
if(NOT PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    list(APPEND c_flags -O2) # A parent with no build type must not slow the strategies it times.
endif()
target_compile_options(memstrat_options INTERFACE "$<$<COMPILE_LANGUAGE:C>:${c_flags}>"
                       "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
