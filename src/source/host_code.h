/* Leaving a source's host code out, so that NVRTC can compile the rest.
 *
 * Whatever is marked __global__ or __device__ stays. So does all that it names, and all that it could use without
 * naming, such as operators. If that includes a function that only the host could run, the declaration stays, so that
 * overloads resolve as before, and the body is replaced by one that fails to assemble. A class either keeps its layout
 * or becomes incomplete. So a wrong guess gives a compile error, never a different program, and host_code_revise then
 * corrects it. */
#pragma once

#include "base/table.h"
#include "source/declaration.h"

/* The start of each name that is written in place of host code. */
#define HOST_CODE_MARK "__kiln_host_"

typedef struct host_code {
    arena *arena;
    unit unit;
    declarations declarations;
    struct fate *fates;       /* of each declaration */
    uint32_t *holders;        /* of each token, the innermost declaration that has it */
    table entities;           /* by name */
    bool uses_std, fills_std; /* `using namespace std;` and `namespace std {` */
    bool fills_a_library;     /* it opens a system header's namespace, perhaps to specialise a template */
    bool includes_templates;  /* a system header, whose templates may call the user's functions */

    bool has_left_out, loses_a_function;

    bool has_device_code, has_host_code;
    bool is_certain;        /* the source cannot compile as it is */
    bool derives_constants; /* as in `const double D = PI / 180;`, which NVRTC takes only after `constexpr` */
} host_code;

/* Takes time in proportion to the unit. */
kiln_status host_code_read(host_code *host, arena *arena, const unit *unit);

/* The source for the device. `instances` are those of its kernel templates that will be compiled. */
kiln_status host_code_leave_out(source *device, host_code *host, strings instances);

/* The functions below describe the result of the latest host_code_leave_out. */

/* Whether the code that stays mentions the name. */
bool host_code_device_names(const host_code *host, bytes name);

/* Whether the name is declared outside every function, so that the host code may have been its only user. */
bool host_code_may_have_used(const host_code *host, bytes name);

/* Whether the name is of a variable that the host's code may change, which device code therefore cannot have. */
bool host_code_owns_variable(const host_code *host, bytes name);

/* Whether the event is inside a declaration, and not between two; and whether it is inside what was left out. */
bool host_code_surrounds(const host_code *host, const unit_event *event);
bool host_code_hides(const host_code *host, const unit_event *event);

/* Lists the unit's queries whose answers could change the code that stays, the last first. */
typedef LIST(const unit_event *) unit_queries;
kiln_status host_code_list_queries(unit_queries *queries, arena *arena, const host_code *host);

/* An error of the compiler's. */
typedef struct compiler_error {
    span line, origin; /* where it is, and where that was instantiated from; each is empty if not in the user's files */
    bytes subject;     /* the name that it is about, or empty */
    bytes text;        /* all its words, with any symbol as the source spells it */
    bool lacks_a_name, is_syntax;
    bytes marked; /* the token that it points at, or empty */
    int earlier;  /* how often the line has that token before */
} compiler_error;

/* Whether the error is in a declaration that may be the host's. */
bool host_code_may_explain(const host_code *host, const compiler_error *error);

/* Leaves out what the errors are in, where that may be the host's. Failing that, it puts back what device code turns
 * out to need. Gives whether host_code_leave_out would now give something else. Each declaration changes at most
 * three times. */
bool host_code_revise(host_code *host, const compiler_error *errors, size_t count);
