/* The names that a bundle gives its files, and how they are matched with the paths that an application asks for. */
#pragma once

#include "store/bundle.h"

/* The file's path from the working folder, without any "..". An absolute path that leads elsewhere keeps at least the
 * file's own folder. NULL where memory ran out. */
const char *bundle_path_of(arena *arena, const char *path);

/* Names the text by bundle_path_of. If that has no folder, the text also keeps the last folder that `path` spells out.
 * The working folder's name is never added otherwise, so that a bundle's bytes follow from the prebuild's inputs. */
kiln_status bundle_text_set_path(bundle_text *text, arena *arena, const char *path);

/* Compares two paths from their ends. Where one ends with the other, the result is above zero: higher for more folders
 * in common, and highest where neither has more. */
enum { PATH_OTHER_FOLDER = -1, PATH_OTHER_NAME = 0 };
int path_likeness(const char *one, const char *other);

/* Whether two paths that an application gives for one file name must be different files. */
bool paths_are_two_files(const char *one, const char *other);

/* path_likeness, for a missing file and a text of a bundle that has folders. A path that has any folder, or "..", never
 * matches by the file's name alone. `bundle_folder` holds the bundle, and may be NULL. */
int path_likeness_to_missing(const bundle_text *text, const char *bundle_folder, const char *path);
