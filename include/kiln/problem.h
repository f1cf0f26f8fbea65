/* Tuning problems in the auto-tuning community's T1 format. docs/t1.md says what is read. */
#ifndef KILN_PROBLEM_H
#define KILN_PROBLEM_H

#include <kiln/template.h>

typedef struct kiln_problem_desc {
    size_t size;
    const char *path;
    const char *source; /* a CUDA file, in place of the problem's KernelFile */
    /* More lines for the contract. One for `kernel`, `block`, `grid`, `shared` or `tolerance` replaces the problem's.
     */
    const char *const *lines;
    const char *const *shapes; /* "NAME=100x50": a vector's shape, in place of its Size */
    bool may_lack_source;      /* translate it even if the source file is missing */
} kiln_problem_desc;
#define KILN_PROBLEM_DESC(...) KILN_DESC_(kiln_problem_desc, __VA_ARGS__)

/* What a buffer or constant of the contract holds. With neither `fill` nor `path`, its values are random. */
typedef struct kiln_problem_data_info {
    const char *name;
    kiln_role role;
    const char *fill;    /* the number that each element is, or NULL */
    const char *path;    /* a file of its raw elements, or NULL */
    const char *copy_of; /* the buffer whose values this constant has too, or NULL */
    bool is_expected;    /* these are the values that the output must have after a launch */
} kiln_problem_data_info;

typedef struct kiln_problem_info {
    const kiln_template_desc *tpl; /* the source's path, the contract's text, and the compiler's options */
    const kiln_problem_data_info *const *data;
    size_t data_count;
    /* For a kiln_tune_desc; each is zero where the problem does not say. */
    const char *strategy;
    int candidates;
    double seconds;
} kiln_problem_info;

/* Translates the file, and needs no device. What cannot be translated is `bad-format`, at its line and column. */
KILN_API kiln_status kiln_problem_read(kiln_problem_info **problem, const kiln_problem_desc *desc);
KILN_API void kiln_problem_free(kiln_problem_info *problem);

#endif
