#include "compile/system_header.h"

#include "base/file.h"
#include "source/lexer.h"
#include <stdio.h>
#include <stdlib.h>

#define SOURCES "kernel_sources/"
#define STANDARD SOURCES "standard/"

static const char thrust_algorithms[] =
    " thrust/binary_search.h thrust/copy.h thrust/count.h thrust/equal.h thrust/extrema.h thrust/fill.h thrust/find.h "
    "thrust/for_each.h thrust/generate.h thrust/inner_product.h thrust/logical.h thrust/merge.h thrust/reduce.h "
    "thrust/remove.h thrust/replace.h thrust/reverse.h thrust/scan.h thrust/sequence.h thrust/sort.h thrust/swap.h "
    "thrust/transform.h thrust/transform_reduce.h thrust/unique.h thrust/device_ptr.h ";

/* What these have for device code is built in. */
static const char parts_of_the_runtime[] =
    " device_launch_parameters.h device_functions.h math_functions.h "
    "texture_fetch_functions.h surface_functions.h cuda_texture_types.h iso646.h ciso646 cstdbool stdalign.h ";

/* Only the host can call these libraries. Kernels rely on the types that their headers bring. */
static const char host_libraries[] = " cublas.h cublas_api.h cublasLt.h cublasXt.h cudnn.h cusparse.h cusparse_v2.h "
                                     "cusolverDn.h cusolverSp.h nccl.h ";

static const char host_headers[] =
    " iostream istream ostream fstream sstream iomanip ios iosfwd string string_view vector list forward_list "
    "deque map set unordered_map unordered_set queue stack valarray any memory random chrono thread mutex atomic "
    "future condition_variable filesystem regex stdexcept exception system_error typeinfo locale cctype ctype.h "
    "cerrno errno.h csignal signal.h cstdarg stdarg.h cfenv fenv.h strings.h malloc.h alloca.h memory.h unistd.h "
    "fcntl.h getopt.h dlfcn.h pthread.h omp.h mpi.h windows.h "
    "conio.h cuda_profiler_api.h cuda_gl_interop.h helper_cuda.h helper_functions.h helper_timer.h "
    "helper_string.h thrust/host_vector.h thrust/device_vector.h thrust/universal_vector.h thrust/device_malloc.h "
    "thrust/device_free.h Python.h mex.h complex.h wchar.h "
    "nvToolsExt.h sched.h semaphore.h dirent.h poll.h netdb.h termios.h libgen.h glob.h regex.h locale.h setjmp.h "
    "execinfo.h cxxabi.h immintrin.h xmmintrin.h emmintrin.h x86intrin.h arm_neon.h cpuid.h nvrtc.h nvml.h cupti.h "
    "nvJitLink.h cuda_occupancy.h cudaProfiler.h cudaGL.h curand.h npp.h nvjpeg.h ";
static const char host_folders[] =
    " cub/device/ sys/ linux/ arpa/ netinet/ nvtx3/ GL/ opencv2/ torch/ ATen/ c10/ pybind11/ ";

const embedded_file *system_header(bytes name)
{
    if (word_is_among(name, thrust_algorithms))
        name = bytes_of("thrust/execution_policy.h");
    else if (word_is_among(name, parts_of_the_runtime))
        name = bytes_of("cuda_runtime.h");
    else if (word_is_among(name, host_libraries))
        name = bytes_of("cublas_v2.h");
    for (const embedded_file *file = embedded_files; file->name; file++) {
        const char *folder = string_starts(file->name, STANDARD) ? STANDARD : SOURCES;
        if (string_starts(file->name, folder) && bytes_is(name, file->name + strlen(folder)))
            return file;
    }
    return NULL;
}

bool system_header_replaces_a_library(bytes name)
{
    return system_header(name) && (word_is_among(name, host_libraries) || bytes_is(name, "cublas_v2.h") ||
                                   word_starts_among(name, " thrust/ cub/ "));
}

/* C's headers go by their own names, so that the toolkit's headers find them. C++'s are kept under standard/: the
 * libcu++ of CUDA 12.0 includes a "limits" of its own, and NVRTC would give it Kiln's. */
const char *system_header_spelling(const embedded_file *file)
{
    if (string_starts(file->name, STANDARD) && strchr(file->name, '.'))
        return file->name + strlen(STANDARD);
    return string_starts(file->name, SOURCES) ? file->name + strlen(SOURCES) : NULL;
}

static void remove_path(void *path)
{
    (void)remove(path);
}

static kiln_status write_header(arena *arena, const char *folder, const char *name, const char *text)
{
    char *path;
    NEED(text && (path = arena_format(arena, "%s/%s", folder, name)) && arena_defer(arena, remove_path, path));
    return file_write(path, &(bytes){text, strlen(text)}, 1, false);
}

kiln_status system_make_folder(const char **folder, arena *arena)
{
    char *path;
    NEED(*folder = path = arena_format(arena, "%s/kiln-headers-XXXXXX", folder_for_temporaries()));
    if (!mkdtemp(path))
        return FAIL(KILN_ERROR_FILE,
                    "this toolkit's headers need a temporary folder, and '%s' cannot be made: %m. Set TMPDIR", path);
    NEED(arena_defer(arena, remove_path, path));
    for (const embedded_file *file = embedded_files; file->name; file++)
        if (string_starts(file->name, STANDARD) && !strchr(file->name, '.'))
            TRY(write_header(
                arena, path, path_name(file->name),
                arena_format(arena, "#include <kiln/traits.cuh>\n#include <%s>\n", system_header_spelling(file))));
    /* Thrust's generators name the streams in templates that only the host would use. */
    return write_header(arena, path, "iostream",
                        "namespace std { template <class, class> class basic_istream; "
                        "template <class, class> class basic_ostream; }\n");
}

bool header_is_for_the_host(bytes name)
{
    return !system_header(name) && (word_starts_among(name, host_folders) || word_is_among(name, host_headers));
}
