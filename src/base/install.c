#include "base/install.h"

#include "base/file.h"
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

static char own_path[PATH_MAX];

/* At load time, because the loader's name for the library may be relative to a folder that is later left. */
__attribute__((constructor)) static void find_own_path(void)
{
    Dl_info info;
    struct link_map *map = NULL;
    bool in_library = dladdr1(own_path, &info, (void **)&map, RTLD_DL_LINKMAP) && map->l_name[0];
    if (!realpath(in_library ? map->l_name : "/proc/self/exe", own_path))
        own_path[0] = '\0';
}

kiln_status install_find(const char **path, arena *arena, const char *name)
{
    const char *folder;
    NEED(folder = path_folder(arena, own_path));
    const char *candidates[] = {
        arena_format(arena, "%s/kiln/%s", folder, name),
        arena_format(arena, "%s/../" KILN_LIBDIR "/kiln/%s", folder, name),
        arena_format(arena, "%s/%s", folder, name),
        arena_format(arena, KILN_PREFIX "/" KILN_LIBDIR "/kiln/%s", name),
        arena_format(arena, "/usr/" KILN_LIBDIR "/kiln/%s", name), /* the .deb's, whatever the build's prefix was */
    };
    for (size_t i = 0; i < COUNT(candidates); i++) {
        NEED(candidates[i]);
        if (access(candidates[i], R_OK) == 0) {
            *path = candidates[i];
            return KILN_OK;
        }
    }
    return FAIL(KILN_ERROR_FILE,
                "cannot find '%s' or '%s'. Install Kiln whole, or copy its " KILN_LIBDIR
                "/kiln folder beside the program",
                candidates[0], candidates[3]);
}
